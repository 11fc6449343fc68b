"""How columns, and rows, relate to one another, whatever the target."""
