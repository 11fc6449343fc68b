"""Growing one decision tree on binned features. Start at `grower.py`.

Two habits of these kernels are for speed. An index is cast to an unsigned type, which spares Numba's test
for negative indices. And where a branch on the data would be mispredicted half of the time, a loop writes
every item and advances by `count += is_kept`.
"""
