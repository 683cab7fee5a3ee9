"""The public functions that explain a model, on rows of data or else on simulated ones."""

from collections.abc import Sequence

from tb_featimp._api.opening import Path, check_count, open_logdir, rows_of
from tb_featimp.results.effects import Interactions
from tb_featimp.results.explanation import Explanation
from tb_featimp.results.measurement import RowForm


def explain(
    logdir: Path,
    data: object = None,
    *,
    label: str | None = None,
    rows: RowForm | None = None,
    limit: int | None = None,
    output: int | None = None,
    model: str | None = None,
    step: int | None = None,
    features: Path | None = None,
    preprocessor: Path | Sequence[Path] | None = None,
    dataset: str | None = None,
    vocabularies: Path | None = None,
) -> Explanation:
    """Splits each row's raw output among its features, as Shapley values.

    Args:
        logdir: A folder, or a URL such as `s3://bucket/run`.
        data: The rows, in any form that `measure_importance` takes. They are also what a row is compared
            with, so give many and use `limit`. By default, rows simulated from the checkpoint.
        label: A column that is no input. Its words name the classes.
        rows: "raw" or "prepared": whether they still need the preprocessor. By default their values tell.
        limit: Explains only so many rows, from the first.
        output: The class or output to explain; by default, each row's likeliest class.
        model: A `ModelReport.name`; by default, the most recently written model.
        step: One of its steps; by default, the newest on disk.
        features: As for `report`.
        preprocessor: As for `report`.
        dataset: As for `report`.
        vocabularies: As for `report`.

    Returns:
        For each row the contributions with their errors, and the top reasons in words.

    Raises:
        FeatimpError: The rows do not fit the model, or the model cannot be run from its files.

    Example:
        >>> explained = tb_featimp.explain("logs", "rows.csv", label="late", limit=100)
        >>> reasons = explained.rows[0].reasons
        >>> contributions = explained.to_frame()
    """
    from tb_featimp.service.queries.data import explanation

    check_count("limit", limit)
    with open_logdir(
        logdir, features, preprocessor, dataset, vocabularies, rows_of(data, label, rows)
    ) as workspace:
        return workspace.ask(model, explanation, step, limit, output)


def interactions(
    logdir: Path,
    data: object = None,
    *,
    label: str | None = None,
    rows: RowForm | None = None,
    limit: int = 20,
    model: str | None = None,
    step: int | None = None,
    features: Path | None = None,
    preprocessor: Path | Sequence[Path] | None = None,
    dataset: str | None = None,
    vocabularies: Path | None = None,
) -> Interactions:
    """Finds the pairs of features whose effects on the output do not simply add.

    Args:
        logdir: A folder, or a URL such as `s3://bucket/run`.
        data: The rows, in any form that `measure_importance` takes. By default, simulated ones.
        label: A column that is no input, to leave out where a matrix is filled in order.
        rows: "raw" or "prepared": whether they still need the preprocessor. By default their values tell.
        limit: How many pairs to return.
        model: A `ModelReport.name`; by default, the most recently written model.
        step: One of its steps; by default, the newest on disk.
        features: As for `report`.
        preprocessor: As for `report`.
        dataset: As for `report`.
        vocabularies: As for `report`.

    Returns:
        The strongest pairs, and the share of the output that is merely additive.

    Raises:
        FeatimpError: The rows do not fit the model, or the model cannot be run from its files.

    Example:
        >>> found = tb_featimp.interactions("logs", "rows.csv", label="late")
        >>> notable = [pair.features for pair in found.pairs if pair.is_notable]
    """
    from tb_featimp.service.queries import data as queries

    check_count("limit", limit)
    with open_logdir(
        logdir, features, preprocessor, dataset, vocabularies, rows_of(data, label, rows)
    ) as workspace:
        return workspace.ask(model, queries.interactions, step, limit)
