"""The public functions that need the checkpoints alone."""

from collections.abc import Sequence

from tb_featimp._api.opening import Path, open_logdir, rows_of
from tb_featimp.results.categories import CategoryOrder, FeatureDetail
from tb_featimp.results.measurement import RowForm
from tb_featimp.results.report import Report


def report(
    logdir: Path,
    *,
    method: str | None = None,
    data: object = None,
    label: str | None = None,
    rows: RowForm | None = None,
    features: Path | None = None,
    preprocessor: Path | Sequence[Path] | None = None,
    dataset: str | None = None,
    vocabularies: Path | None = None,
) -> Report:
    """Ranks the features of every model under `logdir` from the checkpoints, and measures them on any rows.

    A file that cannot be read is listed in `Report.problems` and raises nothing.

    Args:
        logdir: A folder, a model file, or a URL such as `s3://bucket/run`.
        method: How to rank: "simulation" (the default), "weight_norm", "mean_abs_weight", "spread",
            "garson", "olden" or "movement".
        data: Rows as for `measure_importance`, whose result is then `ModelReport.measurement`.
        label: The column that the model predicts.
        rows: "raw" or "prepared": whether they still need the preprocessor. By default their values tell.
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

    with open_logdir(
        logdir, features, preprocessor, dataset, vocabularies, rows_of(data, label, rows)
    ) as workspace:
        return build_report(workspace, method)


def inspect_feature(
    logdir: Path,
    name: str,
    *,
    search: str = "",
    order: CategoryOrder = "effect",
    limit: int = 20,
    output: int = 0,
    data: object = None,
    label: str | None = None,
    rows: RowForm | None = None,
    model: str | None = None,
    step: int | None = None,
    features: Path | None = None,
    preprocessor: Path | Sequence[Path] | None = None,
    dataset: str | None = None,
    vocabularies: Path | None = None,
) -> FeatureDetail:
    """Looks inside a feature: a number's effect curve, or its categories and its embedding's shape.

    Args:
        logdir: A folder, or a URL such as `s3://bucket/run`.
        name: The feature, as `report` names it.
        search: Keeps the categories whose label holds this text or pattern, or that `row N` names.
        order: Which come first: "effect" (by size), "positive", "negative", "frequency", "norm" or "row".
        limit: How many categories to return.
        output: The class or output that the effects are on.
        data: Rows to take a number's curve on, as for `measure_importance`. By default, simulated ones.
        label: A column that is no input.
        rows: "raw" or "prepared": whether they still need the preprocessor. By default their values tell.
        model: A `ModelReport.name`; by default, the most recently written model.
        step: One of its steps; by default, the newest on disk.
        features: A mapping file with names, rows and vocabularies.
        preprocessor: The files with the fitted scaler, encoders or column names, or "none". By default,
            those in the logdir that fit the model.
        dataset: Which dataset's preprocessing applies, where a graph has several.
        vocabularies: A folder outside the logdir from which vocabulary files may be read.

    Returns:
        For each categorical part of the feature, a page of its categories and, for an embedding, its
        geometry and the first category's neighbours. For a number, its curves over training.

    Raises:
        FeatimpError: There is no such model, step or feature, the feature has neither categories nor a
            curve, or the step's files are gone.

    Example:
        >>> detail = tb_featimp.inspect_feature("logs", "carrier", order="positive", limit=3)
        >>> effects = {each.label: each.effect for each in detail.parts[0].page.categories}
    """
    from tb_featimp.service.queries.feature import feature_detail

    with open_logdir(
        logdir, features, preprocessor, dataset, vocabularies, rows_of(data, label, rows)
    ) as workspace:
        return workspace.ask(model, feature_detail, name, step, output, search, order, limit)
