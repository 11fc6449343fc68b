"""Signs of subjects and of time that the user did not name."""
