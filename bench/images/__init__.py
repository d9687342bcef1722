"""Readers, tissue and tiles."""
