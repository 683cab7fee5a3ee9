"""Traces a Keras config into the neutral network, without importing Keras or running anything from it."""

from tb_featimp.importers.keras.tracer import trace_keras

__all__ = ["trace_keras"]
