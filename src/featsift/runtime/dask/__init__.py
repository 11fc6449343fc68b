"""Running tasks on Dask workers. Dask itself is imported only when a client is given."""
