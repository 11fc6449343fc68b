"""Sending rows through trees in the flat format.

`walk.py` finds leaves, also under one shuffle; `reroute.py` follows several shuffles at once.
"""
