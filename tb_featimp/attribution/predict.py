"""The model's answers for every row of a table."""

import numpy as np

from tb_featimp.arrays import Array, finite_or_none
from tb_featimp.checkpoints.reader import Reader
from tb_featimp.data.binding.flaws import Flaw, FlawCounter
from tb_featimp.data.binding.inputs import Binding, usable
from tb_featimp.data.tables import Table
from tb_featimp.network.description import Description
from tb_featimp.phrases import listed
from tb_featimp.results.prediction import Predictions
from tb_featimp.runtime.runner import Runner
from tb_featimp.runtime.weights import CheckpointWeights

Answer = float | tuple[float | None, ...] | None


def predict_rows(
    description: Description, reader: Reader, table: Table, label: str | None, checkpoint: str
) -> Predictions:
    """Runs every row of a table. One that the model cannot take gets None, and a note says why."""
    binding = Binding(description, table, label)
    network, tally = binding.network, FlawCounter(table)
    runner = Runner(network, CheckpointWeights(reader, network.constants))
    answers: list[Answer] = []
    for rows in table.chunks():
        feeds, flaws = binding.read(rows)
        kept = usable(flaws, len(rows))
        found: dict[int, Answer] = {}
        if len(kept):
            outputs = runner.outputs(binding.rows(feeds).take(kept))
            found = dict(zip(kept.tolist(), _answers(outputs), strict=True))
            broken = np.isin(np.arange(len(rows)), kept[~np.isfinite(outputs).all(axis=1)])
            flaws += [Flaw("not_finite", "the output", "is NaN or infinite", broken)] if broken.any() else []
        answers += map(found.get, range(len(rows)))
        tally.add(flaws, rows.places)
    if all(answer is None for answer in answers):
        raise tally.refusal("no row that the model can answer for")
    links = [output.probability_link(network.nodes[output.node].width) for output in network.outputs]
    notes = [
        *description.row_facts.notes,
        *table.notes,
        *tally.notes("Such rows get no output."),
        *binding.notes,
    ]
    if len(network.outputs) > 1:
        names = [
            output.name + f" (before {link})" * bool(link)
            for output, link in zip(network.outputs, links, strict=True)
        ]
        notes.append(f"Each row lists the outputs {listed(names, str, len(names))}.")
    is_one_link = len(network.outputs) == 1 or set(links) == {"sigmoid"}
    return Predictions(checkpoint, tuple(answers), links[0] if is_one_link else None, tuple(notes))


def _answers(outputs: Array) -> list[Answer]:
    if outputs.shape[1] == 1:
        return [finite_or_none(value) for value in outputs.ravel().tolist()]
    return [tuple(map(finite_or_none, row)) for row in outputs.tolist()]
