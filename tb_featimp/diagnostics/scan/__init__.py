"""Statistics and histograms of weights, from one pass in bounded memory."""

from tb_featimp.diagnostics.scan.local import describe_values, scan_checkpoint
from tb_featimp.diagnostics.scan.refine import Refinement
from tb_featimp.diagnostics.scan.samples import RowSample, change_between, take_sample

__all__ = ["Refinement", "RowSample", "change_between", "describe_values", "scan_checkpoint", "take_sample"]
