"""The engines. They know nothing of verdicts or reports."""
