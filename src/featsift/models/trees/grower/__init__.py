"""Our random forest: one grower for classes and numbers, on one-byte codes."""
