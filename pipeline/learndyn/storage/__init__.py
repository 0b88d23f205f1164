"""The cache and the Zarr stores."""
