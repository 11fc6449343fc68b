"""What is checked before any column is scored."""
