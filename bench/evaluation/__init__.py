"""Nested cross-validation and the choice among candidates."""
