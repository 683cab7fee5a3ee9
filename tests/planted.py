"""A table with a known interaction and known directions, and models trained on it."""

import numpy as np
import pandas as pd

COLUMNS = ["income", "age", "debt", "rate", "noise"]
TIERS = ["bronze", "gold", "silver"]
_MEANS, _DEVIATIONS = np.array([900, 40, 0, 0, 0]), np.array([200, 10, 1, 1, 1])


def planted_rows(count, seed=0, interaction=1.5):
    """`score` rises with income, falls with age, and holds debt × rate. `tier` is cut from it."""
    random = np.random.default_rng(seed)
    z = random.normal(size=(count, len(COLUMNS)))
    rows = pd.DataFrame((z * _DEVIATIONS + _MEANS).round(2), columns=COLUMNS)
    rows["region"] = random.choice(["north", "south", "west"], count)
    score = 2 * z[:, 0] - z[:, 1] + interaction * z[:, 2] * z[:, 3] + (rows.region == "west")
    return rows.assign(
        score=score, tier=np.array(["bronze", "silver", "gold"])[np.digitize(score, [-1, 1.5])]
    )


def train_classifier(folder, epochs=3):
    """Saves a Keras model of `tier` after each epoch. It gives logits, and its loss says so."""
    import keras
    import tensorflow as tf

    rows = planted_rows(4096)
    inputs = {name: keras.Input((1,), name=name) for name in COLUMNS}
    inputs["region"] = keras.Input((1,), dtype="string", name="region")
    encoded = [
        keras.layers.StringLookup(vocabulary=["north", "south", "west"], output_mode="one_hot")(
            inputs["region"]
        )
    ]
    for name, mean, deviation in zip(COLUMNS, _MEANS, _DEVIATIONS, strict=True):
        encoded.append(
            keras.layers.Normalization(mean=float(mean), variance=float(deviation**2))(inputs[name])
        )
    hidden = keras.layers.Dense(32, "relu")(keras.layers.Concatenate()(encoded))
    model = keras.Model(inputs, keras.layers.Dense(3, name="tier")(hidden))
    model.compile(keras.optimizers.Adam(0.02), keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    feeds = {name: tf.constant(rows[[name]].to_numpy().tolist()) for name in inputs}
    saving = keras.callbacks.ModelCheckpoint(str(folder / "epoch-{epoch}.keras"))
    model.fit(feeds, rows.tier.map(TIERS.index).to_numpy(), 128, epochs, verbose=0, callbacks=[saving])


def train_torch(folder, rows, label="score"):
    """Records and returns a PyTorch model of the numbers, trained on a label of amounts or of yes and no."""
    import torch

    import tb_featimp

    class Scaled(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.layers = torch.nn.Sequential(torch.nn.Linear(5, 48), torch.nn.SiLU(), torch.nn.Linear(48, 1))

        def forward(self, x):
            return self.layers((x - torch.tensor(_MEANS).float()) / torch.tensor(_DEVIATIONS).float())

    torch.manual_seed(0)
    model, x, y = (
        Scaled(),
        torch.tensor(rows[COLUMNS].to_numpy("float32")),
        torch.tensor(rows[[label]].to_numpy("float32")),
    )
    loss = torch.nn.MSELoss() if rows[label].nunique() > 2 else torch.nn.BCEWithLogitsLoss()
    optimizer = torch.optim.Adam(model.parameters(), 0.02)
    for batch in torch.randint(len(x), (500, 128)):
        optimizer.zero_grad()
        loss(model(x[batch]), y[batch]).backward()
        optimizer.step()
    tb_featimp.record(folder, model, x[:1000], feature_names=COLUMNS)
    return lambda frame: model(torch.tensor(frame[COLUMNS].to_numpy("float32"))).detach().numpy().ravel()
