"""Traces the graph that PyTorch's `SummaryWriter.add_graph` logs, by rewriting it as an ONNX graph."""

from tb_featimp.importers.add_graph.tracer import trace_add_graph

__all__ = ["trace_add_graph"]
