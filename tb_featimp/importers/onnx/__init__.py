"""Traces an ONNX graph: a checkpoint's own, or one that was exported beside it."""

from tb_featimp.importers.onnx.recorded import preferred, trace_recording
from tb_featimp.importers.onnx.tracer import trace_onnx

__all__ = ["preferred", "trace_onnx", "trace_recording"]
