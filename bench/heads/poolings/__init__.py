"""Poolings: how the tiles of a bag become one sample's scores."""
