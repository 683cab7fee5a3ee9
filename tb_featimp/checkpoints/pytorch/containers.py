"""Opens each kind of file that PyTorch writes, as the object that was saved and the storages behind it."""

import io
import re
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import Any

import msgspec

from tb_featimp import limits
from tb_featimp.checkpoints.candidate import NoModelError
from tb_featimp.checkpoints.damage import damaged, parsing
from tb_featimp.checkpoints.file_reader import numpy_dtype
from tb_featimp.checkpoints.fingerprints import digest
from tb_featimp.checkpoints.pytorch.tensors import OPAQUE, SavedTensor, storage_type
from tb_featimp.checkpoints.zips import Zip
from tb_featimp.files import pickles
from tb_featimp.files.source import MemorySource, Source, SourceFile, Window

_OLD_MAGIC = 0x1950A86A20F9469CFC6C.to_bytes(10, "little")
# A pickle that `pickle.dump` made of a model names PyTorch well within this many bytes.
_HEAD_BYTES = 64 << 10
_NAMES_TORCH = re.compile(rb"torch\.(nn\.modules|_utils)")
_INNER_FILE = re.compile(r"(?!.*(?:sample|example)_inputs|__MACOSX/).*\.(pt|pth|ckpt|bin)", re.DOTALL)
_EXPORTED_TYPES = {
    **dict(enumerate(("uint8", "int8", "int16", "int32", "int64", "float16", "float32", "float64"), 1)),
    12: "bool",
    13: "bfloat16",
}


@dataclass(frozen=True)
class Container:
    root: Any
    """The saved object, as `pickles` reads it."""
    named_storage: Callable[[str], Source]
    fingerprint: str | None = None
    """None where the file lists no checksums."""
    big_endian: bool = False

    def storage(self, tensor: SavedTensor, name: str) -> Source:
        if isinstance(tensor.storage, str):
            return self.named_storage(tensor.storage)
        inner = _old_format(MemorySource(name, tensor.storage))
        match inner.root:
            case pickles.PersistentId(value=(_, _, str(key), *_)):
                return inner.named_storage(key)
        raise damaged(name, "a tensor has no storage")


def open_container(source: Source, resources: ExitStack, is_inner: bool = False) -> Container:
    """Raises `NoModelError` for a file that PyTorch did not write."""
    head = source.read(0, min(source.size, 32))
    if head.startswith(b"PK\x03\x04"):
        return _zip_format(Zip(source, resources), source.name, resources, is_inner)
    if head.startswith(b"\x80"):
        if _OLD_MAGIC in head:
            return _old_format(source)
        if _NAMES_TORCH.search(source.read(0, min(source.size, _HEAD_BYTES))):
            return Container(pickles.read_file(source), _only_these({}, source.name))
    raise NoModelError(source.name)


def _zip_format(archive: Zip, name: str, resources: ExitStack, is_inner: bool) -> Container:
    members = archive.members
    top = next(iter(members), "").partition("/")[0]

    def parsed(member: str) -> Any:
        return pickles.read_next(io.BytesIO(archive.read(f"{top}/{member}", limits.MAX_PICKLE_BYTES)), name)

    folder = "data"
    if f"{top}/data.pkl" in members:
        root = parsed("data.pkl")
        # Freezing a TorchScript module turns its weights into constants.
        if f"{top}/constants/0" in members and f"{top}/data/0" not in members:
            root, folder = _numbered_constants(parsed("constants.pkl")), "constants"
    elif listings := [member for member in members if member.endswith("_weights_config.json")]:
        root, folder = _exported(archive.read(listings[0], limits.MAX_CONFIG_BYTES), name), "data/weights"
    else:
        inner = [] if is_inner else [member for member in members if _INNER_FILE.fullmatch(member)]
        for member in sorted(inner, key=lambda member: ("optim" in member, -members[member].file_size)):
            with suppress(NoModelError):
                return open_container(archive.open(member), resources, is_inner=True)
        raise NoModelError(name)
    # The id is random, and the folder is named after the file.
    sums = [
        (m.partition("/")[2], i.CRC, i.file_size) for m, i in members.items() if "serialization_id" not in m
    ]
    return Container(
        root,
        lambda key: archive.open(f"{top}/{folder}/{key}"),
        digest(sums) if any(crc for _, crc, _ in sums) else None,
        f"{top}/byteorder" in members and archive.read(f"{top}/byteorder", 16) == b"big",
    )


def _numbered_constants(constants: Any) -> pickles.OrderedItems:
    listed = constants if isinstance(constants, tuple) else ()
    return pickles.OrderedItems({f"constants.{i}": value for i, value in enumerate(listed)})


def _old_format(source: Source) -> Container:
    """Opens PyTorch's old format.

    It has five pickles in a row, the fourth of which is the object, and then each storage behind its length.
    """
    with io.BufferedReader(SourceFile(Window(source, 0, source.size)), _HEAD_BYTES) as file:
        *_, root, order = (pickles.read_next(file, source.name) for _ in range(5))
        position = file.tell()
    types = {}
    for _, value in pickles.walk(root):
        match value:
            case pickles.PersistentId(value=("storage", cls, str(key), *_)):
                types[key] = storage_type(cls)
    storages = {}
    for listed in order if isinstance(order, list) else [None]:
        if not isinstance(listed, str) or types.get(listed, OPAQUE) == OPAQUE:
            raise damaged(source.name, "it lists a storage that no tensor describes")
        size = int.from_bytes(source.read(position, 8), "little") * numpy_dtype(types[listed]).itemsize
        storages[listed] = Window(source, position + 8, size)
        position += 8 + size
    return Container(root, _only_these(storages, source.name))


def _only_these(storages: dict[str, Window], name: str) -> Callable[[str], Source]:
    def storage(key: str) -> Source:
        if key not in storages:
            raise damaged(name, "a tensor has no storage")
        return storages[key]

    return storage


class _Size(msgspec.Struct):
    as_int: int


class _TensorLayout(msgspec.Struct):
    dtype: int
    sizes: list[_Size]
    strides: list[_Size]
    storage_offset: _Size


class _Weight(msgspec.Struct):
    path_name: str
    is_param: bool
    use_pickle: bool
    tensor_meta: _TensorLayout | None = None


class _WeightsConfig(msgspec.Struct):
    config: dict[str, _Weight]


def _exported(listing: bytes, name: str) -> pickles.OrderedItems:
    """Returns the state dict of a `.pt2` file, which lists its weights in JSON."""
    with parsing(name, msgspec.DecodeError, RecursionError):
        weights = msgspec.json.decode(listing, type=_WeightsConfig).config
    state = pickles.OrderedItems()
    for key, weight in weights.items():
        if (layout := weight.tensor_meta) and not weight.use_pickle:
            shape, strides = (tuple(n.as_int for n in sizes) for sizes in (layout.sizes, layout.strides))
            dtype, offset = _EXPORTED_TYPES.get(layout.dtype, OPAQUE), layout.storage_offset.as_int
            state[key] = SavedTensor(weight.path_name, dtype, shape, offset, strides, weight.is_param)
    return state
