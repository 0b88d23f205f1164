"""Dask workers: on this machine, in the jobs of a batch system, or already running."""
