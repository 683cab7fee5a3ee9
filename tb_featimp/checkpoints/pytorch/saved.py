"""Whatever `torch.save`, `torch.jit.save` or `torch.export.save` wrote, under any extension."""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any

import msgspec

from tb_featimp.arrays import Array
from tb_featimp.checkpoints.candidate import Candidate, FilesByPath, NoModelError
from tb_featimp.checkpoints.checkpoint import TrainingProgress
from tb_featimp.checkpoints.damage import damaged, refuse_stand_in
from tb_featimp.checkpoints.file_reader import FileReader
from tb_featimp.checkpoints.fingerprints import file_fingerprint
from tb_featimp.checkpoints.pieces import StoredTensor
from tb_featimp.checkpoints.pytorch.containers import Container, open_container
from tb_featimp.checkpoints.pytorch.models import printable
from tb_featimp.checkpoints.pytorch.sorting import SortedContents, sort_saved
from tb_featimp.checkpoints.pytorch.tensors import as_tensor, locate
from tb_featimp.checkpoints.reader import RecordName
from tb_featimp.errors import UnreadableError
from tb_featimp.files import pickles
from tb_featimp.files.source import Source
from tb_featimp.files.storage import AccessError
from tb_featimp.results.report import StepUnit

_USUAL_EXTENSION = re.compile(r"\.(pt|pth|pt2|ckpt|torch)(\.tar)?$", re.IGNORECASE)
_ANY_EXTENSION = re.compile(r"(\.pth?)?\.[A-Za-z][A-Za-z0-9]{0,10}$")
# Not worth opening: a logdir may hold many thousands of these.
_OTHER_KINDS = re.compile(
    r"tfevents|(^|/)(checkpoint|\.[^/]*)$|\.data-\d+-of-\d+$|\.(arrow|avro|bmp|cfg|css|csv|db|docx|feather|flac|gif|gz"
    r"|html|index|ini|ipynb|jpe?g|js|jsonl?|lock|log|md|meta|mp[34]|np[yz]|onnx|parquet|pb|pbtxt|pdf|png|pyc?|sh"
    r"|svg|tfrecords?|tiff?|toml|ts|tsv|txt|wav|webp|whl|xlsx?|xml|ya?ml)$",
    re.IGNORECASE,
)
_STEP_WORDS = ("global_step", "step", "steps", "iteration", "iter", "iter_num", "num_updates", "total_steps")
# Not "epochs", which is mostly how many were planned.
_EPOCH_WORDS = ("epoch", "current_epoch", "last_epoch", "best_epoch")
_MAX_EXTRA_VALUES = 1 << 16  # Extras are read whole, so a large tensor among them is left unread.
_NAMES_LISTED = 4  # Enough to recognise the file by in a message.


def claim(listing: FilesByPath) -> Iterator[Candidate]:
    for path, info in listing.items():
        if match := _USUAL_EXTENSION.search(path):
            yield Candidate(path, path[: match.start()], (info,))
        elif info.size and not _OTHER_KINDS.search(path):
            yield Candidate(path, _ANY_EXTENSION.sub("", path), (info,), is_guess=True)


class SavedReader(FileReader):
    def _load(self) -> None:
        source = self._open(self.path)
        self._container = self._open_container(source)
        self._sorted = sort_saved(self._container.root, self.path)
        self.tensors = {key: tensor.info(self.path, key) for key, tensor in self._sorted.tensors.items()}
        self.fingerprint = self._container.fingerprint or file_fingerprint(self.folder, source)

    def _open_container(self, source: Source) -> Container:
        is_usual = bool(_USUAL_EXTENSION.search(self.path))
        if is_usual:
            refuse_stand_in(source)
        try:
            return open_container(source, self._resources)
        except NoModelError:
            is_pickle = pickles.may_be_pickle(source.read(0, min(source.size, pickles.HEAD_BYTES)))
            if is_usual and not is_pickle and not self.path.endswith(".ckpt"):
                raise damaged(self.path, "it does not begin as PyTorch's files do") from None
            raise
        except AccessError:
            raise
        except UnreadableError:
            # A broken archive or pickle of some other kind is none of our business.
            if is_usual or re.search(rb"/data\.pkl|torch", source.read(0, min(source.size, 1024))):
                raise
            raise NoModelError(self.path) from None

    def require_weights(self) -> None:
        if not self._sorted.contents.model:
            held = _summary(self._container.root, self._sorted)
            raise UnreadableError(
                f"{self.path} is a PyTorch file that holds no network, only {held}. "
                "If it should hold one, save model.state_dict() in it."
            )
        super().require_weights()

    def _locate(self, key: str) -> StoredTensor:
        if not self.tensors[key].numeric:
            raise self._no_numbers(key)
        tensor = self._sorted.tensors[key]
        return locate(key, tensor, self._container.storage(tensor, self.path), self._container.big_endian)

    def _read_strings(self, key: str) -> Array:
        raise self._no_numbers(key)

    def record(self, name: RecordName) -> bytes | None:
        return msgspec.json.encode(self._sorted.contents) if name == "torch_contents" else None

    def extras(self) -> Mapping[str, Any]:
        return {key: self._as_data(value, depth=2) for key, value in self._sorted.extras.items()}

    def _as_data(self, value: Any, depth: int = 0) -> Any:
        """Returns the value with its small tensors as arrays, down to some depth of dicts."""
        if depth and isinstance(value, dict) and len(value) <= 64:
            return {key: self._as_data(item, depth - 1) for key, item in value.items()}
        tensor = as_tensor(value)
        if tensor is None or not (info := tensor.info(self.path, "a tensor")).numeric:
            return value
        if info.size > _MAX_EXTRA_VALUES:
            return value
        storage = self._container.storage(tensor, self.path)
        return locate("a tensor", tensor, storage, self._container.big_endian).read().reshape(info.shape)

    def structural_keys(self) -> Iterable[str]:
        return self._sorted.contents.model

    def usual_unit(self) -> StepUnit:
        return "epoch"

    def stored_step(self) -> int | None:
        return self._stated_step if self._stated_step is not None else self._stated_epoch

    def stored_unit(self) -> StepUnit:
        return "step" if self._stated_step is not None else "epoch"

    def progress(self) -> TrainingProgress:
        updates = self._count(next((step for step in self._sorted.steps if step is not None), None))
        return TrainingProgress(
            self._stated_epoch, updates if self._stated_step is None else self._stated_step
        )

    @cached_property
    def _stated_step(self) -> int | None:
        return self._stated(_STEP_WORDS)

    @cached_property
    def _stated_epoch(self) -> int | None:
        return self._stated(_EPOCH_WORDS)

    def _stated(self, words: Iterable[str]) -> int | None:
        counts = (self._count(self._sorted.extras.get(word)) for word in words)
        return next((count for count in counts if count is not None), None)

    def _count(self, value: Any) -> int | None:
        if (tensor := as_tensor(value)) and tensor.shape == () and tensor.info(self.path, "a count").numeric:
            value = float(self._as_data(value))
        return int(value) if type(value) in (int, float) and 0 <= value < 1 << 53 else None


def _summary(root: Any, found: SortedContents) -> str:
    if found.contents.optimizers:
        return "an optimizer's state"
    if as_tensor(root):
        return "one tensor"
    if isinstance(root, pickles.Instance):
        return f"an object of the class {printable(root.name)} with no weights"
    if isinstance(root, dict) and found.extras:
        names = list(found.extras)
        return ", ".join(names[:_NAMES_LISTED]) + (" and more" if len(names) > _NAMES_LISTED else "")
    return "data"
