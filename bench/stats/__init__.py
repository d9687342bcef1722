"""Metrics and the cluster bootstrap: arrays in, arrays out."""
