"""One run of our own forest, from which both Gini importance and Mean Decrease Accuracy are read."""
