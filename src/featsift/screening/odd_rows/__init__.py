"""Rows on which an answer would rest."""
