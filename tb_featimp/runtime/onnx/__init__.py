"""Runs opaque nodes with ONNX Runtime, in a process of its own."""

from tb_featimp.runtime.onnx.rules import check_recipe
from tb_featimp.runtime.worker.client import Program, Worker

__all__ = ["PROGRAM", "check_recipe", "run_opaque"]

PROGRAM = Program(
    "ONNX Runtime",
    "onnxruntime",
    "'tb-featimp[onnx]'",
    "tb_featimp.runtime.onnx.main",
    {"ORT_DISABLE_TELEMETRY": "1"},  # It would otherwise report each model to its makers.
)
run_opaque = Worker(program=PROGRAM).run
