"""Gini importance, plain and corrected."""
