"""Finding the smallest set of columns that predicts as well as all."""
