"""All that is known of one feature: its categories, its effect curve, or both."""

from tb_featimp.errors import UsageError
from tb_featimp.results.categories import CategoryOrder, FeatureDetail
from tb_featimp.service.model import Model
from tb_featimp.service.queries.data import effect_curves
from tb_featimp.service.queries.inside import part_details


def feature_detail(
    model: Model, name: str, step: int | None, output: int, search: str, order: CategoryOrder, limit: int
) -> FeatureDetail:
    parts = part_details(model, name, step, output, search, order, limit)
    found = effect_curves(model, name, step, output, over_training=True)
    if not parts and not found.curves:
        reason = found.obstacle or "It holds several values in a row. The report has its statistics."
        raise UsageError(f"{name} has no categories and no effect curve. {reason}")
    return FeatureDetail(name, model.entry(step).path, parts, found.curves)
