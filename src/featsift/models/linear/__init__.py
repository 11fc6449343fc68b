"""Penalised linear models.

A fit has three separate parts: the data fit (`losses`, `response`), the `penalty`, and one of the `solvers`.
`path.follow_path` puts them together. A table reaches a solver in up to three forms:

- `Design` reads terms from the table when they are needed, and copies nothing;
- `LoadedDesign` is a copy laid out term by term, for solvers that pass over the rows many times;
- `TermBlock` holds some standardised terms on some rows, and is what kernels take.
"""
