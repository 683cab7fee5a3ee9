"""Reads what a checkpoint's weights and optimizer state say about the training data."""
