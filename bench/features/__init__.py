"""Encoders, extraction and the feature store."""
