"""One checkpoint together with a sample of rows, which is all that an explanation needs."""

from functools import cached_property

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.attribution.background import Background, background_of
from tb_featimp.attribution.measurement.losses import linked
from tb_featimp.attribution.measurement.objective import check_output, heads_of, spans
from tb_featimp.data.samples.base import Sample
from tb_featimp.errors import CannotRunError
from tb_featimp.network.ops import WeightSource
from tb_featimp.runtime import backends
from tb_featimp.runtime.budget import opaque_nodes
from tb_featimp.runtime.runner import Runner

_MOST_ROWS = 4096  # No question uses more.


class Context:
    """Threads may share it."""

    def __init__(self, sample: Sample, weights: WeightSource) -> None:
        self.sample, self.runner = sample, Runner(sample.network, weights)
        backends.check(sample.network, opaque_nodes(self.runner, sample.rows))
        outputs = self.runner.outputs(sample.rows.take(slice(_MOST_ROWS)))
        self.kept = np.flatnonzero(np.isfinite(outputs).all(axis=1))
        """Which rows of the sample `rows` are: some of those whose outputs are finite, in random order."""
        if not len(self.kept):
            raise CannotRunError(
                "The model's output is NaN or infinite for every row. Try an earlier checkpoint."
            )
        self.rows, self.outputs = sample.rows.take(self.kept), outputs[self.kept]
        self._heads = heads_of(self.runner, self.rows)
        heads = list(zip(sample.network.outputs, self._heads, strict=True))
        self.output_names = tuple(name for output, head in heads for name in output.names(head.width))
        self._links = [output.probability_link(head.width) for output, head in heads]

    def check_output(self, output: int) -> None:
        check_output(output, self._heads)

    def explained(self, outputs: Array, wanted: int | None) -> Array:
        """Returns which output to explain in each row: the one wanted, or else the likeliest class."""
        if wanted is not None:
            self.check_output(wanted)
        if wanted is not None or self._links[0] == "sigmoid":
            return np.full(len(outputs), wanted or 0)
        return np.asarray(outputs[:, : self._heads[0].width].argmax(axis=1))

    def probabilities(self, outputs: Array) -> Array | None:
        """Returns them in the place of the outputs, with NaN for any that is no classifier's."""
        if not any(self._links):
            return None
        pairs = zip(self._links, spans(self._heads), strict=True)
        with np.errstate(all="ignore"):
            return np.hstack(
                [linked(outputs[:, at], link) if link else outputs[:, at] * np.nan for link, at in pairs]
            )

    @cached_property
    def background(self) -> Background:
        features = list(self.sample.players.values())
        return background_of(self.runner, self.rows, self.outputs, features, self.sample.count)
