"""Compares two rankings, and holds the result against the user's thresholds."""
