"""Finds names for inputs that reach the model without one."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from tb_featimp.importers.graphdef.flow import PLACEHOLDERS, Flow
from tb_featimp.importers.graphdef.graph import Operation, Tensor, in_position, reach

_CONTAINER = re.compile(
    r"(input_layer|(sequence_)?input_from_feature_columns|linear_model|dense_features"
    r"|weighted_sum_from_feature_columns|transform_features)(_\d+)?"
)
_KIND = re.compile(r"(_shared_embedding|_embedding|_indicator|_one_hot|_bucketized|_BUCKETIZED)(_\d+)?$")
_WRAPPER = re.compile(r"(_shared_embedding|_embedding|_indicator|_one_hot)(_\d+)?$")
_BUCKETIZED = re.compile(r"(_bucketized|_BUCKETIZED)(_\d+)?$")
_LINEAR = re.compile(r"(^|/)linear(_model)?(_\d+)?$")
_DEFAULT_NAME = re.compile(r"(Placeholder(WithDefault)?|Identity)(_\d+)?")
_NOT_COLUMN = re.compile(r"(linear|concat|Cast|Const|ExpandDims|Identity|ToFloat|cond)(_\d+)?")
_COPIES = {"Identity", "Cast", "ExpandDims", "Reshape", "Squeeze", "DeserializeSparse"}
_ENCODERS = ("Bucketize", "Gather", "OneHot", "ResourceGather", "ScatterNd", "Sparse")
_COUNTER = re.compile(r"_\d+$")
_LAST_OF_TENSORFLOW_1 = 134  # The graph format's version in 1.15.


def given_name(origin: Tensor, others: Iterable[Tensor], signature: Mapping[Operation, str]) -> str | None:
    """Returns what the user called a placeholder."""
    if origin.op in signature:
        return signature[origin.op]
    if origin.op.type not in PLACEHOLDERS:
        return None
    if argument := origin.op.attr("_user_specified_name"):
        # The members of a dict or tuple all bear the argument's name.
        is_shared = sum(other.op.attr("_user_specified_name") == argument for other in others) > 1
        return None if is_shared else str(argument)
    *scopes, name = origin.op.name.split("/")
    return None if _DEFAULT_NAME.fullmatch(name) else scopes[-1] if scopes and name == "X" else name


def column_names(flow: Flow, origins: list[Tensor]) -> dict[Tensor, str]:
    """Returns names from the scopes of the feature columns that read the inputs, or from a `tf.identity`."""
    entries = {origin: entry for origin in origins if (entry := _entry(flow, origin))}
    finder = _Scopes(flow)
    scopes = {origin: finder.reading(entry) for origin, entry in entries.items()}
    plain = _without_counters({scope for found in scopes.values() for scope in found}, flow.graph.producer)
    candidates: dict[Tensor, frozenset[str]] = {}
    for origin, found in scopes.items():
        if keys := [finder.keys(scope, plain[scope]) for scope in found]:
            candidates[origin] = frozenset.intersection(*keys)
        elif name := _identity_name(flow, entries[origin]):
            candidates[origin] = frozenset([name])
    return _settled(candidates, {origin: entry.op.attr("index", -1) for origin, entry in entries.items()})


def _entry(flow: Flow, origin: Tensor) -> Tensor | None:
    """Returns the result of the iterator or queue that holds this input alone, or else the input itself."""
    after = reach(flow.graph.users(origin), lambda op: () if _is_last_component(flow, op) else flow.users(op))
    components = [op for op in in_position(after) if _is_last_component(flow, op)]
    if not components:
        return origin
    steps = {}
    for component in components:
        before = flow.before([component]) & flow.data
        if not any(
            t != origin and t.op in flow.data and t.op not in after
            for op in before & after
            for t in op.inputs
        ):
            steps[component] = len(before & after)
    # Of a column and a figure derived from it, the one that was changed least has the column's name.
    fewest = [op for op in steps if steps[op] == min(steps.values())]
    return Tensor(fewest[0]) if len(fewest) == 1 else None


def _is_last_component(flow: Flow, op: Operation) -> bool:
    if op.type != "_Component":
        return False
    onward = reach([op], lambda later: () if later in flow.model else flow.users(later))
    return not any(later.type == "_Component" for later in onward - {op})


class _Scopes:
    """Finds the feature columns that read a tensor, each as its enclosing scope and its own."""

    def __init__(self, flow: Flow) -> None:
        self.flow = flow
        encoders = (op for op in flow.data if op.type.startswith(_ENCODERS))
        self._encoders: dict[str, set[str]] = defaultdict(set)
        for op in encoders:
            for scope in op.name.split("/"):
                self._encoders[scope].add(op.type)
        self._has_buckets = any(op.type == "Bucketize" for op in flow.data)
        self._embedded = {
            op.name.partition("/embedding_weights")[0].rpartition("/")[2] for op in flow.weighted
        }
        self._with_variables = {part for op in flow.weighted if not op.inputs for part in op.name.split("/")}

    def reading(self, entry: Tensor) -> set[tuple[str, str]]:
        readers = [op for op in self.flow.graph.users(entry) if op not in self.flow.backward]
        return {scope for op in reach(readers, self._onward) if (scope := self._of(op))}

    def keys(self, scope: tuple[str, str], name: str) -> frozenset[str]:
        """Returns the raw columns that a scope may stand for, with only what TensorFlow added taken off."""
        if scope[1] not in self._encoders:
            return frozenset([name])  # A numeric column may well be called "user_embedding".
        # A linear model takes categorical columns bare, so there a suffix needs the operations to match.
        is_wrapped = "OneHot" in self._encoders[scope[1]] or name in self._embedded or "_shared_" in name
        if is_wrapped or not _LINEAR.search(scope[0]):
            name = _WRAPPER.sub("", name)
        pieces = re.split("_X_|_weighted_by_", name)
        return frozenset(_BUCKETIZED.sub("", piece) if self._has_buckets else piece for piece in pieces)

    def _onward(self, op: Operation) -> list[Operation]:
        """Returns the users of an operation that comes before its column's scope.

        tf.contrib's linear models transform a column before they enter its scope.
        """
        is_early = _is_copy(op) or ("linear" in op.name.split("/") and op not in self.flow.model)
        return self.flow.users(op) if is_early and not self._of(op) else []

    def _of(self, op: Operation) -> tuple[str, str] | None:
        scopes = op.name.split("/")[:-1]
        for i in reversed(range(len(scopes))):
            parent, scope = scopes[i - 1] if i else "", scopes[i]
            is_inside = _CONTAINER.fullmatch(parent) and not _NOT_COLUMN.fullmatch(scope)
            is_linear = i > 1 and parent == "linear" and scope in self._with_variables
            if _KIND.search(scope) or ((is_inside or is_linear) and not _CONTAINER.fullmatch(scope)):
                return "/".join(scopes[:i]), scope
        return None


def _is_copy(op: Operation) -> bool:
    adds_axis = op.type == "StridedSlice" and op.attr("new_axis_mask") and not op.attr("shrink_axis_mask")
    return op.type in _COPIES or bool(adds_axis)


def _without_counters(scopes: set[tuple[str, str]], producer: int) -> dict[tuple[str, str], str]:
    """Returns each scope's name without the counter that TensorFlow 2 adds.

    TensorFlow 2 enters every column's scope once to build it, so the one that runs is "age_1".
    """
    plain: dict[tuple[str, str], str] = {}
    for parent in {parent for parent, _ in scopes}:
        names = [name for other, name in scopes if other == parent]
        stems = [_COUNTER.sub("", name) for name in names]
        are_counted = all(map(_COUNTER.search, names)) and len(set(stems)) == len(stems)
        kept = stems if are_counted and producer > _LAST_OF_TENSORFLOW_1 else names
        plain |= {(parent, name): stem for name, stem in zip(names, kept, strict=True)}
    return plain


def _identity_name(flow: Flow, entry: Tensor) -> str | None:
    names = (op.name.split("/")[-1] for op in flow.graph.users(entry) if op.type == "Identity")
    return next((name for name in names if not _DEFAULT_NAME.fullmatch(name)), None)


def _settled(candidates: dict[Tensor, frozenset[str]], order: Mapping[Tensor, int]) -> dict[Tensor, str]:
    """Rules out names that others must have. What is left goes by order: a dict's keys come sorted."""
    names: dict[Tensor, str] = {}
    while True:
        used, groups = set(names.values()), defaultdict(list)
        for origin, keys in candidates.items():
            if origin not in names:
                groups[keys - used].append(origin)
        found = {
            origin: key
            for keys, origins in groups.items()
            if len(keys) == len(origins) and (len(keys) == 1 or min(map(order.__getitem__, origins)) >= 0)
            for origin, key in zip(sorted(origins, key=order.__getitem__), sorted(keys), strict=True)
        }
        counts = Counter(found.values())
        found = {origin: key for origin, key in found.items() if counts[key] == 1}
        if not found:
            return names
        names |= found
