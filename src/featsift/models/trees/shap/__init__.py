"""Exact SHAP values of trees, by quadrature. `quadrature.py` gives the method."""
