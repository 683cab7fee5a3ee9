"""Picks out of what a file held the preprocessors, label encoders and lists of column names."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tb_featimp.errors import UnreadableError
from tb_featimp.files.pickles import Instance, walk
from tb_featimp.importers.preprocessors.columns import Preparation
from tb_featimp.importers.preprocessors.fitted import Fitted
from tb_featimp.importers.preprocessors.scikit import is_preprocessor, preparation_of
from tb_featimp.importers.preprocessors.values import items_of, numbers_of, texts_of
from tb_featimp.network.builder import MAX_MATRIX_COLUMNS

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\d_a-zA-Z]+")
_OF_COLUMNS = {
    "col",
    "cols",
    "column",
    "columns",
    "feat",
    "feats",
    "feature",
    "features",
    "input",
    "inputs",
    "x",
}
_OF_LABELS = {"y", "target", "targets", "output", "outputs"}
_OF_OTHER_LISTS = {
    *("categories", "class", "classes", "label", "labels", "tokens", "vocab", "vocabulary", "words"),
    *("importance", "important", "ranked", "ranking", "top"),  # Columns, but in another order.
    *("callbacks", "keys", "layers", "log", "metric", "metrics", "readme", "requirements", "tags"),
}
_NO_NAME = re.compile(r"[=<>]=|\n|^\s*(#|$)|^[-+]?[\d.]+(e[-+]?\d+)?$|.{100}")
# A shorter list of words fits a model by chance, unless it is called a list of columns.
_FEWEST_UNANNOUNCED = 5
_MOST_ITEMS = 500  # A longer list is data, and is not searched for preprocessors.


@dataclass(frozen=True, eq=False)
class Saved:
    """One thing that a file holds. Exactly one of `preparation`, `names`, `classes` and `fault` is set."""

    path: str
    key: str = ""
    """Where it lies in a dict, such as "encoders/Gender"."""
    preparation: Preparation | None = None
    names: tuple[str, ...] | None = None
    classes: tuple[Any, ...] | None = None
    """A label encoder's values, in the order of their codes."""
    fault: str | None = None
    """Why a preprocessor cannot be used, to follow "because"."""
    is_header: bool = False
    """True where `names` head a table, which does not say which of its columns the model took."""

    @property
    def title(self) -> str:
        """Returns its name as `--preprocessor` takes it."""
        return f"{self.path}#{self.key}" if self.key else self.path

    @property
    def own_name(self) -> str:
        """Returns the last key, or the file's name without its extensions."""
        return self.key.rpartition("/")[2] or posixpath.basename(self.path).partition(".")[0]

    @property
    def words(self) -> list[str]:
        return words_in(self.own_name)

    @property
    def is_of_label(self) -> bool:
        """Says whether its name marks it as the label's, as `scaler_y` does."""
        return not _OF_LABELS.isdisjoint(self.words) and _OF_COLUMNS.isdisjoint(self.words)


def words_in(name: str) -> list[str]:
    return [word.casefold() for word in _WORD.findall(name)]


def saved_in(root: Any, path: str) -> tuple[Saved, ...]:
    """Returns what is of use in a value that came from a pickle, from JSON or from NumPy."""
    found: list[Saved] = []
    for keys, value in walk(root, enter=_may_hold_more):
        if len(found) >= _MOST_ITEMS:
            break
        if isinstance(value, Instance | dict | list | tuple | np.ndarray):
            key = "/".join(str(key)[:100] if isinstance(key, str | int) else "?" for key in keys)
            found += _recognised(value, Saved(path, key))
    return tuple(found)


def _may_hold_more(value: Any) -> bool:
    if isinstance(
        value, Instance
    ):  # Someone's own class may wrap a scaler, but a library's internals do not.
        return value.module.partition(".")[0] not in (
            "sklearn",
            "imblearn",
            "pandas",
            "numpy",
            "torch",
            "keras",
        )
    return isinstance(value, dict) or (isinstance(value, list | tuple) and len(value) <= _MOST_ITEMS)


def _recognised(value: Any, place: Saved) -> Iterator[Saved]:
    step = Fitted(value)
    if is_preprocessor(value):
        try:
            yield replace(place, preparation=preparation_of(value))
        except UnreadableError as error:
            yield replace(place, fault=str(error))
    elif (step.package, step.name) == ("sklearn", "LabelEncoder"):
        if classes := items_of(step.get("classes_")):
            yield replace(place, classes=tuple(classes))
    elif isinstance(value, dict):
        yield from _scalers_by_hand(value, place)
    elif (names := texts_of(value)) and are_names(names, place):
        yield replace(place, names=names)


def are_names(texts: tuple[str, ...], place: Saved) -> bool:
    """Says whether a list of texts may be a model's columns, by them and by what the list is called."""
    words = {*place.words, *words_in(place.key)}
    if len(texts) > MAX_MATRIX_COLUMNS or words & (_OF_OTHER_LISTS | _OF_LABELS):
        return False
    if words & _OF_COLUMNS:
        return all(texts)
    return len(texts) >= _FEWEST_UNANNOUNCED and not any(map(_NO_NAME.search, texts))


def _scalers_by_hand(entries: Mapping[Any, Any], place: Saved) -> Iterator[Saved]:
    """Finds pairs such as `x_mean` and `x_std`, which people keep in place of a StandardScaler."""
    keys = {tuple(words_in(key)): key for key in entries if isinstance(key, str) and len(key) < 40}
    for words, key in keys.items():
        at = next((i for i, word in enumerate(words) if word in ("mean", "means", "mu")), None)
        if at is None or (means := numbers_of(entries[key])) is None or len(means) > MAX_MATRIX_COLUMNS:
            continue
        rest = words[:at] + words[at + 1 :]
        # Others, such as `loss_mean` and `running_mean`, are statistics of something else.
        if not set(rest) <= {*_OF_COLUMNS, *_OF_LABELS, "data", "norm", "num", "scaler", "train"}:
            continue
        partners = (keys.get((*words[:at], w, *words[at + 1 :])) for w in ("scale", "std", "stds", "sigma"))
        deviations = numbers_of(entries.get(next(filter(None, partners), None)))
        if deviations is not None and deviations.shape == means.shape:
            plain = Preparation.of(range(len(means)))
            moments = zip(plain.columns, means.tolist(), deviations.tolist(), strict=True)
            columns = tuple(column.standardised(mean, sd * sd) for column, mean, sd in moments)
            yield Saved(place.path, f"{place.key}/{key}".lstrip("/"), replace(plain, columns=columns))
