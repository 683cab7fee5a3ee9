"""From the effects of shuffling to a `Measurement`: error bars, verdicts, groups and advice."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from tb_featimp.arrays import Array, finite_or_none
from tb_featimp.attribution.measurement.advice import advise
from tb_featimp.attribution.measurement.losses import check_choice
from tb_featimp.attribution.measurement.objective import Head, Objective
from tb_featimp.attribution.measurement.verdicts import Judge
from tb_featimp.attribution.shuffling import Effect, Names, Subject, Trial
from tb_featimp.data import association
from tb_featimp.data.binding.flaws import Flaw, Tally
from tb_featimp.data.binding.inputs import usable
from tb_featimp.data.binding.labels import read_labels
from tb_featimp.data.tables import Table
from tb_featimp.data.tables.table import plain
from tb_featimp.errors import CannotRunError, UsageError
from tb_featimp.network.description import Description
from tb_featimp.phrases import listed, nearest
from tb_featimp.results.measurement import DEFAULT_REPEATS, MeasuredFeature, Measurement, Task

_MAX_REPEATS = 1000


@dataclass(frozen=True)
class Options:
    task: Task | None = None
    loss: str | None = None
    groups: Mapping[str, Sequence[str]] = field(default_factory=dict)
    repeats: int = DEFAULT_REPEATS
    seed: int = 0

    def __post_init__(self) -> None:
        check_choice(self.task, self.loss)
        if not 1 <= self.repeats <= _MAX_REPEATS:
            raise UsageError(f"repeats must be from 1 to {_MAX_REPEATS:,}, not {self.repeats}.")


class Sample:
    """The rows of a table that can be measured, with their labels."""

    def __init__(
        self, table: Table, labels: Sequence[str], columns: Mapping[str, Array], flaws: Sequence[Flaw]
    ) -> None:
        read, label_flaws = read_labels(table, labels)
        self.rows = usable([*flaws, *label_flaws], len(table.sample))
        """Their places in the table's sample. A `Subject` holds these rows alone."""
        self.labels = [label.take(self.rows) for label in read]
        self.columns = {name: values[self.rows] for name, values in columns.items()}
        tally = Tally(table)
        tally.add([*flaws, *label_flaws], table.sample.places)
        self.notes = tally.notes("Such rows are left out.")
        if len(self.rows) < 2:
            raise tally.refusal("fewer than two rows to shuffle")
        if table.count > len(table.sample):
            self.notes.append(f"{table.name} has {table.count:,} rows; {len(table.sample):,} were sampled.")


class Study:
    """What stays the same from one checkpoint to the next."""

    def __init__(
        self,
        features: Sequence[str],
        held: Sample,
        options: Options,
        *,
        categorical: Collection[str] = (),
        train: Sample | None = None,
        description: Description | None = None,
    ) -> None:
        if not held.labels and (train or options.task or options.loss):
            raise UsageError("A task, a loss and training rows are of use only with a label. Name the label.")
        self._held, self._train, self._options, self._description = held, train, options, description
        self._features = list(features)
        self._constant = {name for name, values in held.columns.items() if association.is_constant(values)}
        self._partners = association.partners(held.columns, categorical)
        self._groups = {name: self._members(name, members) for name, members in options.groups.items()}
        for cluster in association.clusters(
            (name, *others) for name, others in self._partners.items() if others
        ):
            if set(cluster) not in map(set, self._groups.values()):
                self._groups[listed(cluster, str, limit=4)] = cluster

    def measure(self, heads: Sequence[Head], held: Subject, train: Subject | None = None) -> Measurement:
        """With no checkpoint or step filled in."""
        trial = self._trial(held, self._held, heads)
        sets = [*((name,) for name in self._features), *self._groups.values()]
        effects = trial.effects(sets)
        on_train: Sequence[Effect | None] = [None] * len(sets)
        if train and self._train:
            on_train = self._trial(train, self._train, heads, trial.objective).effects(sets)
        judge = Judge(trial)
        results = {s: self._result(s, e, t, judge) for s, e, t in zip(sets, effects, on_train, strict=True)}
        features = _ranked(
            replace(results[n,], correlated_with=self._partners.get(n, ())) for n in self._features
        )
        groups = _ranked(replace(results[s], name=name, columns=s) for name, s in self._groups.items())
        idle = (
            [feature for feature in features if judge.is_idle(feature) or self._never_varied(feature)]
            if judge.has_learned
            else []
        )
        return Measurement(
            checkpoint=None,
            step=None,
            rows=len(trial.rows),
            repeats=trial.repeats,
            task=trial.objective.task if trial.objective else None,
            loss=trial.objective.name if trial.objective else None,
            baseline_loss=finite_or_none(judge.baseline),
            features=features,
            groups=groups,
            advice=advise(idle, judge.is_harmless, self._description),
            notes=(*judge.notes, *self._notes(trial)),
        )

    def _trial(
        self, subject: Subject, sample: Sample, heads: Sequence[Head], objective: Objective | None = None
    ) -> Trial:
        rows = np.random.default_rng(self._options.seed).permutation(len(sample.rows))
        outputs = subject.outputs(rows)
        finite = np.isfinite(outputs).all(axis=1)
        if finite.sum() < 2:
            raise CannotRunError("The model's outputs are NaN or infinite. Check its weights and the data.")
        rows, outputs = rows[finite], outputs[finite]
        labels = [label.take(rows) for label in sample.labels]
        if labels and objective is None:
            objective = Objective(heads, labels, outputs, self._options.task, self._options.loss)
        targets = objective.targets(labels) if objective else []
        return Trial(subject, rows, outputs, objective, targets, self._options.repeats)

    def _result(
        self, members: Names, effect: Effect, on_train: Effect | None, judge: Judge
    ) -> MeasuredFeature:
        loss, train_loss = effect.loss, on_train.loss if on_train else None
        return MeasuredFeature(
            name=members[0],
            output_shift=finite_or_none(effect.shift.value),
            output_shift_error=finite_or_none(effect.shift.error),
            loss_increase=finite_or_none(loss.value) if loss else None,
            loss_increase_error=finite_or_none(loss.error) if loss else None,
            noise_floor=finite_or_none(judge.floor(loss)) if loss else None,
            verdict="constant" if self._constant.issuperset(members) else judge.verdict(loss, train_loss),
            train_loss_increase=finite_or_none(train_loss.value) if train_loss else None,
        )

    def _never_varied(self, feature: MeasuredFeature) -> bool:
        """A column that is constant here, like the month of a test set, may have varied in training."""
        if feature.verdict != "constant" or self._train is None:
            return False
        return association.is_constant(self._train.columns[feature.name])

    def _members(self, group: str, wanted: Sequence[str]) -> Names:
        if isinstance(wanted, str) or not wanted:
            raise UsageError(f"The group {group!r} needs a list of features.")
        known = {plain(name): name for name in self._features} | {name: name for name in self._features}
        members = []
        for name in wanted:
            if (member := known.get(name) or known.get(plain(name))) is None:
                hint = nearest(name, self._features)
                raise UsageError(f"The group {group!r} names {name!r}, which is not a feature.{hint}")
            members.append(member)
        return tuple(dict.fromkeys(members))

    def _notes(self, trial: Trial) -> list[str]:
        notes = [*self._held.notes, *(self._train.notes if self._train else ())]
        if lost := len(self._held.rows) - len(trial.rows):
            notes.append(f"The output is NaN or infinite for {lost:,} row(s), which are left out.")
        if any(self._partners.values()):
            notes.append(
                "Some columns are strongly correlated. Shuffling one alone makes rows that never occur, "
                "so go by their group's score."
            )
        return notes


def _ranked(results: Iterable[MeasuredFeature]) -> tuple[MeasuredFeature, ...]:
    return tuple(sorted(results, key=lambda r: (-(r.loss_increase or 0), -(r.output_shift or 0))))
