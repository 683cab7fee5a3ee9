"""Measures the permutation importance of checkpoints on the rows of a table."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from tb_featimp.attribution.measurement.objective import heads_of
from tb_featimp.attribution.measurement.study import Settings, Study
from tb_featimp.checkpoints.reader import Reader
from tb_featimp.data.binding.inputs import Binding
from tb_featimp.data.binding.labelled import LabelledRows, labelled_rows
from tb_featimp.data.tables import Table
from tb_featimp.network.description import Description
from tb_featimp.phrases import listed
from tb_featimp.results.measurement import DEFAULT_REPEATS, DEFAULT_TOLERANCE, Measurement, Task
from tb_featimp.runtime.precompute import precompute
from tb_featimp.runtime.runner import Runner
from tb_featimp.runtime.weights import CheckpointWeights


class Experiment:
    """Reads and preprocesses the rows once, to measure any number of checkpoints."""

    def __init__(
        self,
        description: Description,
        table: Table,
        *,
        label: str | None = None,
        task: Task | None = None,
        loss: str | None = None,
        groups: Mapping[str, Sequence[str]] | None = None,
        train: Table | None = None,
        repeats: int = DEFAULT_REPEATS,
        seed: int = 0,
        tolerance: float = DEFAULT_TOLERANCE,
    ) -> None:
        binding = Binding(description, table, label)
        description, network = binding.description, binding.network
        groups = {**description.row_facts.groups, **(groups or {})}
        settings = Settings(task, loss, groups, repeats, seed, tolerance)
        self._notes = [*description.row_facts.notes, *binding.notes] + [
            f"{listed(names, str)} go together item by item, so they are shuffled as one and share a score."
            for names in binding.lists.paired
        ]
        self._network, self._held = network, _read(binding)
        trained = _read(Binding(description, train, label)) if train else None
        categorical = {name for name, i in network.inputs.items() if i in binding.domains.categorical}
        self._study = Study(
            self._held, settings, categorical=categorical, train=trained, description=description
        )

    def measure(self, reader: Reader, checkpoint: str, step: int | None) -> Measurement:
        runner = Runner(self._network, CheckpointWeights(reader, self._network.constants))
        measurement = self._study.measure(runner, heads_of(runner, self._held.rows))
        return replace(
            measurement, checkpoint=checkpoint, step=step, notes=(*measurement.notes, *self._notes)
        )


def _read(binding: Binding) -> LabelledRows:
    feeds, flaws = binding.read(binding.table.sample)
    columns = {name: feeds[i] for name, i in binding.network.inputs.items()}
    head, *others = (binding.network.nodes[output.node] for output in binding.network.outputs)
    classes = max(head.width, 2) if head.is_fixed and not others else None
    raw = labelled_rows(binding.table, binding.labels, binding.rows(feeds), columns, flaws, classes)
    return replace(raw, rows=precompute(binding.network, raw.rows))
