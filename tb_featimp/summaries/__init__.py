"""Reads and writes event summaries."""

PLUGIN_NAME = "feature_importance"
