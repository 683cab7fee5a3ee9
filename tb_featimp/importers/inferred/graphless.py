"""The features that show with no graph: the tables, or the rows of a plain stack's first kernel."""

import re
from collections.abc import Mapping

from tb_featimp.importers.advice import STARTER_HINT
from tb_featimp.importers.inferred.hints import Hints
from tb_featimp.importers.inferred.order import chain_of, dense_op, first_layer
from tb_featimp.importers.inferred.parts import LINEAR_TABLE, is_table, sort_parts
from tb_featimp.network.builder import MAX_MATRIX_COLUMNS
from tb_featimp.network.description import Feature, Part, Variable
from tb_featimp.results.report import PartKind

_GENERIC = re.compile(r"(_?(embedding_weights|embeddings?|weights?|vars|layers|Variable|W)(_\d+)?|\d+)")
_EMBEDDING, _BUCKETIZED = re.compile(r"(?<=.)(_shared)?_embedding$"), re.compile(r"_bucketized$", re.I)
_DECORATION = re.compile(
    r"^(embeddings?|emb|embed)_(?=\D)|(_(shared_embedding|embeddings?|embed|emb|table|layer|indicator|bucketized|BUCKETIZED))+$"
)


def features_without_graph(
    variables: Mapping[str, Variable], hints: Hints
) -> tuple[tuple[Feature, ...], str, tuple[str, ...]]:
    """Returns the features, a sentence on where they come from, and notes."""
    if tables := table_features(variables):
        note = f"Only tables show as features: numeric inputs and kernel rows are unknown. {STARTER_HINT}"
        return tables, "No graph is recorded, so each table is a feature under its variable's name.", (note,)
    parts = sort_parts(variables, hints)
    is_open = any(len(variables[key].shape) > 1 for key in parts.unexplained)  # It may come first.
    dense = [] if is_open else parts.dense
    first = next(iter(chain_of(dense, hints.is_ordered)), None) or first_layer(dense)
    if first and first.inputs <= MAX_MATRIX_COLUMNS and _is_plain(variables):
        op = dense_op(first, variables)
        columns = tuple(
            Feature(f"input[{i}]", (Part("numeric", op.kernel, (i, i + 1), axis=op.axis),))
            for i in range(first.inputs)
        )
        note = f"The names of the columns and the layers' activations are unknown. {STARTER_HINT}"
        return columns, "No graph is recorded, so each row of the first kernel is an unnamed column.", (note,)
    note = f"The variables show, but nothing says what the inputs are or how they are joined. {STARTER_HINT}"
    return (), "No graph is recorded.", (note,)


def _is_plain(variables: Mapping[str, Variable]) -> bool:
    """Returns False where a convolution or a recurrent layer may come before the first kernel."""
    weights = (v for v in variables.values() if v.role == "weight")
    return not any(
        len(v.shape) > 2 or re.search("rnn|lstm|gru|recurrent|cell", v.names[0].lower()) for v in weights
    )


def table_features(variables: Mapping[str, Variable]) -> tuple[Feature, ...]:
    parts: dict[str, list[Part]] = {}
    for key, variable in variables.items():
        if is_table(variable):
            column = _column_name(variable)
            name, kind = _undecorated(column, variable), _kind(column, variable)
            # Two tables share a feature only where TensorFlow named both after its column.
            if name in parts and not any(
                "linear" in table for table in (key, *(str(p.table) for p in parts[name]))
            ):
                name = variable.names[0] if variable.names[0] not in parts else key
            rows = None if kind == "numeric" else variable.shape[0]
            parts.setdefault(name, []).append(Part(kind, table=key, categories=rows))
    return tuple(Feature(name, tuple(owned)) for name, owned in parts.items())


def _column_name(variable: Variable) -> str:
    if linear := LINEAR_TABLE.search(variable.names[0]):
        return linear[1]
    *scopes, last = variable.names[0].split("/")
    if not _GENERIC.fullmatch(last):
        return last
    return scopes[-1] if scopes else last


def _undecorated(column: str, variable: Variable) -> str:
    """Takes off what people add to a table's name or, for a feature column's, only what TensorFlow adds."""
    is_embedding_column = "/embedding_weights" in variable.names[0]
    added = _BUCKETIZED if is_embedding_column or LINEAR_TABLE.search(variable.names[0]) else _DECORATION
    column = _EMBEDDING.sub("", column) if is_embedding_column else column
    return "_X_".join(added.sub("", source) or source for source in column.split("_X_"))


def _kind(column: str, variable: Variable) -> PartKind:
    if not LINEAR_TABLE.search(variable.names[0]):
        return "embedding"
    if "_X_" in column:
        return "crossed"
    if column.lower().endswith("_bucketized"):
        return "bucketized"
    return "one_hot" if variable.shape[0] > 1 else "numeric"
