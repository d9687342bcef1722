"""The settings that users write, and the errors that they read."""
