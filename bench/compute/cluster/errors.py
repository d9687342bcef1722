"""Importable without Dask."""

from bench.spec.errors import BenchError


class ClusterError(BenchError):
    """The scheduler or a worker is at fault, and no candidate is."""
