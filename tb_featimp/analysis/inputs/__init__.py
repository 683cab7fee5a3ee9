"""What a checkpoint says about the data that the model was trained on."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from tb_featimp.analysis.inputs.blocks import category_block
from tb_featimp.analysis.inputs.drawing import Drawing
from tb_featimp.analysis.inputs.sample import Sample, Scale
from tb_featimp.analysis.inputs.survey import Surveyor
from tb_featimp.analysis.inputs.usage import NO_USAGE, RowUsage
from tb_featimp.checkpoints.reader import Reader
from tb_featimp.errors import CannotRunError
from tb_featimp.model.description import Description, Part
from tb_featimp.results.statistics import Block

__all__ = ["NO_USAGE", "Inputs", "RowUsage", "category_block", "infer_inputs"]

_LISTED_ROWS_PER_TABLE = 1 << 16
_LISTED_ROWS_IN_ALL = 1 << 21


@dataclass(frozen=True, eq=False)
class Inputs:
    """Training data rarely changes, so one of these serves every checkpoint of a model."""

    usages: Mapping[Block, RowUsage]
    sample: Sample | None
    """Simulated rows; None where there is no network to run them through."""
    evidence: str
    """The kinds of evidence used. Estimates are comparable where this is equal."""

    @property
    def scales(self) -> Mapping[str, Scale]:
        """By feature, the size of a number as the first layer gets it, where there is evidence."""
        return self.sample.scales if self.sample else {}

    def usage(self, part: Part) -> RowUsage | None:
        """None for a number, and where the files hold no trace of the lookups."""
        block = category_block(part)
        return self.usages.get(block) if block else None


def infer_inputs(description: Description, newest: Reader, earlier: Sequence[Reader]) -> Inputs:
    """`earlier` holds up to two checkpoints, the first and the one before the newest, in that order."""
    surveyor = Surveyor(description, [*earlier, newest])
    parts = (part for feature in description.features for part in feature.parts)
    blocks = [block for block in dict.fromkeys(map(category_block, parts)) if block]
    limit = min(_LISTED_ROWS_PER_TABLE, _LISTED_ROWS_IN_ALL // max(len(blocks), 1))
    usages = {block: usage for block in blocks if (usage := surveyor.usage(block, limit))}
    sample = None
    if description.network:
        with np.errstate(all="ignore"), suppress(ValueError, CannotRunError):
            readers = [*earlier, newest]
            sample = Drawing(
                description.network, description.features, usages, surveyor.slots, readers
            ).draw()
    bases = [usage.basis for usage in usages.values()]
    bases += [basis for found in sample.bases.values() for basis in found] if sample else []
    return Inputs(usages, sample, "; ".join(sorted({basis.text for basis in bases})))
