"""Mean Decrease Accuracy."""
