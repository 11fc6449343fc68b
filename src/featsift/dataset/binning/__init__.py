"""Features as one-byte codes, which is all that trees look at."""
