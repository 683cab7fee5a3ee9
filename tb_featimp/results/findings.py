"""Turns a rule's cases into one finding, so that a thousand features never give a thousand lines."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from tb_featimp.phrases import listed
from tb_featimp.results.importance import Finding

_NAMED = 4  # More names than this make a sentence hard to read.


@dataclass(frozen=True)
class Case:
    """One feature or variable that a rule caught."""

    evidence: str
    feature: str | None = None
    variable: str | None = None
    step: int | None = None
    saving: int = 0
    """Parameters that acting on it would save."""

    @property
    def name(self) -> str:
        return self.feature or self.variable or ""


def merge(
    cases: Sequence[Case],
    kind: str,
    severity: Literal["alarm", "advice", "note"],
    view: Literal["feature", "categories", "geometry", "histograms", "history"] | None,
    *,
    one: str,
    many: str | None = None,
    then: str = "",
) -> Finding | None:
    """Makes one finding of a rule's cases.

    Cases come worst first, and the finding links to the first. `{}` in a sentence takes their names.
    """
    if not cases:
        return None
    names = list(dict.fromkeys(case.name for case in cases))
    sentence = many if many and len(names) > 1 else one
    quoted = listed(names, "“{}”".format, limit=_shown(len(names)))
    message = f"{sentence.format(quoted)} {then}".strip()
    shown = cases[: _shown(len(cases))]
    evidence = [f"{case.name}: {case.evidence}." for case in shown]
    if hidden := len(cases) - len(shown):
        evidence.append(f"And {hidden:,} more.")
    first = cases[0]
    return Finding(
        kind, severity, message, " ".join(evidence), view, first.feature, first.variable, first.step
    )


def constant_output_finding(evidence: str) -> Finding:
    """Words a finding that both simulated and real rows can give."""
    message = (
        "The model gives every row the same output, so no feature matters to it. The usual causes are "
        "units that died under a high learning rate, and inputs on another scale than in training."
    )
    return Finding("constant_output", "alarm", message, evidence)


def percent(share: float) -> str:
    if 0 < share < 0.0001:
        return "under 0.01%"
    return f"{share:.0%}" if share >= 0.095 or not share else f"{share * 100:.2g}%"


def figure(value: float) -> str:
    return f"{float(f'{value:.3g}'):,.0f}" if 1e2 <= abs(value) < 1e9 else f"{value:.3g}"


def _shown(count: int) -> int:
    """Says how many to name, since naming one more is shorter than "and 1 more"."""
    return count if count <= _NAMED + 1 else _NAMED
