"""Small models whose weights and slots are written down, so that the right answers can be worked by hand."""

import numpy as np

from tb_featimp.attribution.methods import Subject, rank
from tb_featimp.data.inference import infer_inputs
from tb_featimp.diagnostics.scan import scan_checkpoint
from tb_featimp.network import ops
from tb_featimp.network.builder import NetworkBuilder
from tb_featimp.network.description import Description, Slot, Variable
from tb_featimp.network.graph import Output
from tb_featimp.network.layout import derive_features
from tests.memory import MemoryReader

SLOTS = {
    "v": {"kind": "mean_square", "optimizer": "Adam"},
    "m": {"kind": "momentum", "optimizer": "Adam"},
    "sum": {"kind": "sum_square", "optimizer": "Adagrad"},
    "rms": {"kind": "mean_square", "optimizer": "RMSprop"},
}


def checkpoint(arrays):
    return MemoryReader({key: np.asarray(value, np.float32) for key, value in arrays.items()})


def variables_of(reader):
    """A key such as "table:v" is a slot of "table", and "step" counts the updates."""
    variables = {}
    for key, info in reader.tensors.items():
        weight, _, kind = key.partition(":")
        slot = Slot(weight, **SLOTS[kind]) if kind else None
        role = "optimizer" if slot else "other" if key == "step" else "weight"
        variables[key] = Variable(info.shape, "float32", role, "", slot, key == "step", (key,))
    return variables


class Model(NetworkBuilder):
    def __init__(self, arrays):
        self.reader = checkpoint(arrays)
        super().__init__(self.reader.shapes)

    def number(self, name, width=1):
        return self.column(ops.Input(name, "float"), (width,))

    def ids(self, name, length=1):
        return self.column(ops.Input(name, "int"), (length,))

    def words(self, name, vocabulary):
        column = self.column(ops.Input(name, "string"), (1,))
        return column, self.add(ops.Lookup({word: row for row, word in enumerate(vocabulary)}), column)

    def embed(self, table, ids, combiner="sum"):
        return self.add(ops.Embed(table, combiner), ids)

    def dense(self, kernel, *inputs, bias=None):
        return self.add(ops.Dense(kernel, bias), self.add(ops.Concat(), *inputs))

    def subject(self, output, earlier=(), movement=None):
        network = self.finish([Output("y", output)])
        features, _ = derive_features(network, self.reader.shapes)
        description = Description(variables_of(self.reader), features, network, "")
        return subject_of(description, self.reader, earlier, movement)


def subject_of(description, reader, earlier=(), movement=None):
    blocks = list(
        dict.fromkeys(block for feature in description.features for block in description.blocks(feature))
    )
    statistics = {block: found.statistics for block, found in scan_checkpoint(reader, blocks).items()}
    inputs = infer_inputs(description, reader, [checkpoint(arrays) for arrays in earlier])
    return Subject(description, reader, inputs, statistics, movement or {})


def scores(subject, method="simulation"):
    return {score.feature: score for score in rank(method, subject).scores}


def values(subject, method="simulation"):
    return {name: score.value for name, score in scores(subject, method).items()}


def shift(weights, shares):
    """The RMS change of a weight that is drawn again from the same shares."""
    mean = np.average(weights, weights=shares)
    return np.sqrt(2 * np.average(np.square(np.subtract(weights, mean)), weights=shares))
