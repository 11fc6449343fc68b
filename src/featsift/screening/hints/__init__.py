"""Columns that look like a subject or a time, but were not named as one."""
