"""Says which of the user's thresholds a comparison crosses."""

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import get_args

from tb_featimp.errors import UsageError
from tb_featimp.phrases import listed
from tb_featimp.results.comparison import Comparison, FeatureChange, Trigger

_SEVERITIES = ("alarm", "advice", "note")
_OF_FIGURES = {"rose", "fell", "flipped"}
_NO_DIRECTIONS = (
    "No feature has a direction on both sides, so no flip could be found. "
    "Numbers have one by the default method or on data. Several outputs need `--output`, and no data."
)


@dataclass(frozen=True)
class Thresholds:
    max_change: float | None = None
    """As a fraction of the earlier figure."""
    fail_on: Collection[str] = ()

    def __post_init__(self) -> None:
        if self.max_change is not None and not 0 <= self.max_change < math.inf:
            raise UsageError(f"The largest change is a fraction, such as 0.5, not {self.max_change}.")
        if unknown := [word for word in self.fail_on if word not in get_args(Trigger)]:
            raise UsageError(
                f"A comparison cannot fail on {unknown[0]!r}. Choose from: {', '.join(get_args(Trigger))}."
            )

    def failures(self, found: Comparison) -> Iterator[str]:
        """Yields a sentence for each. A figure that should be checked and cannot be is a failure too."""
        if self.max_change is not None or _OF_FIGURES.intersection(self.fail_on):
            yield from _unchecked(found)
        if "flipped" in self.fail_on and not any(
            f.direction_before and f.direction_after for f in found.features
        ):
            yield _NO_DIRECTIONS
        for each in found.features:
            if each.outcome in self.fail_on or self._is_too_large(each):
                yield _sentence(each)
            if each.flipped and "flipped" in self.fail_on:
                yield f"{each.name} now moves the output the other way."
        if levels := [i for i, severity in enumerate(_SEVERITIES) if severity in self.fail_on]:
            if found.findings is None:
                raise UsageError(
                    f"There are no findings to check for {found.after.name}. "
                    "They are drawn for a model's newest checkpoint only."
                )
            serious = (f for f in found.findings if f.severity in _SEVERITIES[: max(levels) + 1])
            yield from (f"{finding.severity.capitalize()}: {finding.message}" for finding in serious)

    def _is_too_large(self, each: FeatureChange) -> bool:
        if self.max_change is None or each.outcome not in ("rose", "fell", "came", "went"):
            return False
        before, after = abs(each.before or 0), abs(each.after or 0)
        return abs(after - before) > self.max_change * before


def _unchecked(found: Comparison) -> Iterator[str]:
    unknown = [each for each in found.features if each.outcome == "unknown"]
    if not found.is_comparable:
        yield "The two sides hold different measures, so no figure could be checked."
    elif all(each.change is None for each in found.features):
        yield "No feature has a figure on both sides, so none could be checked."
    elif lost := [each.name for each in unknown if each.before is not None]:
        yield f"{listed(lost, str)} could not be checked."


def _sentence(each: FeatureChange) -> str:
    if each.change is None:
        return f"{each.name} is {'new' if each.outcome == 'came' else 'gone'}."
    return f"{each.name} {each.outcome} from {each.before:.3g} to {each.after:.3g}."
