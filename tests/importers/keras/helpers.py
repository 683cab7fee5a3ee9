"""Describes a saved model and runs its network, to compare with the framework that saved it."""

from contextlib import contextmanager
from pathlib import Path

import numpy as np

from tb_featimp.checkpoints.discovery import Finder
from tb_featimp.checkpoints.formats import open_checkpoint
from tb_featimp.errors import CannotRunError
from tb_featimp.files.folder import Folder
from tb_featimp.importers.describe import describe
from tb_featimp.network.evaluation import Evaluation
from tb_featimp.network.ops.base import NUMPY_TYPES
from tb_featimp.runtime import worker
from tb_featimp.runtime.weights import CheckpointWeights

KERAS2 = Path(__file__).parents[2] / "fixtures" / "keras2"


@contextmanager
def opened(folder):
    """The one checkpoint in a folder."""
    (series,) = Finder(Folder(str(folder))).find().series
    with open_checkpoint(series.checkpoints[-1]) as reader:
        yield reader


def described(folder, *logged, mapping=None):
    with opened(folder) as reader:
        return describe(
            reader, logged_configs=lambda: [config.encode() for config in logged], mapping=mapping
        )


def outputs(description, reader, rows, run_opaque=None):
    """`rows` holds each column by name; a matrix's columns may come as one, under the matrix's name."""
    assert description.cannot_run is None
    network, feeds = description.network, {}
    for name, i in network.inputs.items():
        node = network.nodes[i]
        if name in rows:
            values = np.asarray(rows[name])
        else:
            matrix = np.asarray(rows[node.op.matrix])
            values = matrix.reshape(len(matrix), -1)[:, node.op.cells or int(name.rpartition("[")[2][:-1])]
        shape = [-1 if size is None else size for size in node.shape]
        feeds[i] = values.astype(NUMPY_TYPES[node.dtype]).reshape(len(values), *shape)
    return Evaluation(
        network, CheckpointWeights(reader, network.constants), feeds, run_opaque=run_opaque
    ).output


def outputs_with_worker(description, reader, rows):
    """Raises `CannotRunError` where the product would."""
    assert description.network, description.notes
    if description.cannot_run:
        raise CannotRunError(description.cannot_run)
    for op in description.network.opaque.values():
        worker.check_recipe(op)
    return outputs(description, reader, rows, worker.run_opaque)


def layout(description):
    return {f.name: [(part.kind, part.rows) for part in f.parts] for f in description.features}


def part_of(description, name):
    return next(feature for feature in description.features if feature.name == name).parts[0]


def scrambled(model):
    """Gives every weight a value of its own, so that a wrong tie shows in the outputs."""
    rng = np.random.default_rng(0)
    for weight in model.weights:
        if "float" in weight.dtype:
            values = rng.normal(0, 0.7, weight.shape)
            weight.assign(np.abs(values) + 0.1 if "variance" in weight.name else values)
    for layer in model._flatten_layers():
        if type(layer).__name__ == "Normalization":
            layer.finalize_state()  # It computes with a copy of its variables.
    return model


def save(model, folder, file):
    """`file` is a name that Keras takes, or "checkpoint" for a `tf.train.Checkpoint`."""
    import tensorflow as tf

    folder.mkdir(exist_ok=True)
    if file == "checkpoint":
        tf.train.Checkpoint(model=model).write(str(folder / "model"))
    elif file.endswith(".weights.h5"):
        model.save_weights(folder / file)
    else:
        model.save(folder / file)
    return folder


def assert_same_outputs(model, rows, folder, file="model.keras"):
    """Saves a model with scrambled weights, and checks that its network computes what Keras does."""
    import keras
    import tensorflow as tf

    tensors = {name: tf.constant(values) for name, values in rows.items()}
    given = tensors["input"] if list(rows) == ["input"] else tensors
    model(given)
    expected = keras.tree.flatten(scrambled(model)(given))
    with opened(save(model, folder, file)) as reader:
        description = describe(reader, logged_configs=lambda: [model.to_json().encode()])
        assert description.network, description.notes
        assert not description.network.opaque
        actual = outputs(description, reader, rows)
    flat = np.hstack([np.reshape(values, (len(values), -1)) for values in expected])
    np.testing.assert_allclose(actual, flat, rtol=2e-4, atol=2e-5, equal_nan=False)
    return description
