"""Sending rows through trees in the flat format."""
