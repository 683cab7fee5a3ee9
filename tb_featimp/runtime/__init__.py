"""Runs a network on rows, wherever they come from and whatever executes its operations."""
