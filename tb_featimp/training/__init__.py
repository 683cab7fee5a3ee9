"""Measures a live model from inside the user's training code."""
