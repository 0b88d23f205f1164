"""Computing the planned points, on Dask workers or in this process."""
