"""Scores for each column: Gini, Mean Decrease Accuracy, the Lasso, and clusters of related columns."""
