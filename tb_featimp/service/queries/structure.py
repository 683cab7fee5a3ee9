"""What a model is made of."""

import math
from collections import defaultdict

import numpy as np

from tb_featimp.arrays import Array, finite_or_none
from tb_featimp.errors import UsageError
from tb_featimp.importers.roles import variable_title
from tb_featimp.network.description import Description, Feature
from tb_featimp.results.statistics import Block
from tb_featimp.service.entries import files_of, reading
from tb_featimp.service.model import Model
from tb_featimp.service.views.models import FeatureView, ModelView, PartView, Point, VariableView
from tb_featimp.service.views.weights import KernelMap

_MOST_MAP_ROWS, _MOST_MAP_COLUMNS = 1024, 128  # About the pixels that the tab gives the map.


def model_view(model: Model) -> ModelView:
    description = model.description
    facts = dict(zip(description.features, model.part_facts(), strict=True))
    users: dict[Block | None, list[str]] = defaultdict(list)
    for feature in description.features:
        for table in {part.table_block for part in feature.parts} - {None}:
            users[table].append(feature.name)

    def parts(feature: Feature) -> tuple[PartView, ...]:
        return tuple(
            PartView(
                part.kind,
                part.kernel_block,
                part.table_block if part.table in description.variables else None,
                part.categories,
                known.rows_seen,
                shared_with=tuple(name for name in users[part.table_block] if name != feature.name),
            )
            for part, known in zip(feature.parts, facts[feature], strict=True)
        )

    return ModelView(
        id=model.name,
        name=model.title,
        step_unit=model.timeline.unit,
        points=tuple(Point(e.step, e.path or None, e.checkpoint is not None) for e in model.entries),
        numbered=model.numbered,
        restarts=tuple(restart.step for restart in model.timeline.restarts),
        runs=tuple(model.timeline.runs),
        source=description.source,
        notes=(*description.notes, *model.notes),
        methods=tuple(model.methods.values()),
        features=tuple(
            FeatureView(f.name, parameters(description, f), parts(f)) for f in description.features
        ),
        variables=tuple(
            VariableView(
                key,
                v.shape,
                v.dtype,
                v.role,
                v.explanation,
                v.slot.weight if v.slot else None,
                _is_numeric(v.dtype),
                variable_title(key, description.variables),
            )
            for key, v in description.variables.items()
        ),
        refusal=description.refusal,
    )


def parameters(description: Description, feature: Feature) -> int:
    return sum(map(description.size, description.blocks(feature)))


def kernel_map(model: Model, variable: str, step: int | None, axis: int = 0) -> KernelMap:
    with reading(files_of(model.entry(step))) as checkpoint:
        reader = checkpoint.along(axis)
        info = reader.tensors.get(variable)
        if info is None or not info.numeric or not info.size:
            raise UsageError(f"{model.name} has no variable {variable!r} with numbers to draw.")
        rows_per_cell = math.ceil(info.rows / _MOST_MAP_ROWS)
        cells = np.zeros((math.ceil(info.rows / rows_per_cell), min(info.width, _MOST_MAP_COLUMNS)))

        def shrink(first: int, chunk: Array) -> None:
            columns = np.arange(cells.shape[1]) * info.width // cells.shape[1]
            owners = (first + np.arange(len(chunk))) // rows_per_cell
            starts = np.flatnonzero(np.diff(owners, prepend=-1))
            low, high = (
                f.reduceat(f.reduceat(chunk.astype(float), starts), columns, 1)
                for f in (np.minimum, np.maximum)
            )
            cells[owners[starts]] = _larger(cells[owners[starts]], _larger(low, high))

        reader.stream(variable, 0, info.rows, shrink)
    rounded = tuple(tuple(finite_or_none(float(f"{cell:.4g}")) for cell in row) for row in cells.tolist())
    return KernelMap((info.rows, info.width), rounded)


def _larger(a: Array, b: Array) -> Array:
    """Returns the larger in magnitude. A NaN wins, so that it shows."""
    return np.where((np.abs(a) >= np.abs(b)) | np.isnan(a), a, b)


def _is_numeric(dtype: str) -> bool:
    return dtype.startswith(("float", "bfloat", "int", "uint", "qint", "quint", "bool"))
