"""Trains a small model on real flights and serves it in TensorBoard."""
