"""The Python API. Imports wait for the first call, because TensorBoard imports this package as it starts."""

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, TypeAlias

from tb_featimp.results.categories import CategoryOrder, FeatureDetail
from tb_featimp.results.measurement import DEFAULT_REPEATS, DEFAULT_TOLERANCE, Measurement, RowForm, Task
from tb_featimp.results.prediction import Predictions
from tb_featimp.results.report import Report
from tb_featimp.service.options import DataOptions, Options

if TYPE_CHECKING:
    from tb_featimp.service.workspace import Workspace

Path: TypeAlias = str | os.PathLike[str]


def report(
    logdir: Path,
    *,
    method: str | None = None,
    features: Path | None = None,
    preprocessor: Path | Sequence[Path] | None = None,
    dataset: str | None = None,
    vocabularies: Path | None = None,
) -> Report:
    """Ranks the features of every model under `logdir`, from the checkpoints alone.

    A file that cannot be read is listed in `Report.problems` and raises nothing.

    Args:
        logdir: A folder, a model file, or a URL such as `s3://bucket/run`.
        method: How to rank: "simulation" (the default), "weight_norm", "mean_abs_weight", "spread",
            "garson", "olden" or "movement".
        features: A mapping file with names, rows and vocabularies.
        preprocessor: The files with the fitted scaler, encoders or column names, or "none". By default,
            those in the logdir that fit the model.
        dataset: Which dataset's preprocessing applies, where a graph has several.
        vocabularies: A folder outside the logdir from which vocabulary files may be read.

    Returns:
        The models, most recently written first. Each has its features, most important first, with their
        history over the steps, deleted checkpoints included.

    Raises:
        FeatimpError: An argument or the mapping file is wrong.

    Example:
        >>> model = tb_featimp.report("logs").models[0]
        >>> top = {feature.name: feature.importance for feature in model.features[:3]}
    """
    from tb_featimp.service.report import build_report

    with _open(logdir, features, preprocessor, dataset, vocabularies) as workspace:
        return build_report(workspace, method)


def inspect_feature(
    logdir: Path,
    name: str,
    *,
    search: str = "",
    order: CategoryOrder = "effect",
    limit: int = 20,
    output: int = 0,
    model: str | None = None,
    step: int | None = None,
    features: Path | None = None,
    preprocessor: Path | Sequence[Path] | None = None,
    dataset: str | None = None,
    vocabularies: Path | None = None,
) -> FeatureDetail:
    """Looks inside a feature: its categories with their effects, and its embedding's shape.

    Args:
        logdir: A folder, or a URL such as `s3://bucket/run`.
        name: The feature, as `report` names it.
        search: Keeps the categories whose label holds this text.
        order: Which come first: "effect" (by size), "positive", "negative", "frequency", "norm" or "row".
        limit: How many categories to return.
        output: The class or output that the effects are on.
        model: A `ModelReport.name`; by default, the most recently written model.
        step: One of its steps; by default, the newest on disk.
        features: A mapping file with names, rows and vocabularies.
        preprocessor: The files with the fitted scaler, encoders or column names, or "none". By default,
            those in the logdir that fit the model.
        dataset: Which dataset's preprocessing applies, where a graph has several.
        vocabularies: A folder outside the logdir from which vocabulary files may be read.

    Returns:
        For each categorical part of the feature, a page of its categories and, for an embedding, its
        geometry and the first category's neighbours.

    Raises:
        FeatimpError: There is no such model, step or feature, the feature has no categories, or the step's
            files are gone.

    Example:
        >>> detail = tb_featimp.inspect_feature("logs", "carrier", order="positive", limit=3)
        >>> effects = {each.label: each.effect for each in detail.parts[0].page.categories}
    """
    from tb_featimp.service.queries.inside import feature_detail

    with _open(logdir, features, preprocessor, dataset, vocabularies) as workspace:
        return workspace.ask(model, feature_detail, name, step, output, search, order, limit)


def measure_importance(
    logdir: Path,
    data: object,
    *,
    label: str | None = None,
    rows: RowForm | None = None,
    train_data: object = None,
    task: Task | None = None,
    loss: str | None = None,
    groups: Mapping[str, Sequence[str]] | None = None,
    repeats: int = DEFAULT_REPEATS,
    sample_weight: str | None = None,
    tolerance: float = DEFAULT_TOLERANCE,
    model: str | None = None,
    step: int | None = None,
    features: Path | None = None,
    preprocessor: Path | Sequence[Path] | None = None,
    dataset: str | None = None,
    vocabularies: Path | None = None,
) -> Measurement:
    """Runs the model on held-back rows and measures what shuffling each feature does.

    Args:
        logdir: A folder, or a URL such as `s3://bucket/run`.
        data: A CSV, Excel, Parquet, Feather, `.npz` or TFRecord file, a data frame, a dict of arrays or a
            `tf.data` dataset.
        label: The column that the model predicts. Without it, only the output shift is measured.
        rows: "raw" or "prepared": whether they still need the preprocessor. By default their values tell.
        train_data: Training rows, which expose a memorised feature.
        task: "regression", "binary" or "multiclass"; by default, inferred from the model and the label.
        loss: A Keras loss by name, or "roc_auc", "average_precision", "accuracy" or "r2". By default the
            model's own, or ROC AUC for a classifier that is not calibrated.
        groups: Columns to shuffle together, by a name for each group.
        repeats: Shuffles per feature.
        sample_weight: The column that says what each row counts for.
        tolerance: The harm that counts as none, as a share of what the model gains over a constant guess.
        model: A `ModelReport.name`; by default, the most recently written model.
        step: One of its steps; by default, the newest on disk.
        features: A mapping file with names, rows and vocabularies.
        preprocessor: The files with the fitted scaler, encoders or column names, or "none". By default,
            those in the logdir that fit the model.
        dataset: Which dataset's preprocessing applies, where a graph has several.
        vocabularies: A folder outside the logdir from which vocabulary files may be read.

    Returns:
        Each feature's output shift and, with a label, its loss increase and verdict, most important first.

    Raises:
        FeatimpError: The rows do not fit the model, or the model cannot be run from its files.

    Example:
        >>> measured = tb_featimp.measure_importance("logs", "rows.csv", label="late")
        >>> useful = [feature.name for feature in measured.features if feature.verdict == "useful"]
    """
    from tb_featimp.service.queries.measurements import measure

    options = DataOptions(
        data, label, train_data, task, loss, groups or {}, repeats, sample_weight, tolerance, rows
    )
    with _open(logdir, features, preprocessor, dataset, vocabularies, options) as workspace:
        return workspace.ask(model, measure, step)


def predict(
    logdir: Path,
    data: object,
    *,
    label: str | None = None,
    rows: RowForm | None = None,
    model: str | None = None,
    step: int | None = None,
    features: Path | None = None,
    preprocessor: Path | Sequence[Path] | None = None,
    dataset: str | None = None,
    vocabularies: Path | None = None,
) -> Predictions:
    """Runs the model, with its own preprocessing, on raw rows.

    Args:
        logdir: A folder, or a URL such as `s3://bucket/run`.
        data: The rows, in any form that `measure_importance` takes.
        label: A column that is no input, to leave out where a matrix is filled in order.
        rows: "raw" or "prepared": whether they still need the preprocessor. By default their values tell.
        model: A `ModelReport.name`; by default, the most recently written model.
        step: One of its steps; by default, the newest on disk.
        features: A mapping file with names, rows and vocabularies.
        preprocessor: The files with the fitted scaler, encoders or column names, or "none". By default,
            those in the logdir that fit the model.
        dataset: Which dataset's preprocessing applies, where a graph has several.
        vocabularies: A folder outside the logdir from which vocabulary files may be read.

    Returns:
        For each row the raw output (the logit), or a tuple of them, and the link that gives probabilities.

    Raises:
        FeatimpError: The rows do not fit the model, or the model cannot be run from its files.

    Example:
        >>> predictions = tb_featimp.predict("logs", "rows.csv", label="late")
        >>> first_logit = predictions.outputs[0]
    """
    from tb_featimp.service.queries import data as queries

    with _open(
        logdir, features, preprocessor, dataset, vocabularies, DataOptions(data, label, form=rows)
    ) as workspace:
        return workspace.ask(model, queries.predict, step)


def _open(
    logdir: Path,
    features: Path | None,
    preprocessor: Path | Sequence[Path] | None,
    dataset: str | None,
    vocabularies: Path | None,
    data: DataOptions | None = None,
) -> "Workspace":
    from tb_featimp.service.catalog import Root
    from tb_featimp.service.workspace import Workspace

    paths = [None if path is None else os.fspath(path) for path in (features, vocabularies)]
    named = [preprocessor] if isinstance(preprocessor, str | os.PathLike) else preprocessor or ()
    options = Options(
        paths[0], dataset, paths[1], data=data, preprocessors=tuple(os.fspath(path) for path in named)
    )
    return Workspace([Root(os.fspath(logdir))], options)
