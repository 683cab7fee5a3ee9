"""Finds checkpoints, groups them into models and reads their tensors."""
