"""Draws results in a terminal, on a page and with Matplotlib. It estimates nothing."""
