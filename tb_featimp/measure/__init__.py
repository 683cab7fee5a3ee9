"""Runs a model on the user's rows."""
