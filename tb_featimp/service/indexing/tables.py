"""Figures of a model's tables that depend on which rows training looked up."""

from collections.abc import Iterable, Iterator

from tb_featimp.arrays import Array
from tb_featimp.checkpoints.reader import Reader
from tb_featimp.data.inference import Inputs
from tb_featimp.diagnostics.geometry import effective_rank
from tb_featimp.diagnostics.scan import describe_values
from tb_featimp.network.description import Description, Part
from tb_featimp.results.statistics import Block
from tb_featimp.service.indexing.topics import FeatureFacts, PartFacts, TrainedRows, block_name

_MOST_TRAINED_VALUES = 1 << 22  # Bounds the rows gathered from one table to 16 MB.


def trained_rows(description: Description, reader: Reader, inputs: Inputs) -> dict[str, TrainedRows]:
    """Returns the distribution of each table's looked-up rows alone, by the name of its block."""
    return {
        block_name(block): TrainedRows(describe_values(values), is_sample)
        for block, values, is_sample in trained_values(description, reader, inputs, description.own_blocks)
    }


def trained_values(
    description: Description, reader: Reader, inputs: Inputs, blocks: Iterable[Block]
) -> Iterator[tuple[Block, Array, bool]]:
    """Yields each table among the blocks with its looked-up rows, and whether those are only a sample."""
    waiting = set(blocks)
    for part in (part for feature in description.features for part in feature.parts):
        block, usage = part.table_block, inputs.usage(part)
        if block in waiting and block.variable in reader.tensors and usage and usage.seen:
            waiting.remove(block)
            stride = 1 + len(usage.rows) * description.shape(block)[1] // _MOST_TRAINED_VALUES
            rows = usage.rows[::stride] + (block.rows[0] if block.rows else 0)
            yield (
                block,
                reader.along(block.axis).gather(block.variable, rows),
                stride > 1 or not usage.complete,
            )


def feature_facts(description: Description, reader: Reader, inputs: Inputs) -> FeatureFacts:
    def facts(part: Part) -> PartFacts:
        usage = inputs.usage(part)
        is_table = part.kind == "embedding" and part.table in reader.tensors
        rank = effective_rank(reader, part, usage) if is_table else None
        return PartFacts(usage.seen if usage else None, rank)

    return FeatureFacts({f.name: tuple(map(facts, f.parts)) for f in description.features})
