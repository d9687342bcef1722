"""Grouped splits and the leakage audit."""
