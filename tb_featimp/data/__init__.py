"""Supplies rows to run a model on: read from the user's file, or simulated from a checkpoint."""
