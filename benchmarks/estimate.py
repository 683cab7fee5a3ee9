"""Time and memory of ranking one checkpoint, on models of the usual size and far beyond it."""

import tempfile
import tracemalloc
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from pathlib import Path

import h5py
import numpy as np

from benchmarks.harness import at_most, print_table, race
from tb_featimp.arrays import Array
from tb_featimp.attribution.categories import CategoryTable
from tb_featimp.attribution.methods import METHODS, Subject, rank
from tb_featimp.checkpoints.discovery import Finder
from tb_featimp.checkpoints.formats import open_checkpoint
from tb_featimp.checkpoints.reader import Reader
from tb_featimp.data.inference import infer_inputs
from tb_featimp.files.folder import Folder
from tb_featimp.network import ops
from tb_featimp.network.builder import NetworkBuilder
from tb_featimp.network.description import Description, Slot, Variable
from tb_featimp.network.graph import Output
from tb_featimp.network.layout import derive_features

_HIDDEN = (256, 128, 1)
_EMBEDDING_WIDTH = 16
# Numeric columns, then the rows of each table and the width of each one-hot vector.
_MODELS: dict[str, tuple[int, list[int], list[int]]] = {
    "200 features": (150, [1000] * 50, []),
    "1,000 features": (750, [1000] * 250, []),
    "20 features, one a one-hot of 100,000": (19, [], [100_000]),
    "20 features, one a table of 1,000,000 rows": (19, [1_000_000], []),
}
_LARGE_ROWS = 8_000_000


def _key(kind: str, number: int) -> str:
    return f"layers/{kind}_{number}/vars/0"


def make_model(
    folder: Path, numbers: int, tables: list[int], one_hots: list[int]
) -> tuple[Description, Reader]:
    """Random weights with Adam's second moments, in a real file."""
    widths = (numbers + len(tables) * _EMBEDDING_WIDTH + sum(one_hots), *_HIDDEN)
    shapes: dict[str, tuple[int, ...]] = {
        _key("table", i): (rows, _EMBEDDING_WIDTH) for i, rows in enumerate(tables)
    }
    for i, (inputs, units) in enumerate(pairwise(widths)):
        shapes |= {_key("kernel", i): (inputs, units), _key("bias", i): (units,)}
    builder = NetworkBuilder(shapes)
    encoders: list[ops.Op] = [ops.Embed(_key("table", i), "mean") for i in range(len(tables))]
    encoders += [ops.OneHot(depth, "any") for depth in one_hots]
    pieces = [
        builder.add(op, builder.column(ops.Input(f"id{i}", "int"), (1,))) for i, op in enumerate(encoders)
    ]
    node = builder.add(ops.Concat(), builder.matrix("x", "float", (numbers,)), *pieces)
    for i, units in enumerate(_HIDDEN):
        node = builder.add(ops.Dense(_key("kernel", i), _key("bias", i)), node)
        node = builder.add(ops.Apply("relu"), node) if units > 1 else node
    network = builder.finish([Output("output", node)])
    variables = {key: Variable(shape, "float32", "weight", "") for key, shape in shapes.items()}
    for key, shape in shapes.items():
        variables[f"optimizer/{key}"] = Variable(
            shape, "float32", "optimizer", "", Slot(key, "mean_square", "Adam")
        )
    random = np.random.default_rng(0)
    with h5py.File(folder / "model.weights.h5", "w") as file:
        for key, variable in variables.items():
            values: Array = random.random(variable.shape, np.float32)
            file[key] = values if variable.slot else (values - 0.5) / 5
    checkpoint = Finder(Folder(str(folder))).find().series[0].checkpoints[0]
    description = Description(variables, derive_features(network, shapes)[0], network, "")
    return description, open_checkpoint(checkpoint)


def peak_megabytes(work: Callable[[], object]) -> float:
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def time_model(description: Description, reader: Reader) -> list[float]:
    infer = partial(infer_inputs, description, reader, [])
    subject = Subject(description, reader, infer(), {}, {})
    default, *others = METHODS
    feature = next(feature for feature in description.features if feature.name == "id0")
    timings = race(
        {
            "inputs": infer,
            "default": partial(rank, default, subject),
            "others": lambda: [rank(name, subject) for name in others],
            "categories": partial(
                CategoryTable, description, reader, subject.inputs, feature, feature.parts[0], 0
            ),
        },
        rounds=2,
    )
    peak = peak_megabytes(lambda: rank(default, Subject(description, reader, infer(), {}, {})))
    return [*(timing.wall for timing in timings.values()), peak]


def time_large_table(description: Description, reader: Reader) -> None:
    infer = partial(infer_inputs, description, reader, [])
    slot = f"optimizer/{_key('table', 0)}"
    read = partial(reader.stream, slot, 0, _LARGE_ROWS, lambda _, chunk: chunk.max())
    timings = race({"inputs": infer, "read": read})
    ratio = timings["inputs"].wall / timings["read"].wall
    print(
        f"A cached slot of {4 * reader.tensors[slot].size / 1e6:.0f} MB: "
        f"inputs in {timings['inputs'].wall:.2f} s, "
        f"{ratio:.1f} times one pass for its maximum, in {peak_megabytes(infer):.0f} MB."
    )


def main() -> None:
    results = {}
    with tempfile.TemporaryDirectory() as folder:
        for title, sizes in _MODELS.items():
            description, reader = make_model(Path(folder), *sizes)
            with reader:
                results[title] = time_model(description, reader)
        columns = ["model", "inputs, once", "simulation", "other methods", "categories", "peak MB"]
        rows = [(title, *figures) for title, figures in results.items()]
        print_table("Seconds for one checkpoint, hidden layers of 256 and 128", columns, rows)
        print("Simulation of 200 features at 2,000 rows:", at_most(results["200 features"][1], 1, " s"))
        description, reader = make_model(Path(folder), 19, [_LARGE_ROWS], [])
        with reader:
            time_large_table(description, reader)


if __name__ == "__main__":
    main()
