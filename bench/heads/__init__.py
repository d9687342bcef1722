"""Poolings, links and the solvers that train a batch of fits."""
