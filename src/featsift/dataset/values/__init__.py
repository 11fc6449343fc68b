"""The encoded table: dense, sparse or streamed."""
