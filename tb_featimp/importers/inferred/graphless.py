"""The features that show with no graph: the tables, or the rows of a plain stack's first kernel."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from itertools import pairwise

from tb_featimp.importers.roles.names import last_word
from tb_featimp.importers.saved import natural
from tb_featimp.network import ops
from tb_featimp.network.builder import MAX_MATRIX_COLUMNS
from tb_featimp.network.description import Feature, Part, Variable
from tb_featimp.results.report import PartKind

_LINEAR = re.compile(r"(?:^|/)(?:linear|linear_model)/(?!linear_model/)([^/]+)/weights$")
_GENERIC = re.compile(r"(_?(embedding_weights|embeddings?|weights?|vars|layers|Variable|W)(_\d+)?|\d+)")
_DECORATION = re.compile(
    r"^(embeddings?|emb|embed)_(?=\D)|(_(shared_embedding|embeddings?|embed|emb|table|layer|indicator|bucketized|BUCKETIZED))+$"
)
STARTER_HINT = "A mapping file can supply them; `tb-featimp mapping` prints one to start from."


def features_without_graph(
    variables: Mapping[str, Variable],
) -> tuple[tuple[Feature, ...], str, tuple[str, ...]]:
    """The features, a sentence on where they come from, and notes."""
    if tables := _tables(variables):
        note = f"Only tables show as features: numeric inputs and kernel rows are unknown. {STARTER_HINT}"
        return tables, "No graph is recorded, so each table is a feature under its variable's name.", (note,)
    stack = dense_stack(variables)
    if stack and (rows := variables[stack[0].kernel].shape[0]) <= MAX_MATRIX_COLUMNS and _is_plain(variables):
        columns = tuple(
            Feature(f"input[{i}]", (Part("numeric", stack[0].kernel, (i, i + 1)),)) for i in range(rows)
        )
        note = f"The names of the columns and the layers' activations are unknown. {STARTER_HINT}"
        return columns, "No graph is recorded, so each row of the first kernel is an unnamed column.", (note,)
    note = f"The variables show, but nothing says what the inputs are or how they are joined. {STARTER_HINT}"
    return (), "No graph is recorded.", (note,)


def dense_stack(variables: Mapping[str, Variable]) -> list[ops.Dense]:
    """The dense layers in order, if they form one chain whose start is certain; else nothing."""
    weights = {key: v for key, v in variables.items() if v.role == "weight"}
    kernels = sorted(
        (key for key, v in weights.items() if len(v.shape) == 2 and not _is_table(v)), key=natural
    )
    shapes = {key: weights[key].shape for key in kernels}
    units = Counter(shape[1] for shape in shapes.values())
    starts = [key for key in kernels if not units[shapes[key][0]]]
    if len(starts) == 1:
        chain = _chained(starts[0], shapes)
    else:
        # Shapes alone would let the chain start elsewhere too, so the layers must be numbered.
        is_numbered = len({re.sub(r"_?\d+", "", key) for key in kernels[:-1]}) <= 1 and len(kernels) != 2
        is_numbered = is_numbered or len({re.sub(r"_?\d+", "", key) for key in kernels}) == 1
        chain = kernels if is_numbered and not starts else []
    if len(chain) != len(kernels) or any(shapes[a][1] != shapes[b][0] for a, b in pairwise(chain)):
        return []
    if any(shapes[key][1] == 1 for key in chain[:-1]):
        return []  # More likely the output of a branch, such as a linear one, than a hidden layer.
    return [ops.Dense(kernel, _bias(kernel, weights)) for kernel in chain]


def _chained(start: str, shapes: Mapping[str, tuple[int, ...]]) -> list[str]:
    waiting = defaultdict(list)
    # A square kernel leaves the width as it is, so it must come before one that changes it.
    for key in sorted(shapes, key=lambda key: shapes[key][0] != shapes[key][1]):
        waiting[shapes[key][0]].append(key)
    chain = [start]
    while following := waiting[shapes[chain[-1]][1]]:
        chain.append(following.pop(0))
    return chain


def _bias(kernel: str, weights: Mapping[str, Variable]) -> str | None:
    """The vector of the right length that is named like the kernel, or numbered next."""
    following = re.sub(r"\d{1,9}(?=\D*$)", lambda number: str(int(number[0]) + 1), kernel)
    renamed = (
        re.sub(r"_?kernel(?!.*kernel)|[wW](eights?)?(?=_?\d*$)", word, kernel)
        for word in ("bias", "biases", "b")
    )
    candidates = [*renamed, *([following] if re.search(r"(/|Variable_)\d+(/\.|$)", kernel) else [])]
    units = weights[kernel].shape[1:]
    return next((key for key in candidates if key in weights and weights[key].shape == units), None)


def _is_plain(variables: Mapping[str, Variable]) -> bool:
    """False where a convolution or a recurrent layer may come before the first kernel."""
    weights = (v for v in variables.values() if v.role == "weight")
    return not any(
        len(v.shape) > 2 or re.search("rnn|lstm|gru|recurrent|cell", v.names[0].lower()) for v in weights
    )


def _is_table(variable: Variable) -> bool:
    if variable.role != "weight" or not variable.shape:
        return False
    if _LINEAR.search(variable.names[0]):
        return True
    is_kernel = any(last_word(name) == "kernel" for name in variable.names)
    is_embedding = any(re.search(r"embed|(^|[/_])emb($|[/_])", name.lower()) for name in variable.names)
    return len(variable.shape) == 2 and is_embedding and not is_kernel


def _tables(variables: Mapping[str, Variable]) -> tuple[Feature, ...]:
    parts: dict[str, list[Part]] = {}
    for key, variable in variables.items():
        if _is_table(variable):
            column = _column_name(variable)
            name, kind = _undecorated(column), _kind(column, variable)
            # Two tables share a feature only where TensorFlow named both after its column.
            if name in parts and not any(
                "linear" in table for table in (key, *(str(p.table) for p in parts[name]))
            ):
                name = variable.names[0] if variable.names[0] not in parts else key
            rows = None if kind == "numeric" else variable.shape[0]
            parts.setdefault(name, []).append(Part(kind, table=key, categories=rows))
    return tuple(Feature(name, tuple(owned)) for name, owned in parts.items())


def _column_name(variable: Variable) -> str:
    if linear := _LINEAR.search(variable.names[0]):
        return linear[1]
    *scopes, last = variable.names[0].split("/")
    if not _GENERIC.fullmatch(last):
        return last
    return scopes[-1] if scopes else last


def _undecorated(column: str) -> str:
    return "_X_".join(_DECORATION.sub("", source) or source for source in column.split("_X_"))


def _kind(column: str, variable: Variable) -> PartKind:
    if not _LINEAR.search(variable.names[0]):
        return "embedding"
    if "_X_" in column:
        return "crossed"
    if column.lower().endswith("_bucketized"):
        return "bucketized"
    return "one_hot" if variable.shape[0] > 1 else "numeric"
