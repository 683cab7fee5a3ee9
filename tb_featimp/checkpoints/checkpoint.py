"""One saved state of a model, and a model's series of them."""

from dataclasses import dataclass

from tb_featimp.files.folder import Folder
from tb_featimp.results.report import StepUnit


@dataclass(frozen=True)
class TrainingProgress:
    """How far training had come, by each count that the file holds."""

    epoch: int | None = None
    updates: int | None = None


@dataclass(frozen=True)
class Checkpoint:
    folder: Folder
    path: str
    """Its file or prefix, relative to the folder."""
    step: int | None
    """None where neither the file nor its name tells; such a checkpoint is alone in its series."""
    fingerprint: str
    """Changes with the content."""
    modified: float
    format: str
    """A key of `formats.FORMATS`."""
    files: tuple[str, ...]
    exports: tuple[str, ...] = ()
    """The folders of the model's SavedModels, which hold copies of its vocabulary files."""
    progress: TrainingProgress | None = None
    """None for the formats whose own callbacks say what their summaries count."""
    graphs: tuple["Checkpoint", ...] = ()
    """ONNX files that may hold this model's graph, the likeliest first."""


@dataclass(frozen=True)
class Series:
    name: str
    """Unique in the logdir: the checkpoints' path without step, metrics and extension."""
    checkpoints: tuple[Checkpoint, ...]
    """Oldest step first."""
    step_unit: StepUnit
    signature: str
    """A digest of the weights' keys and shapes. Optimizer state may differ within a series."""
    counts_saves: bool = False
    """The steps only number the saves (`ckpt-3` with no step variable), so they match no event step."""
    abandoned: tuple[Checkpoint, ...] = ()
    """Higher steps that were left behind when training went back; they are not among `checkpoints`."""
    is_step_guessed: bool = False
    """The steps are bare numbers in the names, as in `mlp_32`, which nothing in the files bears out."""
