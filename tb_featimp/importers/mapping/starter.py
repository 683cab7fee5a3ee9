"""Writes a mapping file that says what is known already, for the user to add to."""

import json
import re
from collections.abc import Iterator, Sequence

from tb_featimp.importers.inferred.order import dense_stack
from tb_featimp.importers.mapping.encoding import short_key
from tb_featimp.importers.mapping.schema import UNKNOWN, VERSION
from tb_featimp.network.description import Description, Feature, Layer, Part

_HEADER = """\
# A mapping file for tb-featimp. Pass it with --features, or to TensorBoard with --featimp_features.
# A feature may also have:
#   vocabulary: [red, green]   or   vocabulary_file: words.txt   (its rows' words, in order)
#   unknown_first: 1           or   unknown_last: 1              (rows for words outside the vocabulary)
#   edges: [3, 6]              or   hashed: true                 (for a bucketized or hashed column)
#   mean: 40                   and  variance: 144                (if it was standardised)"""
_TRACED = """\
# Change `name` to rename a column. To make one feature of one-hot columns, list them all:
#   column: ["input[2]", "input[3]"]"""
_UNTRACED = """\
# `rows: [start, stop]` are its rows of the first kernel, counted from 0, without `stop`."""
_ASSUMED = "# The layers are inferred. If they are right, state their activation to run the model on data."


def starter(description: Description) -> str:
    # Features that a preprocessor gives go by name: by their rows, they would be the model's own columns.
    is_traced = description.network is not None and (not description.assumed or bool(description.aliases))
    lines = [_HEADER, _TRACED if is_traced else _UNTRACED, f"version: {VERSION}"]
    if description.assumed and description.assumed.open_activation:
        lines += [_ASSUMED, f"# activation: {description.assumed.open_activation}"]
    lines += _traced(description) if is_traced else _untraced(description)
    return "\n".join(lines) + "\n"


def _traced(description: Description) -> Iterator[str]:
    yield "features:"
    for feature in description.features:
        if not feature.sources:
            yield f"  - name: {_quoted(feature.name)}"
            yield f"    column: {_quoted(feature.name)}{_summary(feature)}"


def _summary(feature: Feature) -> str:
    parts = [f"{part.kind}, rows {list(part.rows)}" if part.rows else part.kind for part in feature.parts]
    return f"  # {'; '.join(parts)}" if parts else ""


def _untraced(description: Description) -> Iterator[str]:
    assumed = description.assumed
    stack = (
        assumed.layers
        if assumed
        else [Layer(kernel=op.kernel, bias=op.bias) for op in dense_stack(description.variables)]
    )
    parts = [(feature.name, part) for feature in description.features for part in feature.parts]
    kernel = next(
        filter(None, [*(part.kernel for _, part in parts), *(layer.kernel for layer in stack)]), None
    )
    if kernel:
        variable = description.variables[kernel]
        yield f"kernel: {_key(kernel)}  # {variable.shape[variable.axis]:,} rows"
    else:
        yield "# kernel: the first dense kernel; `tb-featimp report --format json` lists the variables"
    yield "features:"
    for name, part in parts:
        yield f"  - name: {_quoted(name)}"
        yield from (f"    {line}" for line in _part(part, description, kernel))
    yield "  # - name: a number\n  #   rows: 0"
    yield "# To estimate through the network and to run it, check these and fill in the activations."
    yield "# layers:"
    for layer in stack:
        for i, line in enumerate(_layer(layer, stack)):
            yield f"#     {line}" if i else f"#   - {line}"


def _layer(layer: Layer, stack: Sequence[Layer]) -> Iterator[str]:
    for field in ("kernel", "bias", "normalize", "mean", "variance", "scale", "offset", "slope"):
        if given := getattr(layer, field):
            yield f"{field}: {_key(given)}"
    if layer.epsilon is not None:
        yield f"epsilon: {layer.epsilon:g}"
    if layer.slope or (layer.activation == "linear" and layer is not stack[-1]):
        yield f"activation: {layer.activation}"
    elif layer.kernel or layer.activation:
        yield f"activation: {UNKNOWN}"


def _part(part: Part, description: Description, first_kernel: str | None) -> Iterator[str]:
    if part.kind != ("embedding" if part.table else "numeric"):
        yield f"kind: {part.kind}"
    if part.table:
        yield f"table: {_key(part.table)}  # {' x '.join(map(str, description.variables[part.table].shape))}"
    if part.kernel and part.kernel != first_kernel:
        yield f"kernel: {_key(part.kernel)}"
    if part.rows:
        yield f"rows: {part.rows[0] if part.rows[1] - part.rows[0] == 1 else list(part.rows)}"
    elif part.kind == "embedding":
        yield f"rows: {UNKNOWN}"


def _key(key: str) -> str:
    return _quoted(short_key(key))


def _quoted(text: str) -> str:
    if re.fullmatch(r"\w[\w./-]*", text) and text != "null":
        return text
    return json.dumps(text, ensure_ascii=not text.isprintable())
