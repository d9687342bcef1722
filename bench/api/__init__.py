"""The Python API: checks its arguments, and calls what the stages call. `bench` exports it."""
