"""What to tell someone whose files do not record how the model computes."""

from typing import Literal

Framework = Literal["keras", "pytorch"]

STARTER_HINT = "A mapping file can supply them; `tb-featimp mapping` prints one to start from."
RECORD_AGAIN = "Call tb_featimp.record with the model that this checkpoint is of."
_RECORD_HINTS: dict[Framework, str] = {
    "keras": "To record how the model computes, call model.export() with a folder in the logdir.",
    "pytorch": "To record how the model computes, export it to ONNX in the logdir.",
}


def record_hint(framework: Framework) -> str:
    return _RECORD_HINTS[framework]
