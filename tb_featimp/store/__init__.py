"""Keeps results per checkpoint, so that history outlives the files."""
