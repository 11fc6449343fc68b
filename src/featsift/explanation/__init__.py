"""`explain`: permutation importance, SHAP values and screening of the user's own model, in one result."""
