"""The `bench` command: parse, call one function, print."""
