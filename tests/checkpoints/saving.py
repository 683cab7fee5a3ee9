"""Writes checkpoints with the real TensorFlow and Keras."""

import os

import numpy as np
import tensorflow as tf

from tests.checkpoints.reading import as_path


def save_bundle(prefix, tensors):
    names = list(tensors)
    tf.raw_ops.SaveV2(
        prefix=as_path(prefix),
        tensor_names=names,
        shape_and_slices=[""] * len(names),
        tensors=[*tensors.values()],
    )


def save_slices(prefix, shards, version):
    """Each shard is a list of (name, slice specification, values)."""
    parts = []
    for number, shard in enumerate(shards):
        names, specifications, values = map(list, zip(*shard, strict=True))
        if version == 1:
            suffix = f"-{number:05}-of-{len(shards):05}" if len(shards) > 1 else ""
            tf.raw_ops.SaveSlices(
                filename=as_path(prefix) + suffix,
                tensor_names=names,
                shapes_and_slices=specifications,
                data=values,
            )
        else:
            parts.append(f"{as_path(prefix)}_temp/part-{number:05}")
            tf.raw_ops.SaveV2(
                prefix=parts[-1], tensor_names=names, shape_and_slices=specifications, tensors=values
            )
    if parts:
        tf.raw_ops.MergeV2Checkpoints(checkpoint_prefixes=parts, destination_prefix=os.fspath(prefix))


def save_v1(path, tensors):
    save_slices(path, [[(name, "", values) for name, values in tensors.items()]], version=1)


def weights(seed=0, shape=(4, 3), **more):
    return {"dense/kernel": np.random.default_rng(seed).normal(size=shape).astype("float32"), **more}


def small_model(seed=0, units=3):
    import keras

    start = keras.initializers.RandomNormal(seed=seed)
    layers = [keras.layers.Dense(n, kernel_initializer=start, name=f"to_{n}") for n in (units, 1)]
    return keras.Sequential([keras.Input((4,), name="x"), *layers], name="small")
