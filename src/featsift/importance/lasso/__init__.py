"""Scores from the Lasso, with their intervals."""
