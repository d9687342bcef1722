"""Linear heads on bags that are pooled once, before any fit."""
