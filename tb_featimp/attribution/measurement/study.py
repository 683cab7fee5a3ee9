"""From the effects of shuffling to a `Measurement`: error bars, verdicts, groups and advice."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

import numpy as np

from tb_featimp.arrays import finite_or_none
from tb_featimp.attribution.measurement.advice import DropSelector, open_questions
from tb_featimp.attribution.measurement.findings import constant_output, leaks
from tb_featimp.attribution.measurement.objective import Head
from tb_featimp.attribution.measurement.trial import Settings, Trial
from tb_featimp.attribution.measurement.verdicts import Criteria
from tb_featimp.attribution.permutation import Effect, Names
from tb_featimp.data import association
from tb_featimp.data.binding.labelled import LabelledRows
from tb_featimp.data.conditioning import conditionings
from tb_featimp.data.samples.numbers import as_numbers, holds_one_number
from tb_featimp.data.tables.table import plain
from tb_featimp.errors import UsageError
from tb_featimp.network.description import Description
from tb_featimp.phrases import listed, nearest
from tb_featimp.results.measurement import ConditionalEffect, DropAdvice, MeasuredFeature, Measurement
from tb_featimp.runtime.runner import Runner
from tb_featimp.threads import one_blas_thread

__all__ = ["Settings", "Study"]

_LARGE = 10.0  # Few scaled columns are typically this far from 0.
_FAR_WORSE = 10.0  # Times the loss of guessing, which no model reaches on rows of its own scale.


class Study:
    """Holds what stays the same from one checkpoint to the next, and measures each."""

    def __init__(
        self,
        held: LabelledRows,
        settings: Settings,
        *,
        categorical: Collection[str] = (),
        train: LabelledRows | None = None,
        description: Description | None = None,
    ) -> None:
        if not held.labels and (train or settings.task or settings.loss or held.weights is not None):
            raise UsageError(
                "A task, a loss, sample weights and training rows are of use only with a label. "
                "Name the label."
            )
        self._held, self._train, self._settings, self._description = held, train, settings, description
        self._features, self._categorical = list(held.rows.features), categorical
        self._constant = {name for name, values in held.columns.items() if association.is_constant(values)}
        amounts = (
            (name, v) for name, v in held.columns.items() if v.dtype.kind == "f" and name not in categorical
        )
        self._large = [name for name, values in amounts if np.median(np.abs(values)) > _LARGE]
        ids_are_known = bool(description and description.network)  # Otherwise any whole number may be one.
        self._numbers = {
            name: as_numbers(values)
            for name, values in held.columns.items()
            if name not in categorical
            and holds_one_number(values)
            and (ids_are_known or values.dtype.kind == "f")
        }
        columns = association.Columns(held.columns, categorical)
        with one_blas_thread():  # Idle BLAS threads spin, which would slow the shuffles that follow.
            self._partners = columns.partners()
            self._conditionings = conditionings(held.rows, columns, self._partners)
        self._groups = {name: self._members(name, members) for name, members in settings.groups.items()}
        self._wholes = list(self._groups.values())
        for cluster in association.clusters(
            (name, *others) for name, others in self._partners.items() if others
        ):
            if set(cluster) not in map(set, self._groups.values()):
                self._groups[listed(cluster, str, limit=4)] = cluster

    def measure(self, runner: Runner, heads: Sequence[Head]) -> Measurement:
        """Returns a measurement with no checkpoint or step filled in."""
        with one_blas_thread():
            return self._measure(runner, heads)

    def _measure(self, runner: Runner, heads: Sequence[Head]) -> Measurement:
        trial = Trial(runner, self._held, heads, self._settings)
        scoring, sets = trial.scoring, [*((name,) for name in self._features), *self._groups.values()]
        effects, on_train = trial.effects(sets, self._numbers if trial.outputs.shape[1] == 1 else {}), {}
        if self._train and scoring:
            on_train = Trial(runner, self._train, heads, self._settings, scoring.objective).effects(sets)
        criteria = Criteria(scoring, trial.rows, self._settings.tolerance)
        if self._description and self._description.row_facts.are_misscaled:
            criteria.withhold()
        elif scoring and self._large and scoring.baseline > _FAR_WORSE * scoring.guessing > 0:
            criteria.withhold()
            criteria.notes.append(
                "No verdicts are given, since the rows may lack the scaling of training, which would bring "
                f"{listed(self._large, str, 4)} near 1. Save the scaler beside the model, or scale the rows."
            )
        results = {own: self._result(own, effects[own], on_train.get(own), criteria) for own in sets}
        given_others = {
            name: _conditional(self._conditionings[name].given, effect, criteria)
            for name, effect in trial.conditional_effects(self._conditionings).items()
        }
        features = _ranked(
            replace(results[n,], correlated_with=self._partners.get(n, ()), conditional=given_others.get(n))
            for n in self._features
        )
        advice, reasons = self._advice(features, trial, criteria)
        findings = (
            constant_output(trial.outputs) if self._constant < set(self._features) else None,
            leaks(self._held.columns, self._categorical, trial),
        )
        return Measurement(
            checkpoint=None,
            step=None,
            rows=trial.rows,
            repeats=self._settings.repeats,
            task=scoring.objective.task if scoring else None,
            loss=scoring.objective.name if scoring else None,
            baseline_loss=finite_or_none(criteria.baseline),
            features=features,
            groups=_ranked(replace(results[s], name=name, columns=s) for name, s in self._groups.items()),
            advice=advice,
            notes=(*criteria.notes, *self._notes(trial), *reasons, *open_questions(features, trial.rows)),
            tolerance=criteria.tolerance if scoring else None,
            tolerated_harm=finite_or_none(criteria.tolerated),
            metrics=scoring.metrics if scoring else {},
            findings=tuple(filter(None, findings)),
        )

    def _result(
        self, members: Names, effect: Effect, on_train: Effect | None, criteria: Criteria
    ) -> MeasuredFeature:
        loss, train_loss = effect.loss, on_train.loss if on_train else None
        verdict = "constant" if self._constant.issuperset(members) else criteria.verdict(effect, on_train)
        # Shuffling words that the model has never met shows nothing about those that it knows.
        is_unread = verdict == "not_useful" and not self._held.unread.isdisjoint(members)
        is_open = verdict != "constant" and not is_unread
        return MeasuredFeature(
            members[0],
            *_figures(effect),
            noise_floor=finite_or_none(criteria.floor(loss)) if loss else None,
            verdict="unknown" if is_unread else verdict,
            train_loss_increase=finite_or_none(train_loss.value) if train_loss else None,
            harm_bound=finite_or_none(criteria.harm_bound(effect)) if is_open else None,
            rows_needed=criteria.rows_needed(effect) if is_open else None,
            direction=effect.directions[0],
        )

    def _advice(
        self, features: Sequence[MeasuredFeature], trial: Trial, criteria: Criteria
    ) -> tuple[DropAdvice | None, list[str]]:
        if not criteria.has_learned:
            return None, []
        harmless = {
            f.name: f.harm_bound
            for f in features
            if f.verdict != "useful" and f.harm_bound is not None and f.harm_bound <= criteria.tolerated
        }
        constant = [feature.name for feature in features if feature.verdict == "constant"]
        harmless |= dict.fromkeys(filter(self._never_varied, constant), 0.0)
        adviser = DropSelector(criteria, lambda names: trial.effects([names])[names], self._description)
        advice, notes = adviser.advise(harmless, self._wholes)
        if fixed := [name for name in constant if advice and name in advice.features]:
            notes.append(f"The training rows too hold one value of {listed(fixed, str)}, so it can go.")
        if kept := [name for name in constant if name not in harmless]:
            notes.append(
                f"These rows hold one value of {listed(kept, str)}, so they cannot tell whether it matters."
            )
        return advice, notes

    def _never_varied(self, name: str) -> bool:
        """Says whether a column is constant in the training rows too, unlike a test set's month."""
        return self._train is not None and association.is_constant(self._train.columns[name])

    def _members(self, group: str, wanted: Sequence[str]) -> Names:
        if isinstance(wanted, str) or not wanted:
            raise UsageError(f"The group {group!r} needs a list of features.")
        known = {plain(name): name for name in self._features} | {name: name for name in self._features}
        members = []
        for name in map(self._description.resolve, wanted) if self._description else wanted:
            if (member := known.get(name) or known.get(plain(name))) is None:
                hint = nearest(name, self._features)
                raise UsageError(f"The group {group!r} names {name!r}, which is not a feature.{hint}")
            members.append(member)
        return tuple(dict.fromkeys(members))

    def _notes(self, trial: Trial) -> list[str]:
        notes = [*self._held.notes, *(self._train.notes if self._train else ())]
        if lost := len(self._held.rows) - trial.rows:
            notes.append(f"The output is NaN or infinite for {lost:,} row(s), which are left out.")
        if any(self._partners.values()):
            notes.append(
                "Some columns are strongly correlated. Shuffling one alone makes rows that never occur, "
                "so go by their group's score, and by what each adds given the others."
            )
        return notes


def _figures(effect: Effect) -> tuple[float | None, float | None, float | None, float | None]:
    """Returns the output shift and the loss increase, each followed by its error."""
    shift, loss = effect.shift if effect.finite_share == 1 else None, effect.loss
    return (
        finite_or_none(shift.value) if shift else None,
        finite_or_none(shift.error) if shift else None,
        finite_or_none(loss.value) if loss else None,
        finite_or_none(loss.error) if loss else None,
    )


def _conditional(given: Names, effect: Effect, criteria: Criteria) -> ConditionalEffect:
    return ConditionalEffect(given, *_figures(effect), criteria.verdict(effect))


def _ranked(results: Iterable[MeasuredFeature]) -> tuple[MeasuredFeature, ...]:
    return tuple(sorted(results, key=lambda r: (-(r.loss_increase or 0), -(r.output_shift or 0))))
