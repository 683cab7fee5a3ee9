"""Finds and reads the small files beside a model that may say how its inputs were prepared."""

import ast
import csv
import io
import json
import math
import posixpath
import re
import zipfile
import zlib
from collections.abc import Iterable
from contextlib import closing, suppress
from typing import Any

import numpy as np

from tb_featimp import limits
from tb_featimp.checkpoints.pytorch.saved import SavedReader
from tb_featimp.errors import FeatimpError, UnreadableError, report_bug
from tb_featimp.files import pickles
from tb_featimp.files.folder import FileInfo, Folder, require_within
from tb_featimp.files.storage import AccessError
from tb_featimp.files.text import decode_text
from tb_featimp.importers.preprocessors.contents import Saved, are_names, saved_in
from tb_featimp.importers.preprocessors.values import texts_of

# Not worth opening: a logdir may hold many thousands of these.
_OTHER_KINDS = re.compile(
    r"tfevents|(^|/)(checkpoint|\.[^/]*)$|\.data-\d+-of-\d+$|\.(avro|bmp|cfg|css|db|docx|flac|gif|h5|hdf5|html|index"
    r"|ini|ipynb|jpe?g|jsonl?\.\w+|js|jsonl|keras|lock|log|md|meta|mp[34]|onnx|parquet|pb|pbtxt|pdf|png|pyc?"
    r"|safetensors|sh|svg|tfrecords?|tiff?|toml|ts|wav|webp|whl|xlsx?|xml|ya?ml)$",
    re.IGNORECASE,
)
_LIKELY = re.compile(r"col|encod|feat|imput|name|norm|pipe|prep|scal|stat|transform", re.IGNORECASE)
_TABLE = re.compile(r"\.[ct]sv$", re.IGNORECASE)
_HEADER_BYTES = 1 << 17  # Only a table's header is needed, and this holds thousands of names.
_NUMPY, _ZIP = b"\x93NUMPY", b"PK\x03\x04"


class SavedFinder:
    """Call `find` again to refresh: files that have not changed are not opened again."""

    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._known: dict[FileInfo, tuple[Saved, ...]] = {}

    def find(self, files: Iterable[FileInfo]) -> tuple[Saved, ...]:
        """Returns what those files hold that are likeliest to be of use, within the limits."""
        small = (f for f in files if 0 < f.size <= limits.MAX_SIDE_FILE_BYTES or _TABLE.search(f.path))
        chosen = sorted((info for info in small if not _OTHER_KINDS.search(info.path)), key=_priority)
        known, self._known, budget = self._known, {}, limits.MAX_SIDE_BYTES
        for info in chosen[: limits.MAX_SIDE_FILES]:
            if (
                budget := budget - min(info.size, _HEADER_BYTES if _TABLE.search(info.path) else info.size)
            ) < 0:
                break
            with suppress(AccessError):  # Not remembered, so the next look tries again.
                self._known[info] = known[info] if info in known else self._read(info.path)
        return tuple(
            saved for info in sorted(self._known, key=lambda i: i.path) for saved in self._known[info]
        )

    def _read(self, path: str) -> tuple[Saved, ...]:
        try:
            return read_saved(self._folder, path, limits.MAX_SIDE_FILE_BYTES)
        except AccessError:
            raise
        except FeatimpError as error:
            # Any other file that cannot be read is none of our business.
            is_meant = _LIKELY.search(posixpath.basename(path)) and path.endswith(
                (".pkl", ".pickle", ".joblib")
            )
            return (Saved(path, fault=str(error).rstrip(".")),) if is_meant else ()
        except Exception as error:  # Even a fault of ours must not hide the models.
            return (Saved(path, fault=report_bug(error).rstrip(".")),)


def _priority(info: FileInfo) -> tuple[bool, int, str]:
    return not _LIKELY.search(posixpath.basename(info.path)), info.path.count("/"), info.path


def read_saved(folder: Folder, path: str, limit: int = limits.MAX_PICKLE_BYTES) -> tuple[Saved, ...]:
    """Returns what a file holds, telling its kind by its first bytes. Nothing in it is imported or called."""
    with closing(folder.source(path)) as source:
        head = source.read(0, min(source.size, pickles.HEAD_BYTES))
        if pickles.may_be_pickle(head):
            return saved_in(pickles.read_file(source, min(8 * limit, limits.MAX_PICKLE_BYTES)), path)
        if _TABLE.search(path) and source.size > _HEADER_BYTES:
            return _from_text(decode_text(source.read(0, _HEADER_BYTES).rpartition(b"\n")[0], path), path)
        require_within(path, source.size, limit)
        data = source.read(0, source.size)
    if head.startswith(_NUMPY):
        return saved_in(_array(data, path), path)
    if head.startswith(_ZIP) and b"/data.pkl" in data[:1024]:
        with SavedReader(folder, path, [path]) as reader:
            return saved_in(dict(reader.extras()), path)
    if head.startswith(_ZIP):
        return saved_in(_arrays(data, path, limit), path)
    return _from_text(decode_text(data, path), path)


def _array(data: bytes, path: str) -> Any:
    """Reads a `.npy` file. Objects in one are pickled, so they go through the inert reader."""
    file = io.BytesIO(data)
    try:
        is_first = np.lib.format.read_magic(file) == (1, 0)
        read_header = np.lib.format.read_array_header_1_0 if is_first else np.lib.format.read_array_header_2_0
        shape, _, dtype = read_header(file)
    except Exception as error:  # NumPy's parser of headers has no error class of its own.
        raise UnreadableError(f"{path} is damaged ({error}). Save it again.") from error
    if dtype.hasobject:
        value = pickles.read_next(file, path, len(data))
        return value.item() if isinstance(value, np.ndarray) and value.shape == () else value
    size = math.prod(shape)
    if (
        dtype.kind not in "SUfi"
        or shape[-1:] != (size,)
        or not 0 < size * dtype.itemsize <= len(data) - file.tell()
    ):
        return None
    values = np.frombuffer(data, dtype, size, file.tell())
    if dtype.kind == "U" and np.frombuffer(values.tobytes(), f"{dtype.byteorder}u4").max() > 0x10FFFF:
        return None
    return values


def _arrays(data: bytes, path: str, limit: int) -> dict[str, Any]:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            members = [member for member in archive.infolist() if member.filename.endswith(".npy")]
            require_within(path, sum(member.file_size for member in members), limit)
            contents = {member.filename.removesuffix(".npy"): archive.read(member) for member in members}
    except (
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        NotImplementedError,
        OSError,
        RuntimeError,
        ValueError,
    ) as e:
        raise UnreadableError(f"{path} is damaged ({e}). Save it again.") from e
    return {name: _array(content, path) for name, content in contents.items()}


def _from_text(text: str, path: str) -> tuple[Saved, ...]:
    if text.lstrip().startswith(("[", "{")):
        with suppress(ValueError, RecursionError):
            return saved_in(json.loads(text), path)
        if len(text) < _HEADER_BYTES:  # As `print(list(frame.columns))` writes it.
            with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
                return saved_in(ast.literal_eval(text.strip()), path)
        return ()
    lines = [line.strip() for line in text.strip().split("\n")]
    separator = max(",;\t|", key=lines[0].count)
    if separator in lines[0] and (len(lines) == 1 or _TABLE.search(path)):
        with suppress(csv.Error):
            names = texts_of([cell.strip() for cell in next(csv.reader(lines[:1], delimiter=separator))])
            if names and (len(lines) > 1 or are_names(names, Saved(path))):
                return (Saved(path, names=names, is_header=len(lines) > 1),)
        return ()
    # pandas heads a Series that has no name with a 0.
    names = texts_of(lines[lines[0] == "0" :])
    return (Saved(path, names=names),) if names and are_names(names, Saved(path)) else ()
