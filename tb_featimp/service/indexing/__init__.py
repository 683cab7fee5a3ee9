"""Computes a model's results, stores them, and reads them back."""
