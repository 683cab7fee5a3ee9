"""The child process of `helper`, and the only place where libhdf5 sees a user's file."""

import math
import sys
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from tb_featimp.checkpoints.candidate import NoModelError
from tb_featimp.checkpoints.damage import check_expansion, damaged
from tb_featimp.checkpoints.hdf5 import helper
from tb_featimp.checkpoints.hdf5.catalog import holds_keras_weights, points_outside
from tb_featimp.errors import LimitError, UnreadableError
from tb_featimp.files.source import Source, SourceFile

_MEMORY_BYTES = 4 << 30  # A damaged file must not make the HDF5 library take all of the machine's memory.
_COPY_BYTES = 32 << 20  # Copied at once, so that memory does not grow with a dataset.


class _ParentSource(Source):
    def __init__(self, name: str, size: int) -> None:
        self.name, self.size = name, size

    def _fill(self, offset: int, buffer: memoryview) -> None:
        sys.stdout.buffer.write(helper.REQUEST.pack(offset, len(buffer)))
        sys.stdout.buffer.flush()
        buffer[:] = sys.stdin.buffer.read(len(buffer))


def rewrite(source: Source, known_model: bool) -> None:
    with h5py.File(SourceFile(source), "r", rdcc_nbytes=_COPY_BYTES) as original:
        keys: list[str] = []
        original.visit(keys.append)  # This follows hard links only.
        if not (known_model or holds_keras_weights(keys, original.attrs)):
            raise NoModelError(source.name)
        objects = {"/": original, **{key: original[key] for key in keys}}
        _refuse_other_files(source.name, objects)
        total = sum(item.nbytes for item in objects.values() if isinstance(item, h5py.Dataset) and item.shape)
        check_expansion(source.name, source.size, total)
        with h5py.File(helper.COPY, "w", libver="earliest") as copy:
            for key, item in objects.items():
                name = key.encode()  # Given as text, a name beyond ASCII would end the classic form.
                if isinstance(item, h5py.Group):
                    _copy_attributes(item, copy if item is original else copy.create_group(name))
                elif isinstance(item, h5py.Dataset) and item.shape is not None:
                    _copy_attributes(item, _copy_values(item, copy, name))


def _refuse_other_files(name: str, objects: dict[str, Any]) -> None:
    for key, item in objects.items():
        if isinstance(item, h5py.Dataset) and (item.external or item.is_virtual):
            raise points_outside(name, key)
        for member in item if isinstance(item, h5py.Group) else ():
            if isinstance(item.get(member, getlink=True), h5py.ExternalLink):
                raise points_outside(name, f"{key}/{member}".lstrip("/"))


def _copy_values(dataset: Any, copy: Any, key: bytes) -> Any:
    if not dataset.shape or not dataset.size:
        return copy.create_dataset(key, data=dataset[()], dtype=dataset.dtype)
    target = copy.create_dataset(key, dataset.shape, dataset.dtype)
    rows = math.ceil(_COPY_BYTES * len(dataset) / dataset.nbytes)
    for start in range(0, len(dataset), rows):
        target[start : start + rows] = dataset[start : start + rows]
    return target


def _copy_attributes(item: Any, target: Any) -> None:
    for name, value in item.attrs.items():
        texts = np.asarray(value, object)
        if all(isinstance(text, str | bytes) for text in texts.flat):
            target.attrs.create(name, texts, dtype=h5py.string_dtype())


def main(name: str, size: str, known_model: str, seconds: str) -> int:
    if sys.platform == "linux":
        import resource

        # The limit on time also ends a child whose parent was killed.
        caps = {resource.RLIMIT_AS: _MEMORY_BYTES, resource.RLIMIT_CPU: int(seconds), resource.RLIMIT_CORE: 0}
        for kind, cap in caps.items():
            hard = resource.getrlimit(kind)[1]
            resource.setrlimit(kind, (cap if hard < 0 else min(cap, hard), hard))
    try:
        rewrite(_ParentSource(name, int(size)), known_model == "1")
    except NoModelError:
        return helper.NO_MODEL
    except Exception as error:  # h5py maps libhdf5's errors onto many classes.
        reason = error if isinstance(error, UnreadableError) else damaged(name, f"HDF5 says {str(error)!r}")
        Path(helper.REASON).write_text(str(reason), "utf-8")
        return helper.OVER_LIMIT if isinstance(error, LimitError) else helper.REFUSED
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
