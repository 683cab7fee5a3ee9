"""Draws rows that agree with the evidence about the training data."""
