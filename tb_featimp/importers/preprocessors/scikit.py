"""Follows the columns of a table through a fitted scikit-learn object, as the inert reader gives it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from tb_featimp.errors import LimitError
from tb_featimp.files.pickles import Instance
from tb_featimp.importers.preprocessors.columns import Column, ColumnKey, Preparation, Step
from tb_featimp.importers.preprocessors.encoders import ENCODERS
from tb_featimp.importers.preprocessors.fitted import Fitted
from tb_featimp.importers.preprocessors.scalers import SCALERS, keeps_columns, width_of
from tb_featimp.importers.preprocessors.values import (
    MalformedPreprocessorError,
    is_number,
    items_of,
    texts_of,
)
from tb_featimp.limits import MAX_PREPROCESSOR_COLUMNS, MAX_PREPROCESSOR_DEPTH
from tb_featimp.network import ops

_RULES = {**SCALERS, **ENCODERS}
_PACKAGES = ("sklearn", "imblearn")
_ESTIMATOR = re.compile(r"Classifier|Regress|^NeuralNet|^SV[CR]$")
_NAMES = ("feature_names_in_", "_feature_names_in", "_df_columns")


def is_preprocessor(record: Any) -> bool:
    """Says whether a record has the class of a step or a combination of steps that is known here."""
    step = Fitted(record)
    return step.package in _PACKAGES and step.name in (*_RULES, "Pipeline", "ColumnTransformer")


def preparation_of(record: Any) -> Preparation:
    """Returns what a fitted preprocessor does to each column.

    A live object gives the same through `read_next(io.BytesIO(pickle.dumps(fitted)), name)`.
    Raises `UnreadableError` for one that is not fitted, or whose last step hides how many columns it makes.
    """
    follower = _ColumnTracer()
    columns = follower.follow(record, None, 0)
    if columns is None:
        hiding = follower.unknown or Fitted(record).name
        raise MalformedPreprocessorError(f"nothing records which columns its {hiding} makes")
    if any(isinstance(s.op, ops.Impute) and not is_number(s.op.value) for c in columns for s in c.steps):
        raise MalformedPreprocessorError("it leaves words in a column, which no network takes")
    used = (column.source for column in columns if column.source is not None)
    return Preparation(tuple(dict.fromkeys([*follower.sources, *used])), tuple(columns))


class _ColumnTracer:
    """In its methods, None stands for columns of which not even the number is known."""

    def __init__(self) -> None:
        self.sources: Sequence[ColumnKey] = ()
        self.unknown: str | None = None
        """The last step that lost track of the columns."""
        self._work = 0

    def follow(self, record: Any, columns: list[Column] | None, depth: int) -> list[Column] | None:
        if record is None or (isinstance(record, str) and record == "passthrough"):
            return columns
        step = Fitted(record)
        self._count(1 + len(columns or ()), depth)
        if step.package in _PACKAGES and step.name == "Pipeline":
            for inner in _transformers(step):
                columns = self.follow(inner, columns, depth + 1)
            return columns
        columns = self._taken_by(step) if columns is None else columns
        if columns is not None and is_preprocessor(record):
            if step.name == "ColumnTransformer":
                return self._side_by_side(step, columns, depth)
            if step.name != "FunctionTransformer" or keeps_columns(step):
                return list(_RULES[step.name](step, columns))
        if step.name == "FunctionTransformer" and step.get("func") is None:
            return columns
        self.unknown = step.name
        count = step.get("n_components_") or 0 if type(step.get("n_components_")) is int else 0
        return self._mixed(count) if count else None

    def _taken_by(self, step: Fitted) -> list[Column] | None:
        """Returns the columns of the first step, or of the one after an unknown step, by its own record."""
        names, count = _input_names(step), width_of(step)
        if step.name == "ColumnTransformer" and not names and count is None:
            count = 1 + max(
                (p for *_, spec in step.tuples("transformers_", 3) for p in _plain(spec)), default=-1
            )
        if not names and not count:
            return None
        self._count(len(names or ()) or count or 0)
        sources: Sequence[ColumnKey] = names or range(count or 0)
        if self.unknown is None:
            self.sources = sources
            return list(map(Column.of, sources))
        return (
            [Column.of(n).after_unknown(self.unknown) for n in names] if names else self._mixed(len(sources))
        )

    def _mixed(self, count: int) -> list[Column]:
        self._count(count)
        return [Column(None, unknown_step=self.unknown)] * count

    def _side_by_side(self, step: Fitted, columns: list[Column], depth: int) -> list[Column] | None:
        made: list[Column] = []
        for name, record, spec in step.tuples("transformers_", 3):
            if not isinstance(name, str):
                raise step.malformed("transformers_")
            places = _places(step, name, spec, len(columns))
            if not places or (isinstance(record, str) and record == "drop"):
                continue
            own = self.follow(record, [columns[place] for place in places], depth + 1)
            if own is None:
                if (span := _slice_of(_entry(step, "output_indices_", name))) is None:
                    return None
                own = self._mixed(max((span.stop or 0) - (span.start or 0), 0))
            if is_number(weight := _entry(step, "transformer_weights", name)):
                own = [replace(c.then(Step(ops.Affine(weight, 0))), share=c.share) for c in own]
            self._count(len(own))
            made += own
        return made

    def _count(self, columns: int, depth: int = 0) -> None:
        """Adds to the work done, and raises past the limits.

        A small pickle can hold one step many times over, or within itself.
        """
        self._work += abs(columns)
        if self._work > MAX_PREPROCESSOR_COLUMNS or depth > MAX_PREPROCESSOR_DEPTH:
            raise LimitError("it has too many steps or columns")


def _transformers(pipeline: Fitted) -> Iterator[Any]:
    """Yields the steps but for a final estimator, and samplers, which act only on training rows."""
    records = [record for _, record in pipeline.tuples("steps", 2)]
    for place, record in enumerate(records, 1):
        step = Fitted(record)
        predicts = _ESTIMATOR.search(step.name) or any(step.get(n) is not None for n in ("coef_", "classes_"))
        if not (predicts and place == len(records)) and step.get("sampling_strategy") is None:
            yield record


def _input_names(step: Fitted) -> tuple[str, ...] | None:
    names = next(filter(None, (texts_of(step.get(name)) for name in _NAMES)), None)
    if names or step.name != "ColumnTransformer":
        return names
    # Early releases name a frame's columns only where they select them.
    chosen = [p for *_, spec in step.tuples("transformers_", 3) for p in items_of(spec) or ()]
    return texts_of(list(dict.fromkeys(p for p in chosen if isinstance(p, str))))


def _places(step: Fitted, name: str, spec: Any, count: int) -> list[int]:
    """Returns the positions of the columns that one part of a ColumnTransformer takes."""
    names = {name: place for place, name in enumerate(_input_names(step) or ())}
    chosen = items_of(_entry(step, "_transformer_to_input_indices", name))
    if chosen is None and (span := _slice_of(spec)):
        chosen = list(range(count)[span])
    if chosen is None:
        chosen = [spec] if isinstance(spec, str | int) else items_of(spec)
    if chosen and all(isinstance(item, bool) for item in chosen):
        chosen = [place for place, is_chosen in enumerate(chosen) if is_chosen]
    places = [names.get(item) if isinstance(item, str) else item for item in chosen or ()]
    if chosen is None or not all(type(place) is int and -count <= place < count for place in places):
        raise step.malformed("transformers_")
    return [place for place in places if place is not None]


def _plain(spec: Any) -> list[int]:
    return [item for item in items_of(spec) or [spec] if type(item) is int]


def _slice_of(value: Any) -> slice | None:
    parts = value.args if isinstance(value, Instance) and value.name == "slice" else ()
    is_plain = len(parts) == 3 and all(part is None or type(part) is int for part in parts)
    return slice(*parts) if is_plain and parts[2] != 0 else None


def _entry(step: Fitted, attribute: str, name: str) -> Any:
    entries = step.get(attribute)
    return entries.get(name) if isinstance(entries, dict) else None
