"""SHAP values: of the user's own model, and as a method of `rank`."""
