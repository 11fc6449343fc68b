"""What `regenerate.py` and the tests of the manual share."""
