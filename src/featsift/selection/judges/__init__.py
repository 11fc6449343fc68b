"""The models by which sets of columns are compared."""
