"""Turns what a logdir records about a model into one neutral network, and derives its features."""
