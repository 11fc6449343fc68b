"""All columns against the kept ones, on unseen rows."""
