"""Where rows come from: files, folders, lazy frames and Dask frames, read in parts where they are large."""

from featsift.source.loading import load

__all__ = ["load"]
