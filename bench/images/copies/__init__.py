"""Finds near-duplicates: images that show the same field without having the same pixels."""
