"""The public functions that measure and predict on rows."""

from collections.abc import Mapping, Sequence

from tb_featimp._api.opening import Path, open_logdir
from tb_featimp.results.measurement import DEFAULT_REPEATS, DEFAULT_TOLERANCE, Measurement, RowForm, Task
from tb_featimp.results.prediction import Predictions
from tb_featimp.service.options import DataOptions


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
    with open_logdir(logdir, features, preprocessor, dataset, vocabularies, options) as workspace:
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

    with open_logdir(
        logdir, features, preprocessor, dataset, vocabularies, DataOptions(data, label, form=rows)
    ) as workspace:
        return workspace.ask(model, queries.predict, step)
