"""Runs opaque nodes with TensorFlow, in a process of its own."""

from tb_featimp.runtime.worker.client import Worker
from tb_featimp.runtime.worker.rules import check_recipe

__all__ = ["check_recipe", "run_opaque"]

run_opaque = Worker().run
