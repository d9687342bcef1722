"""From tables and file names to a manifest."""
