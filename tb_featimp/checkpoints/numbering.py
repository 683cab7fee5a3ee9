"""Reads steps out of file names such as `fold2-epoch07-0.65`, by comparing each name with its fellows."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from tb_featimp.results.report import StepUnit

_DATE = r"20\d\d[-_]?[01]\d[-_]?[0-3]\d(?:[-_T ]?\d\d[-_:.]?\d\d(?:[-_:.]?\d\d)?)?"
_UNIX_TIME = r"[12]\d{9}(?:\d{3})?"
_DECIMAL = r"(?:0|[1-9]\d*)\.\d+(?!\.?\d)(?:e-?\d+)?|\de-\d+|(?<=[-_=.])(?:nan|inf)(?![a-z])"
_NUMBER = re.compile(
    rf"(?P<time>(?<!\d)(?:{_DATE}|{_UNIX_TIME})(?!\d))|(?:(?<=[-_=])-)?(?:{_DECIMAL})|\d{{1,15}}", re.ASCII
)
_WORD_BEFORE = re.compile(r"([A-Za-z][a-z]*|[A-Z]+)[-_=. ]?$")
_UNITS: dict[str, StepUnit] = {
    **dict.fromkeys(("epoch", "epochs", "ep", "e"), "epoch"),
    **dict.fromkeys(("step", "steps", "iter", "iteration", "batch"), "step"),
}
_SAVES = frozenset({"ckpt", "checkpoint", "cp"})
_SETTINGS = frozenset(
    {"fold", "split", "cv", "seed", "run", "trial", "exp", "experiment", "v", "version", "worker", "rank"}
    | {"lr", "rate", "dropout", "wd", "decay", "bs", "size", "dim", "units", "layers", "member"}
)
_METRICS = frozenset({"loss", "acc", "accuracy", "auc", "mae", "mse", "rmse"})
_SEPARATORS = "-_=. "


@dataclass(frozen=True)
class Numbering:
    name: str
    """The label without the numbers that change from one save to the next."""
    timeless_name: str
    """The same without dates and times, for files that state their step themselves."""
    step: int | None
    unit: StepUnit | None
    is_bare: bool = False
    """True where nothing in the name marks the number as a step: it may be a size, or a member's number."""


@dataclass(frozen=True)
class _Number:
    text: str
    kind: Literal["time", "setting", "metric", "count"]
    word: str
    start: int


def names_a_step(folder_name: str) -> bool:
    return any(n.kind == "count" and (n.word in _UNITS or n.word in _SAVES) for n in _numbers(folder_name, 0))


def number_labels(labels: Iterable[tuple[str, int]]) -> dict[tuple[str, int], Numbering]:
    """Returns how each label is numbered.

    Each label comes with the position where its own name starts; numbers before that name its run.
    """
    families = defaultdict(list)
    for label, start in labels:
        numbers = _numbers(label, start)
        changing = [number for number in numbers if number.kind in ("metric", "count")]
        pattern = _replace(label, changing, "\0"), tuple(number.kind for number in numbers)
        families[pattern].append(((label, start), numbers))
    found = {}
    for members in families.values():
        columns = list(zip(*(numbers for _, numbers in members), strict=True))
        step = _step_column(columns)
        dropped = _changing_columns(columns, step)
        is_bare = step is not None and _is_bare(columns, step)
        for key, numbers in members:
            gone = [numbers[i] for i in sorted(dropped)]
            timeless = [n for i, n in enumerate(numbers) if i in dropped or n.kind == "time"]
            found[key] = Numbering(
                _replace(key[0], gone, ""),
                _replace(key[0], timeless, ""),
                None if step is None else int(numbers[step].text),
                None if step is None else _UNITS.get(numbers[step].word),
                is_bare,
            )
    return found


def _numbers(label: str, start: int) -> list[_Number]:
    numbers = []
    for match in _NUMBER.finditer(label, start):
        before = _WORD_BEFORE.search(label, max(start, match.start() - 20), match.start())
        word = before[1].lower() if before else ""
        kind: Literal["time", "setting", "metric", "count"] = "count"
        if match["time"] and word not in _UNITS and word not in _SAVES:
            kind = "time"
        elif word in _SETTINGS:
            kind = "setting"
        elif word in _METRICS or not match[0].isdigit():
            kind = "metric"
        numbers.append(_Number(match[0], kind, word, match.start()))
    return numbers


def _step_column(columns: Sequence[Sequence[_Number]]) -> int | None:
    def promise(index: int) -> tuple[object, ...]:
        column, word = columns[index], columns[index][0].word
        distinct = len({int(number.text) for number in column})
        is_named = word in _UNITS or word in _SAVES
        is_padded = any(number.text.startswith("0") for number in column)
        return distinct > 1, is_named, distinct == len(column), word in _UNITS, is_padded, distinct, index

    return max(
        (i for i, column in enumerate(columns) if column[0].kind == "count"), key=promise, default=None
    )


def _is_bare(columns: Sequence[Sequence[_Number]], step: int) -> bool:
    """Says whether the step's column lacks a word such as `epoch`, leading zeros, and a metric beside it."""
    word, is_padded = (
        columns[step][0].word,
        any(n.text.startswith("0") and int(n.text) for n in columns[step]),
    )
    has_metric = any(column[0].kind == "metric" for column in columns)
    return not (word in _UNITS or word in _SAVES or is_padded or has_metric)


def _changing_columns(columns: Sequence[Sequence[_Number]], step: int | None) -> set[int]:
    """Returns the positions of the step and of the numbers that change with it rather than name a run."""
    if step is None:
        return set()
    steps = [number.text for number in columns[step]]
    repeats, changing = len(set(steps)) < len(steps), {step}
    for index, column in enumerate(columns):
        kind, distinct = column[0].kind, len({number.text for number in column})
        if kind == "metric":
            # A value that many saves share, while steps repeat, is a setting of one run among several.
            is_setting = repeats and column[0].word not in _METRICS and 1 < distinct <= len(column) // 2
            if not is_setting:
                changing.add(index)
        elif kind == "count" and not repeats and (column[0].word in _UNITS or distinct == len(column) > 2):
            changing.add(index)
    return changing


def _replace(label: str, numbers: Sequence[_Number], mark: str) -> str:
    for number in reversed(numbers):
        before, after = label[: number.start], label[number.start + len(number.text) :]
        label = (before + mark if mark else before.rstrip(_SEPARATORS)) + after
    return "/".join(part for part in label.split("/") if part)
