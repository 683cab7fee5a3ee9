"""From raw values to ids: vocabularies, hashes and buckets."""

from typing import Any

from tb_featimp.errors import LimitError
from tb_featimp.importers.errors import MalformedError
from tb_featimp.importers.graphdef.constants import known, scalar
from tb_featimp.importers.graphdef.graph import Operation
from tb_featimp.importers.graphdef.handlers.folding import as_known
from tb_featimp.importers.graphdef.interpreter import Interpreter, Result
from tb_featimp.importers.graphdef.protos import kind_of, text
from tb_featimp.importers.graphdef.values import GraphValue, LookupTable, Traced
from tb_featimp.importers.trace import MISSING_VOCABULARY
from tb_featimp.limits import MAX_VOCABULARY_WORDS
from tb_featimp.network import ops

_FROM_FILES = ("InitializeTableFromTextFile", "InitializeTableFromTextFileV2")
_FILLS = ("InitializeTable", "InitializeTableV2", "LookupTableImport", "LookupTableImportV2", *_FROM_FILES)
_LINE_NUMBER, _WHOLE_LINE = -1, -2


def table(t: Interpreter, op: Operation) -> Result:
    if kind_of(op.attr("value_dtype")) != "int":
        return None
    for fill in _initializers(t, op):
        words = _from_file(t, fill, op) if fill.type in _FROM_FILES else _from_tensors(t, fill)
        stated = fill.attr("vocab_size", -1)
        return LookupTable(words, len(words) if words is not None else stated if stated > 0 else None)
    return LookupTable(None, None)


def find(
    t: Interpreter, op: Operation, vocabulary: GraphValue, keys: GraphValue, default: GraphValue
) -> Result:
    if op.input(0).op.type == "Placeholder":  # A function's graph does not hold the tables it captures.
        vocabulary = LookupTable(None, None)
    if not isinstance(vocabulary, LookupTable):
        return None
    if vocabulary.words is not None:
        return t.elementwise(ops.Lookup(vocabulary.words, default=scalar(default, int)), keys)
    rows = t.traced(keys)
    missing = ops.Opaque("tensorflow", MISSING_VOCABULARY, categories=vocabulary.size)
    return Traced(t.builder.opaque(missing, [rows.node], t.node(rows).shape, "int"), rows.lead, rows.entries)


def size(t: Interpreter, op: Operation, vocabulary: GraphValue) -> Result:
    return as_known(vocabulary.size or 0) if isinstance(vocabulary, LookupTable) else None


def hashed(t: Interpreter, op: Operation, words: GraphValue) -> Result:
    return t.elementwise(ops.Hash(op.required("num_buckets")), words)


def bucketize(t: Interpreter, op: Operation, x: GraphValue) -> Result:
    return t.elementwise(ops.Bucketize(tuple(op.required("boundaries"))), x)


def _initializers(t: Interpreter, table: Operation) -> list[Operation]:
    """Returns the operations that fill a table.

    Tables with one shared name are one table, and any of them may be the one that is filled.
    """
    name = table.attr("shared_name")
    fills = [op for op in t.graph.consumers[table] if op.type in _FILLS]
    if fills or not name:
        return fills
    return [op for op in t.graph.of_type(*_FILLS) if op.input(0).op.attr("shared_name") == name]


def _from_tensors(t: Interpreter, fill: Operation) -> dict[Any, int]:
    columns = []
    for tensor in fill.inputs[1:]:
        origin = tensor.origin
        if origin.op.type == "RestoreV2":  # A table that is saved in the checkpoint.
            keys = known(t.evaluate(origin.op.input(1))).ravel()[origin.port :]
            if not len(keys) or keys[0] not in t.shapes:
                raise MalformedError("a table is restored from something that the checkpoint lacks")
            array = t.reader.read(keys[0])
        else:
            array = known(t.evaluate(tensor))
        _check_count(array.size)
        columns.append([text(word) if isinstance(word, bytes) else word for word in array.ravel().tolist()])
    if len(columns) != 2 or len(columns[0]) != len(columns[1]):
        raise MalformedError("a table is not filled with one value for each key")
    return dict(zip(*columns, strict=True))


def _from_file(t: Interpreter, fill: Operation, table: Operation) -> dict[Any, int] | None:
    path = scalar(t.evaluate(fill.input(1)), str)
    content = t.reader.asset(path)
    if content is None:
        t.notes.append(
            f"The vocabulary file {path!r} is not in the logdir, so its words are unknown. "
            "Copy it beside the checkpoint, or name its folder as the vocabulary folder."
        )
        return None
    _check_count(content.count(b"\n"))
    lines = text(content).replace("\r", "").removesuffix("\n").split("\n")
    wanted, key_type = fill.attr("vocab_size", -1), int if kind_of(table.attr("key_dtype")) == "int" else str
    delimiter, offset = fill.attr("delimiter", "\t"), fill.attr("offset", 0)

    def field(which: int, number: int, line: str) -> Any:
        if which == _LINE_NUMBER:
            return number + offset
        return line if which == _WHOLE_LINE else line.split(delimiter)[which]

    key, value = fill.required("key_index"), fill.required("value_index")
    numbered = enumerate(lines if wanted < 0 else lines[:wanted])
    try:
        return {key_type(field(key, n, line)): int(field(value, n, line)) for n, line in numbered}
    except (ValueError, IndexError) as error:
        raise MalformedError(f"a line of {path!r} lacks a field, or a number") from error


def _check_count(words: int) -> None:
    if words > MAX_VOCABULARY_WORDS:
        raise LimitError(f"a vocabulary has more than {MAX_VOCABULARY_WORDS:,} words")


HANDLERS = (
    (["HashTable", "HashTableV2", "MutableHashTable", "MutableHashTableV2"], table),
    (["LookupTableFind", "LookupTableFindV2"], find),
    (["LookupTableSize", "LookupTableSizeV2"], size),
    (["StringToHashBucketFast"], hashed),
    (["Bucketize"], bucketize),
)
