"""From a file or a user's container to a table of typed columns, and back to a file."""
