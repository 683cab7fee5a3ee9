"""One checkpoint together with a sample of rows, which is all that an explanation needs."""

from functools import cached_property

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.attribution.measurement.losses import linked
from tb_featimp.attribution.measurement.objective import check_output, heads_of, spans
from tb_featimp.data.samples.base import Sample
from tb_featimp.errors import CannotRunError
from tb_featimp.network.ops import WeightSource
from tb_featimp.runtime import backends
from tb_featimp.runtime.budget import opaque_nodes, rows_for_question
from tb_featimp.runtime.rows import Rows
from tb_featimp.runtime.runner import Runner

_MOST_ROWS = 4096  # No question uses more.
# A mean over the most has a standard error of a tenth of one row's spread, before they are spread evenly.
_FEWEST_BACKGROUND, _MOST_BACKGROUND = 16, 128
_SECONDS_PER_ROW = 0.1  # What a form may take to answer.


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
    def background(self) -> Rows:
        """Returns the rows that others are compared with, spread evenly over the range of the output."""
        runs = 2 * len(self.sample.players)
        most = rows_for_question(
            self.runner, self.rows, runs, _FEWEST_BACKGROUND, _MOST_BACKGROUND, _SECONDS_PER_ROW
        )
        count = min(most, len(self.rows))
        ranks = (2 * np.arange(count) + 1) * len(self.rows) // (2 * count)
        return self.rows.take(np.argsort(self.outputs[:, 0], kind="stable")[ranks])
