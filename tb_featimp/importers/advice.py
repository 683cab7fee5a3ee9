"""What to tell someone whose files do not record how the model computes."""

from typing import Literal

from tb_featimp.phrases import RECORD_ADVICE

Framework = Literal["keras", "pytorch"]

STARTER_HINT = "A mapping file can supply them; `tb-featimp mapping` prints one to start from."
_RECORD_HINTS: dict[Framework, str] = {
    "keras": f"{RECORD_ADVICE} For a model of plain arithmetic, model.export() into the logdir works too.",
    "pytorch": RECORD_ADVICE,
}


def record_hint(framework: Framework) -> str:
    return _RECORD_HINTS[framework]
