"""The executor on Dask workers that share a file system. A local run never imports it."""
