"""From the effects of shuffling to a `Measurement`: error bars, verdicts, groups and advice."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from tb_featimp.arrays import Array, finite_or_none
from tb_featimp.attribution.measurement.advice import advise
from tb_featimp.attribution.measurement.losses import check_choice
from tb_featimp.attribution.measurement.objective import Head, Objective
from tb_featimp.attribution.measurement.verdicts import SignificanceTest
from tb_featimp.attribution.permutation import Effect, Names, Permutation
from tb_featimp.data import association
from tb_featimp.data.binding.labelled import LabelledRows
from tb_featimp.data.tables.table import plain
from tb_featimp.errors import CannotRunError, UsageError
from tb_featimp.network.description import Description
from tb_featimp.phrases import listed, nearest
from tb_featimp.results.measurement import DEFAULT_REPEATS, MeasuredFeature, Measurement, Task
from tb_featimp.runtime.runner import Runner

_MAX_REPEATS = 1000  # Far more than helps, so a larger number is a slip.


@dataclass(frozen=True)
class Settings:
    task: Task | None = None
    loss: str | None = None
    groups: Mapping[str, Sequence[str]] = field(default_factory=dict)
    repeats: int = DEFAULT_REPEATS
    seed: int = 0

    def __post_init__(self) -> None:
        check_choice(self.task, self.loss)
        if not 1 <= self.repeats <= _MAX_REPEATS:
            raise UsageError(f"repeats must be from 1 to {_MAX_REPEATS:,}, not {self.repeats}.")


class _Trial:
    """Shuffles some rows through one set of weights, and scores the outputs against their labels."""

    def __init__(
        self,
        runner: Runner,
        data: LabelledRows,
        heads: Sequence[Head],
        settings: Settings,
        objective: Objective | None = None,
    ) -> None:
        self._permutation = Permutation(runner, data.rows, settings.repeats, settings.seed)
        self.outputs = self._permutation.outputs
        if len(self.outputs) < 2:
            raise CannotRunError("The model's outputs are NaN or infinite. Check its weights and the data.")
        labels = [label.take(self._permutation.order) for label in data.labels]
        if labels and objective is None:
            objective = Objective(heads, labels, self.outputs, settings.task, settings.loss)
        self.objective, self.targets = objective, objective.targets(labels) if objective else []

    def effects(self, sets: Sequence[Names]) -> list[Effect]:
        return self._permutation.effects(sets, self._losses if self.objective else None)

    def _losses(self, rows: Array) -> Callable[[Array], Array]:
        assert self.objective
        return partial(self.objective.losses, targets=[target[rows] for target in self.targets])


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
        if not held.labels and (train or settings.task or settings.loss):
            raise UsageError("A task, a loss and training rows are of use only with a label. Name the label.")
        self._held, self._train, self._settings, self._description = held, train, settings, description
        self._features = list(held.rows.features)
        self._constant = {name for name, values in held.columns.items() if association.is_constant(values)}
        self._partners = association.partners(held.columns, categorical)
        self._groups = {name: self._members(name, members) for name, members in settings.groups.items()}
        for cluster in association.clusters(
            (name, *others) for name, others in self._partners.items() if others
        ):
            if set(cluster) not in map(set, self._groups.values()):
                self._groups[listed(cluster, str, limit=4)] = cluster

    def measure(self, runner: Runner, heads: Sequence[Head]) -> Measurement:
        """Returns a measurement with no checkpoint or step filled in."""
        trial = _Trial(runner, self._held, heads, self._settings)
        sets = [*((name,) for name in self._features), *self._groups.values()]
        effects = dict(zip(sets, trial.effects(sets), strict=True))
        on_train: dict[Names, Effect] = {}
        if self._train:
            training = _Trial(runner, self._train, heads, self._settings, trial.objective)
            on_train = dict(zip(sets, training.effects(sets), strict=True))
        test = SignificanceTest(trial.objective, trial.outputs, trial.targets)
        results = {names: self._result(names, effects[names], on_train.get(names), test) for names in sets}
        features = _ranked(
            replace(results[n,], correlated_with=self._partners.get(n, ())) for n in self._features
        )
        groups = _ranked(replace(results[s], name=name, columns=s) for name, s in self._groups.items())
        # Each must be harmless alone too, or a noisy companion could hide its harm.
        idle = [
            feature
            for feature in (features if test.has_learned else ())
            if self._never_varied(feature)
            or (
                feature.verdict in ("not_useful", "memorised")
                and test.is_harmless(effects[feature.name,].loss)
            )
        ]
        return Measurement(
            checkpoint=None,
            step=None,
            rows=len(trial.outputs),
            repeats=self._settings.repeats,
            task=trial.objective.task if trial.objective else None,
            loss=trial.objective.name if trial.objective else None,
            baseline_loss=finite_or_none(test.baseline),
            features=features,
            groups=groups,
            advice=advise(
                idle, lambda names: test.is_harmless(trial.effects([names])[0].loss), self._description
            ),
            notes=(*test.notes, *self._notes(trial)),
        )

    def _result(
        self, members: Names, effect: Effect, on_train: Effect | None, test: SignificanceTest
    ) -> MeasuredFeature:
        loss, train_loss = effect.loss, on_train.loss if on_train else None
        is_finite = effect.finite_share == 1
        return MeasuredFeature(
            name=members[0],
            output_shift=finite_or_none(effect.shift.value) if is_finite else None,
            output_shift_error=finite_or_none(effect.shift.error) if is_finite else None,
            loss_increase=finite_or_none(loss.value) if loss else None,
            loss_increase_error=finite_or_none(loss.error) if loss else None,
            noise_floor=finite_or_none(test.floor(loss)) if loss else None,
            verdict="constant" if self._constant.issuperset(members) else test.verdict(loss, train_loss),
            train_loss_increase=finite_or_none(train_loss.value) if train_loss else None,
        )

    def _never_varied(self, feature: MeasuredFeature) -> bool:
        """Says whether a column is constant in the training rows too, unlike a test set's month."""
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

    def _notes(self, trial: _Trial) -> list[str]:
        notes = [*self._held.notes, *(self._train.notes if self._train else ())]
        if lost := len(self._held.rows) - len(trial.outputs):
            notes.append(f"The output is NaN or infinite for {lost:,} row(s), which are left out.")
        if any(self._partners.values()):
            notes.append(
                "Some columns are strongly correlated. Shuffling one alone makes rows that never occur, "
                "so go by their group's score."
            )
        return notes


def _ranked(results: Iterable[MeasuredFeature]) -> tuple[MeasuredFeature, ...]:
    return tuple(sorted(results, key=lambda r: (-(r.loss_increase or 0), -(r.output_shift or 0))))
