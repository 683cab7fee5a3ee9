"""The Feature Importance tab for TensorBoard."""

__version__ = "0.1.0"
