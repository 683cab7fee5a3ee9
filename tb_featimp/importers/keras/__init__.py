"""Traces a Keras config into the neutral network, without importing Keras or running anything from it."""

from tb_featimp.importers.keras.tracer import trace_keras
from tb_featimp.importers.keras.training import with_compiled_loss

__all__ = ["trace_keras", "with_compiled_loss"]
