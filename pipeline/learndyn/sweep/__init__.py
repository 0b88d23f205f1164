"""From a config to a store: plan, Dask, cache, Zarr."""
