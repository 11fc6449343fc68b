"""Files, folders, lazy frames and Dask frames, read in parts where they are large."""
