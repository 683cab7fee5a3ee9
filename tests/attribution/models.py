"""Networks with weights set by hand, so that the right answers are known."""

from dataclasses import dataclass

import numpy as np

from tb_featimp.attribution.context import Context
from tb_featimp.attribution.measurement.experiment import Experiment
from tb_featimp.attribution.predict import predict_rows
from tb_featimp.data.inference import infer_inputs
from tb_featimp.data.samples.real import RealSample
from tb_featimp.data.samples.simulated import SimulatedSample
from tb_featimp.data.tables import read_table
from tb_featimp.network import ops
from tb_featimp.network.builder import NetworkBuilder
from tb_featimp.network.description import Description, Variable
from tb_featimp.network.graph import Output
from tb_featimp.network.layout import derive_features
from tb_featimp.runtime.weights import CheckpointWeights
from tests.memory import MemoryReader


@dataclass
class Model:
    description: Description
    reader: MemoryReader

    @property
    def weights(self):
        return CheckpointWeights(self.reader, self.description.network.constants)

    def measure(self, data, train=None, **options):
        train = None if train is None else read_table(train)
        return Experiment(self.description, read_table(data), train=train, **options).measure(
            self.reader, "c", 1
        )

    def predict(self, data, label=None):
        return predict_rows(self.description, self.reader, read_table(data), label, "c")

    def context(self, data=None, label=None):
        """With no data, the rows are simulated."""
        if data is None:
            sample = SimulatedSample(self.description, infer_inputs(self.description, self.reader, []))
        else:
            sample = RealSample(self.description, read_table(data), label)
        return Context(sample, self.weights)


def build(wire, **arrays):
    """`wire` gets a builder and returns the outputs, or the one output's node."""
    reader = MemoryReader({key: np.asarray(value, "float32") for key, value in arrays.items()})
    net = NetworkBuilder(reader.shapes)
    outputs = wire(net)
    network = net.finish(outputs if isinstance(outputs, list) else [Output("out", outputs)])
    variables = {key: Variable(shape, "float32", "weight", "") for key, shape in reader.shapes.items()}
    return Model(Description(variables, derive_features(network, reader.shapes)[0], network, ""), reader)


def numbers(net, names):
    return net.add(ops.Concat(), *(net.column(ops.Input(name, "float"), (1,)) for name in names))


def linear(link=None, loss=None, **coefficients):
    """Each coefficient is a number, or a list with one for each output value."""
    kernel = np.array(list(coefficients.values())).reshape(len(coefficients), -1)
    return build(
        lambda net: [Output("out", net.add(ops.Dense("kernel"), numbers(net, coefficients)), link, loss)],
        kernel=kernel,
    )


def shop():
    """price / 100 + the city's effect + the mean effect of the tags + the shelf's number / 10."""

    def wire(net):
        price = net.column(ops.Input("price", "float"), (1,))
        city, tags = (
            net.column(ops.Input(n, "string"), shape) for n, shape in (("city", (1,)), ("tags", (None,)))
        )
        shelf = net.column(ops.Input("shelf", "int"), (1,))
        cities = net.add(ops.Lookup({"NA": 1, "007": 2, "Zürich": 3}, unknown=range(1)), city)
        words = net.add(ops.Lookup({"new": 1, "sale": 2}, unknown=range(1)), tags)
        pooled = [
            net.add(ops.Embed(t, "mean"), ids)
            for t, ids in (("city", cities), ("tags", words), ("shelf", shelf))
        ]
        return net.add(ops.Dense("kernel"), net.add(ops.Concat(), price, *pooled))

    tables = {"city": [[0], [1], [2], [3]], "tags": [[0], [10], [20]], "shelf": np.arange(5)[:, None] / 10}
    return build(wire, kernel=[[0.01], [1], [1], [1]], **tables)


SHOP_ROWS = {
    "price": [1250.5, 3.25, 200.0],
    "city": ["NA", "007", "Zürich"],
    "tags": [["new", "sale"], [], ["sale"]],
    "shelf": [1, 0, 4],
}
SHOP_OUTPUTS = [28.605, 2.0325, 25.4]


def normal_columns(names, count=2000, seed=0):
    rng = np.random.default_rng(seed)
    return {name: rng.normal(size=count) for name in names}


def by_name(measurement):
    return {feature.name: feature for feature in (*measurement.features, *measurement.groups)}
