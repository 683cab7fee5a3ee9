"""The public function that says what changed."""

import os
from collections.abc import Sequence

from tb_featimp._api.opening import Path, open_logdir
from tb_featimp.results.comparison import DEFAULT_NOISE, ComparedFigure, Comparison, Trigger
from tb_featimp.results.measurement import Measurement, RowForm
from tb_featimp.results.report import Report
from tb_featimp.service.options import DataOptions


def compare(
    before: Path | Report | Measurement,
    after: Path | Report | Measurement | None = None,
    *,
    before_model: str | None = None,
    before_step: int | None = None,
    after_model: str | None = None,
    after_step: int | None = None,
    method: str | None = None,
    output: int | None = None,
    by: ComparedFigure = "importance",
    noise: float = DEFAULT_NOISE,
    max_change: float | None = None,
    fail_on: Trigger | Sequence[Trigger] = (),
    data: object = None,
    label: str | None = None,
    rows: RowForm | None = None,
    features: Path | None = None,
    preprocessor: Path | Sequence[Path] | None = None,
    dataset: str | None = None,
    vocabularies: Path | None = None,
) -> Comparison:
    """Says which features rose, fell, came, went and flipped, and which changes are within noise.

    Args:
        before: A logdir or a model file; or what `report` or `measure_importance` returned, or a `.json`
            file that their commands printed.
        after: The same; by default `before` again, for two of its steps or models.
        before_model: A `ModelReport.name`; by default the other side's, or else the most recently written.
        before_step: One of its steps; by default, the newest on disk.
        after_model: Likewise; by default, the most recently written model.
        after_step: Likewise.
        method: How to rank, as for `report`; by default, as a given report did.
        output: One class or output; by default, all together.
        by: "importance", or "share" for models whose outputs have different scales.
        noise: How far a retraining may move a figure, as a fraction. 0 allows for sampling error alone.
        max_change: Fails where a figure changed beyond noise, and by more than this fraction of itself.
        fail_on: Fails on any of "rose", "fell", "came", "went" and "flipped", or on the later side's
            findings of at least the severity "alarm", "advice" or "note".
        data: Rows on which both sides are measured, in any form that `measure_importance` takes.
        label: The column that the model predicts.
        rows: "raw" or "prepared": whether they still need the preprocessor. By default their values tell.
        features: A mapping file with names, rows and vocabularies.
        preprocessor: The files with the fitted scaler, encoders or column names, or "none". By default,
            those in each logdir that fit the model.
        dataset: Which dataset's preprocessing applies, where a graph has several.
        vocabularies: A folder outside the logdir from which vocabulary files may be read.

    Returns:
        Each feature's figures and outcome. A crossed threshold is listed in `failures` and raises nothing.

    Raises:
        FeatimpError: An argument is wrong, or a side holds no readable model.

    Example:
        >>> changes = tb_featimp.compare("logs", before_step=10, max_change=0.5, fail_on="alarm")
        >>> assert not changes.failures, changes.failures
    """
    from tb_featimp.diagnostics.comparison.thresholds import Thresholds
    from tb_featimp.service.comparing import Source, compare_sources

    earlier, later = (
        place if isinstance(place, Report | Measurement) else os.fspath(place)
        for place in (before, before if after is None else after)
    )
    options = None if data is None else DataOptions(data, label, form=rows)
    return compare_sources(
        Source(earlier, before_model, before_step),
        Source(later, after_model, after_step),
        lambda logdir: open_logdir(logdir, features, preprocessor, dataset, vocabularies, options),
        method=method,
        output=output,
        by=by,
        noise=noise,
        thresholds=Thresholds(max_change, [fail_on] if isinstance(fail_on, str) else fail_on),
    )
