"""A fair contest: every method is tuned with the same effort, and then rerun on fresh seeds."""
