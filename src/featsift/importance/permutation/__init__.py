"""Permutation importance for a fitted model of any library.

`api.py` is the entry point. For each shuffle, an engine gives the model's predictions and an accumulator
turns them into a score; `measuring.py` holds that loop, and `summary.py` makes importances of its scores.

A shuffle is an array of donors: for each row, the row whose values of the shuffled feature group it takes.
"""
