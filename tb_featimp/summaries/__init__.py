"""Reads and writes event summaries."""
