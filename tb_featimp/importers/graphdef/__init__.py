"""Traces a TensorFlow GraphDef into the neutral network."""

from tb_featimp.importers.graphdef.tracer import trace_graph

__all__ = ["trace_graph"]
