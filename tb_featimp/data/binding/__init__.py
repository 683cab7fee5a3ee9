"""Ties the columns of a table to the inputs of a model."""
