"""Scores from our own forest: Gini importance and Mean Decrease Accuracy."""
