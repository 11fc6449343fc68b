"""How work is run: compiling, threads, Dask, memory, progress and seeds."""
