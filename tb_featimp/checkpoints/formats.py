"""The table of checkpoint formats, and the way to open any of them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass

from tb_featimp.checkpoints.candidate import Candidate, FilesByPath
from tb_featimp.checkpoints.checkpoint import Checkpoint
from tb_featimp.checkpoints.file_reader import FileReader
from tb_featimp.checkpoints.keras import archive, sharded, single_file, unzipped
from tb_featimp.checkpoints.onnx import reader as onnx
from tb_featimp.checkpoints.pytorch import safetensors, saved
from tb_featimp.checkpoints.tensorflow import bundle, saved_model, v1
from tb_featimp.files.folder import Folder
from tb_featimp.files.source import rewritten
from tb_featimp.results.problems import Problem


@dataclass(frozen=True)
class Format:
    claim: Callable[[FilesByPath], Iterable[Candidate | Problem]]
    """Picks its files by name, from those that no earlier format took."""
    open: Callable[[Folder, str, Sequence[str]], FileReader]
    otherwise: str | None = None
    """The format to try for a file that only has this one's name."""


# Where one step is saved in two formats, the earlier one is read.
FORMATS: Mapping[str, Format] = {
    "saved_model": Format(saved_model.claim, saved_model.SavedModelReader),
    "bundle": Format(bundle.claim, bundle.BundleReader),
    "keras": Format(archive.claim, archive.ArchiveReader),
    "keras_folder": Format(unzipped.claim, unzipped.UnzippedReader),
    "keras_shards": Format(sharded.claim, sharded.ShardedReader),
    "hdf5": Format(single_file.claim, single_file.SingleFileReader),
    "safetensors": Format(safetensors.claim, safetensors.SafetensorsReader),
    "onnx": Format(onnx.claim, onnx.OnnxReader),
    "v1": Format(v1.claim, v1.V1Reader, otherwise="pytorch"),
    "pytorch": Format(saved.claim, saved.SavedReader),  # It takes any name, so it comes last.
}


def open_checkpoint(checkpoint: Checkpoint, vocabulary_folder: Folder | None = None) -> FileReader:
    """Raises `UnreadableError` if the files are gone, damaged or no longer the ones that were found."""
    reader = FORMATS[checkpoint.format].open(checkpoint.folder, checkpoint.path, checkpoint.files)
    with ExitStack() as on_error:
        on_error.callback(reader.close)
        if reader.fingerprint != checkpoint.fingerprint:
            raise rewritten(checkpoint.path)
        reader.check_on_opening()
        on_error.pop_all()
    reader.vocabulary_folder = vocabulary_folder
    reader.exports, reader.graphs = checkpoint.exports, checkpoint.graphs
    return reader
