"""One selection for several targets: evidence, kept set and folds are shared, and each has its own proof."""
