"""A damaged config gives a description with a note, or one that fits the checkpoint; never a traceback."""

import copy
import json
import random
import shutil
from collections import Counter

import pytest

from tb_featimp.checkpoints.reader import Reader
from tb_featimp.importers.describe import describe
from tb_featimp.importers.keras.layers import RULES
from tb_featimp.limits import MAX_NESTING
from tests.fuzzing import mutations, runs
from tests.importers.keras.helpers import KERAS2, opened

ODD_VALUES = [None, True, 0, -1, 1, 2, 10**6, 10**12, 0.5, float("nan"), "", "x", [], {}, [[]], [None, 10**9]]


class Altered:
    """A checkpoint with other records than its own."""

    def __init__(self, reader: Reader, **records):
        self._reader, self._records = reader, records

    def __getattr__(self, name):
        return getattr(self._reader, name)

    def record(self, name):
        return self._records[name] if name in self._records else self._reader.record(name)


def places(value):
    items = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, item in items:
        if not str(key).endswith(("initializer", "regularizer", "constraint")):
            yield value, key
            yield from places(item)


def altered_configs(text, default_runs):
    rng = random.Random(0)
    for _ in range(runs(default_runs)):
        config = json.loads(text)
        every = list(places(config))
        (parent, key), (donor, other) = rng.choice(every), rng.choice(every)
        action = rng.random()
        if action < 0.2:
            del parent[key]
        else:
            parent[key] = copy.deepcopy(rng.choice(ODD_VALUES) if action < 0.75 else donor[other])
        yield json.dumps(config).encode()


def outcome(reader, **records):
    description = describe(Altered(reader, **records))
    assert description.variables.keys() == reader.tensors.keys()
    assert all(variable.explanation for variable in description.variables.values())
    for part in (part for feature in description.features for part in feature.parts if part.rows):
        assert 0 <= part.rows[0] < part.rows[1] <= reader.tensors[part.kernel].rows
    assert description.network or description.notes
    assert not any("failed unexpectedly" in note for note in description.notes), description.notes
    return "traced" if description.network else "refused"


@pytest.fixture(
    params=["functional/model.keras", "lookups/model.keras", "feature_columns/model.h5", "Keras 3"]
)
def reader(request, tmp_path):
    if request.param == "Keras 3":
        file = request.getfixturevalue("keras_logdir") / "epoch-03.keras"
    else:
        file = KERAS2 / request.param
    (tmp_path / file.name).write_bytes(file.read_bytes())
    with opened(tmp_path) as reader:
        yield reader


def test_fuzzed_configs(reader):
    text = reader.record("keras_config")
    damaged = [*altered_configs(text, 60), *(data for _, data in mutations(text, 20))]
    outcomes = Counter(outcome(reader, keras_config=config) for config in damaged)
    print(outcomes)
    assert outcomes["traced"]
    assert outcomes["refused"]


@pytest.mark.parametrize("record", ["keras_metadata", "object_graph"])
def test_fuzzed_saved_model_records(record):
    with opened(KERAS2 / "wide_deep/saved") as reader:
        damaged = (data for _, data in mutations(reader.record(record), 60))
        outcomes = Counter(outcome(reader, meta_graph=None, **{record: data}) for data in damaged)
    print(outcomes)
    assert outcomes["refused"]


def test_a_bug_in_a_rule_is_reported_as_ours_and_the_variables_still_show(monkeypatch, tmp_path):
    monkeypatch.setitem(RULES, "Dense", lambda call: call.no_such_attribute)
    shutil.copy(KERAS2 / "functional/model.keras", tmp_path)
    with opened(tmp_path) as reader:
        description = describe(reader)
        assert description.variables.keys() == reader.tensors.keys()
    assert description.network is None
    assert "tb-featimp failed unexpectedly (AttributeError" in description.notes[0]
    assert description.cannot_run == description.notes[0]


def sequential(*layers):
    return {"class_name": "Sequential", "config": {"name": "model", "layers": list(layers)}}


def input_layer(*shape):
    return {"class_name": "InputLayer", "config": {"name": "x", "batch_shape": [None, *shape]}}


def nested(depth):
    return sequential(input_layer(1), nested(depth - 1)) if depth else sequential()


def doubling(depth):
    """Each level calls the one within it twice."""
    inner = doubling(depth - 1) if depth else {"class_name": "Dropout", "config": {}}
    twice = inner | {"name": "inner", "inbound_nodes": [[["x", 0, 0]], [["inner", 0, 0]]]}
    first = {"class_name": "InputLayer", "name": "x", "config": {"batch_input_shape": [None, 1]}}
    config = {"layers": [first, twice], "input_layers": [["x", 0, 0]], "output_layers": [["inner", 1, 0]]}
    return {"class_name": "Functional", "config": config}


def test_calls_that_double_at_each_level_end_at_the_limit(monkeypatch):
    monkeypatch.setattr("tb_featimp.importers.keras.calls.MAX_NETWORK_NODES", 500)
    with opened(KERAS2 / "wide_deep/saved") as reader:
        description = describe(
            Altered(reader, keras_config=json.dumps(doubling(40)).encode(), meta_graph=None)
        )
    assert "more than 500 times" in description.notes[0]


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ("[" * 100_000, "nested more than"),
        (json.dumps(nested(MAX_NESTING + 1)), "nested more than"),
        (json.dumps(sequential(input_layer(10**6, 10**6), {"class_name": "Flatten", "config": {}})), "limit"),
    ],
    ids=["brackets", "models", "width"],
)
def test_a_config_past_a_limit_is_refused_by_name(config, cause):
    with opened(KERAS2 / "wide_deep/saved") as reader:
        description = describe(Altered(reader, keras_config=config.encode(), meta_graph=None))
    assert cause in description.notes[0]
