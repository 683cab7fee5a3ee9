"""Reads a mapping file and checks all that can be checked without the model."""

import os
import re
from collections import Counter
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from tb_featimp.errors import LimitError, UsageError
from tb_featimp.files.text import decode_text
from tb_featimp.importers.mapping.schema import (
    KERAS_UNKNOWN_WORD,
    UNKNOWN,
    VERSION,
    FeatureMapping,
    MappingEntry,
)
from tb_featimp.importers.mapping.syntax import parse
from tb_featimp.limits import MAX_MAPPING_BYTES, MAX_VOCABULARY_WORDS
from tb_featimp.network.description import Layer
from tb_featimp.phrases import nearest

_Struct = TypeVar("_Struct", bound=msgspec.Struct)

_FLAGS = ("hashed", "takes_ids", "drop_first")
_KEYWORDS = ("activation", "kind", "normalize", *_FLAGS)
_YES_OR_NO = {"yes": "true", "no": "false"}


def read_mapping(
    path: str | os.PathLike[str], on_open: Callable[[Path], None] = lambda _: None
) -> FeatureMapping:
    """Returns the mapping in a file. `on_open` is told of it and of each vocabulary file, before reading."""
    file = Path(path).expanduser()

    def read(other: Path) -> str:
        on_open(other)
        return _text_of(other)

    text = read(file)
    try:
        return _mapping(parse(text), lambda name: read(file.parent / Path(name).expanduser()))
    except UsageError as error:
        raise UsageError(f"The mapping file {file} cannot be used. {error}") from error


def _text_of(file: Path) -> str:
    try:
        with file.open("rb") as stream:
            data = stream.read(MAX_MAPPING_BYTES + 1)
    except (OSError, ValueError) as error:
        raise UsageError(f"{file} cannot be read: {getattr(error, 'strerror', error)}.") from error
    if len(data) > MAX_MAPPING_BYTES:
        raise UsageError(
            f"{file} is larger than {MAX_MAPPING_BYTES >> 20} MB, the limit for a mapping or a vocabulary. "
            "Check that --features names a mapping file, and not the data."
        )
    return decode_text(data, str(file))


def _mapping(document: Any, read: Callable[[str], str]) -> FeatureMapping:
    fields = document if isinstance(document, dict) else {"features": document}
    if fields.get("version") not in (None, f"{VERSION}", f"{VERSION}.0"):
        raise UsageError(f"It is of version {fields['version']}, and this release reads version {VERSION}.")
    features, layers = fields.get("features", []), fields.get("layers", [])
    mapping = _struct(FeatureMapping, fields | {"features": [], "layers": []}, "At the top level")
    if mapping.activation and layers:
        raise UsageError("Give the `activation` at the top or in each of the `layers`, not both.")
    if not (features or mapping.activation) or not isinstance(features, list) or not isinstance(layers, list):
        raise UsageError("It must list its features, and any layers, each on a line that starts with a dash.")
    bare = Counter(item for item in features if isinstance(item, str))
    if twice := [name for name, count in bare.items() if count > 1]:
        raise UsageError(f"The name {twice[0]!r} is listed twice.")
    return msgspec.structs.replace(
        mapping,
        features=tuple(_entry(item, number, read) for number, item in enumerate(features, 1)),
        layers=tuple(_layer(item, number) for number, item in enumerate(layers, 1)),
    )


def _entry(item: Any, number: int, read: Callable[[str], str]) -> MappingEntry:
    fields = dict(item) if isinstance(item, dict) else {"name": item}
    where = f"Feature {fields.get('name', number)!r}"
    if isinstance(rows := fields.get("rows"), str) and re.fullmatch("[0-9]{1,12}", rows):
        fields["rows"] = [int(rows), int(rows) + 1]
    fields |= {
        name: _decimal(fields[name], where) for name in ("edges", "mean", "variance") if name in fields
    }
    entry = _struct(MappingEntry, fields, where)
    entry = msgspec.structs.replace(entry, name=entry.name.strip())
    if entry.vocabulary_file:
        if entry.vocabulary is not None:
            raise entry.error("give vocabulary or vocabulary_file, not both.")
        lines = read(entry.vocabulary_file).rstrip("\n").split("\n")
        entry = msgspec.structs.replace(entry, vocabulary=tuple(lines), vocabulary_file=None)
    _check(entry)
    return entry


def _check(entry: MappingEntry) -> None:
    rows = entry.rows
    are_valid = rows[0] < rows[1] if isinstance(rows, tuple) else rows in (None, UNKNOWN)
    if not are_valid:
        raise entry.error(
            "rows must be one row, such as 3, or [start, stop] with stop left out, such as [3, 7]."
        )
    if (entry.vocabulary is not None) + (entry.edges is not None) + entry.hashed > 1:
        raise entry.error("give only one of vocabulary, edges and hashed.")
    if entry.edges and not all(low < high for low, high in pairwise(entry.edges)):
        raise entry.error("its edges must rise.")
    are_dummies = entry.vocabulary is not None and not entry.table
    if (entry.mean is None) != (entry.variance is None) or (
        entry.mean and (entry.is_categorical or entry.table) and not are_dummies
    ):
        raise entry.error("mean and variance go together, and only on a number or on dummies.")
    if entry.drop_first is True and not (are_dummies and len(entry.vocabulary or ()) > 1):
        raise entry.error("drop_first needs the vocabulary of dummies, with the dropped word first.")
    if entry.unknown_first and entry.unknown_last:
        raise entry.error("give unknown_first or unknown_last, not both.")
    if (entry.categories or 0) > MAX_VOCABULARY_WORDS:
        raise LimitError(f"Feature {entry.name!r} has more than {MAX_VOCABULARY_WORDS:,} words.")
    words = Counter(word for word in entry.vocabulary or () if word != KERAS_UNKNOWN_WORD)
    if twice := [word for word, count in words.items() if count > 1]:
        raise entry.error(f"its vocabulary holds {twice[0]!r} twice.")


def _layer(item: Any, number: int) -> Layer:
    layer = _struct(Layer, item, f"Layer {number}")
    kinds = bool(layer.kernel) + bool(layer.mean or layer.variance) + bool(layer.normalize)
    if kinds != 1 or bool(layer.mean) != bool(layer.variance):
        raise UsageError(f"Layer {number} needs a kernel or, for batch normalization, a mean and a variance.")
    if layer.kernel and layer.activation in (None, UNKNOWN):
        raise UsageError(f"Layer {number} needs its activation, such as relu; write linear for none.")
    return layer


def _struct(kind: type[_Struct], fields: Any, where: str) -> _Struct:
    if isinstance(fields, dict):
        if name := next((name for name in fields if name not in kind.__struct_fields__), None):
            raise UsageError(f"{where}: there is no field {name!r}.{nearest(name, kind.__struct_fields__)}")
        words = {name: str(fields[name]).lower().replace("-", "_") for name in _KEYWORDS if name in fields}
        fields = fields | {name: _YES_OR_NO.get(word, word) for name, word in words.items()}
    try:
        return msgspec.convert(fields, kind, strict=False)
    except msgspec.ValidationError as error:
        raise UsageError(f"{where}: {str(error).replace('$.', '')}.") from error


def _decimal(text: Any, where: str) -> Any:
    """Spells a number, or each of a list, as JSON does, and leaves anything else alone."""
    if isinstance(text, list):
        return [item if isinstance(item, list) else _decimal(item, where) for item in text]
    if not isinstance(text, str) or not re.fullmatch(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d{1,2})?", text):
        return text
    if re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", text):
        raise UsageError(
            f"{where}: the comma in {text} may mark decimals or thousands. Use a point or nothing."
        )
    return repr(float(text.replace(",", ".")))
