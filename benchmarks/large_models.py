"""Writes checkpoints of a model with one huge embedding, without ever holding the table in memory.

TensorFlow, Keras and PyTorch build the model and lay out its files; the values are synthetic.
"""

import json
import math
import os
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

import numpy as np

from tb_featimp.arrays import Array

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

Optimizer = Literal["adam", "adagrad"]

WIDTH = 64
_STEP = 1000
_STAND_IN_ROWS = 12_345
_PIECE_ROWS = 1 << 20


def rows_for(table_bytes: float) -> int:
    return int(table_bytes) // (4 * WIDTH)


def write_bundle(folder: Path, rows: int, optimizer: Optimizer) -> None:
    """A graph, and a bundle in which the table and its slots are partitioned."""
    import tensorflow as tf

    v1 = tf.compat.v1
    prefix = f"{folder}/model.ckpt-{_STEP}"
    with tf.Graph().as_default():
        table = v1.get_variable("table", (rows, WIDTH))
        item, price = v1.placeholder(tf.int64, [None], "item"), v1.placeholder(tf.float32, [None, 1], "price")
        joined = tf.concat([tf.nn.embedding_lookup(table, item), price], 1)
        hidden = tf.nn.relu(joined @ v1.get_variable("kernel", (WIDTH + 1, 32)) + v1.get_variable("bias", 32))
        output = hidden @ v1.get_variable("head", (32, 1))
        loss = tf.reduce_mean(tf.square(output - v1.placeholder(tf.float32, [None, 1], "label")))
        trainer = v1.train.AdamOptimizer() if optimizer == "adam" else v1.train.AdagradOptimizer(0.01)
        trainer.minimize(loss, v1.train.get_or_create_global_step())
        v1.train.Saver().export_meta_graph(f"{prefix}.meta")
        shapes = {variable.op.name: tuple(variable.shape) for variable in v1.global_variables()}

    shards: list[str] = []

    def save(name: str, piece: str, values: Array) -> None:
        shards.append(f"{folder}/shards/{len(shards)}")
        tf.raw_ops.SaveV2(prefix=shards[-1], tensor_names=[name], shape_and_slices=[piece], tensors=[values])

    for name, shape in shapes.items():
        if shape == (rows, WIDTH):
            for index, values in enumerate(_pieces(rows, is_slot=name != "table")):
                save(name, f"{rows} {WIDTH} {index * _PIECE_ROWS},{len(values)}:-", values)
        elif name == "global_step":
            save(name, "", np.array(_STEP, np.int64))
        else:
            values = next(_pieces(1024, is_slot=False)).ravel()[: math.prod(shape)].reshape(shape)
            save(name, "", np.abs(values) if "/" in name else values)
    tf.raw_ops.MergeV2Checkpoints(checkpoint_prefixes=shards, destination_prefix=prefix)


def write_keras(folder: Path, rows: int, optimizer: Optimizer) -> None:
    """Saves the model with a small table, then copies the archive with that table and its slots enlarged."""
    import keras

    item, price = keras.Input((), dtype="int64", name="item"), keras.Input((1,), name="price")
    joined = keras.layers.Concatenate()([keras.layers.Embedding(_STAND_IN_ROWS, WIDTH)(item), price])
    model = keras.Model([item, price], keras.layers.Dense(1)(keras.layers.Dense(32, "relu")(joined)))
    model.compile(optimizer, "mse")
    prices = np.random.default_rng(0).normal(size=(_STEP, 1))
    model.fit([np.arange(_STEP), prices], prices, batch_size=10, verbose=0)
    small = folder / "small.keras"
    model.save(small)
    with zipfile.ZipFile(small) as source, zipfile.ZipFile(folder / "model.keras", "w") as target:
        config = json.dumps(json.loads(source.read("config.json")))
        target.writestr(
            "config.json", config.replace(f'"input_dim": {_STAND_IN_ROWS}', f'"input_dim": {rows}')
        )
        target.writestr("metadata.json", source.read("metadata.json"))
        weights = Path(source.extract("model.weights.h5", folder))
        with target.open("model.weights.h5", "w", force_zip64=True) as member:
            for piece in _enlarged(weights, rows):
                member.write(piece)
    small.unlink()
    weights.unlink()


def write_torch(folder: Path, rows: int, optimizer: Optimizer) -> None:
    """Saves the model and its optimizer, whose large tensors are mapped from two scratch files."""
    import torch

    state, trainer = _torch_model(optimizer)
    saved = {"model": state, "optimizer": trainer.state_dict()}
    state["item_embedding.weight"] = _mapped(folder / "table", rows, is_slot=False)
    slots = saved["optimizer"]["state"][0]
    for word in slots.keys() - {"step"}:
        slots[word] = _mapped(folder / "slot", rows, is_slot=True)
    torch.save(saved, folder / "model.pt")
    for scratch in ("table", "slot"):
        (folder / scratch).unlink()


def write_safetensors(folder: Path, rows: int, optimizer: Optimizer) -> None:
    """Saves the weights alone, as this format holds no optimizer."""
    from safetensors.torch import save_file

    state, _ = _torch_model(optimizer)
    save_file(
        {**state, "item_embedding.weight": _mapped(folder / "table", rows, False)},
        folder / "model.safetensors",
    )
    (folder / "table").unlink()


def write_onnx(folder: Path, rows: int, optimizer: Optimizer) -> None:
    """Saves the weights alone, with the table as external data."""
    from onnx import TensorProto, helper, numpy_helper

    with (folder / "model.onnx.data").open("wb") as file:
        file.writelines(values.tobytes() for values in _pieces(rows, False))
    table = TensorProto(
        name="table", data_type=TensorProto.FLOAT, dims=(rows, WIDTH), data_location=TensorProto.EXTERNAL
    )
    table.external_data.add(key="location", value="model.onnx.data")
    kernel = numpy_helper.from_array(
        np.random.default_rng(0).standard_normal((WIDTH + 1, 1), np.float32), "kernel"
    )
    nodes = [
        helper.make_node("Gather", ["table", "item"], ["vectors"]),
        helper.make_node("Concat", ["vectors", "price"], ["joined"], axis=1),
        helper.make_node("MatMul", ["joined", "kernel"], ["output"]),
    ]
    item = helper.make_tensor_value_info("item", TensorProto.INT64, [None])
    price, output = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT, [None, 1]) for name in ("price", "output")
    )
    graph = helper.make_graph(nodes, "model", [item, price], [output], [table, kernel])
    (folder / "model.onnx").write_bytes(helper.make_model(graph).SerializeToString())


def _torch_model(optimizer: Optimizer) -> tuple[Any, Any]:
    import torch
    from torch import nn

    layers = nn.Sequential(nn.Linear(WIDTH + 1, 32), nn.ReLU(), nn.Linear(32, 1))
    model = nn.ModuleDict({"item_embedding": nn.Embedding(_STEP, WIDTH), "layers": layers})
    trainer = (torch.optim.Adam if optimizer == "adam" else torch.optim.Adagrad)(model.parameters())
    layers(torch.cat([model.item_embedding.weight, torch.randn(_STEP, 1)], 1)).square().mean().backward()
    trainer.step()
    return model.state_dict(), trainer


def _mapped(path: Path, rows: int, is_slot: bool) -> Any:
    import torch

    if not path.exists():
        with path.open("wb") as file:
            file.writelines(values.tobytes() for values in _pieces(rows, is_slot))
    return torch.from_file(str(path), shared=True, size=rows * WIDTH).view(rows, WIDTH)


def _enlarged(path: Path, rows: int) -> Iterator[bytes]:
    """The file's bytes. HDF5 only reserves the large datasets, as holes that are filled on the way out."""
    import h5py

    holes = []
    with h5py.File(path, "r+") as file:
        names: list[str] = []
        file.visit(names.append)
        for name in names:
            if getattr(file[name], "shape", None) == (_STAND_IN_ROWS, WIDTH):
                del file[name]
                dataset = file.create_dataset(name, (rows, WIDTH), "f4")
                dataset[-1] = 0
                holes.append((dataset.id.get_offset(), name.startswith("optimizer")))
    with path.open("rb") as skeleton:
        for offset, is_slot in sorted(holes):
            yield skeleton.read(offset - skeleton.tell())
            yield from (values.tobytes() for values in _pieces(rows, is_slot))
            skeleton.seek(offset + 4 * rows * WIDTH)
        yield skeleton.read()


def _pieces(rows: int, is_slot: bool) -> Iterator[Array]:
    """Normal weights, or a slot that is zero for the two rows in three that were never looked up."""
    random = np.random.default_rng(0)
    values = random.standard_normal((min(rows, _PIECE_ROWS), WIDTH), np.float32) * np.float32(0.05)
    if is_slot:
        values *= values * (random.random((len(values), 1)) < 1 / 3)
    return (values[: rows - start] for start in range(0, rows, _PIECE_ROWS))
