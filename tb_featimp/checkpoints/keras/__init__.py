"""Keras's file formats, read without Keras."""
