"""Running tasks on a Dask cluster. Nothing here loads unless a client is given."""
