"""The kinds of result that are stored for a checkpoint."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass

import msgspec

from tb_featimp.diagnostics.scan import RowSample
from tb_featimp.network.description import Description
from tb_featimp.results.importance import Finding, Ranking
from tb_featimp.results.measurement import Measurement
from tb_featimp.results.statistics import Block, Change, Distribution
from tb_featimp.store.database import Database
from tb_featimp.store.results import Shelf


@dataclass(frozen=True)
class Detail:
    """What depends on other checkpoints, for one block."""

    since_previous: Change | None
    since_first: Change | None
    trained: Distribution | None = None
    trained_is_sample: bool = False


@dataclass(frozen=True)
class PartFacts:
    rows_seen: int | None
    effective_rank: float | None


@dataclass(frozen=True)
class Stamp:
    """Written with a checkpoint's rankings, to tell later whether they still hold."""

    version: int
    evidence: str
    """The kind of evidence about the inputs."""
    evidence_from: str
    compared_with: str
    parts: dict[str, tuple[PartFacts, ...]]
    """By feature."""


@dataclass(frozen=True)
class StoredFindings:
    drawn_from: str
    findings: tuple[Finding, ...]


class Ledger:
    """Scans hold for any layout; the other results are kept apart for each layout."""

    def __init__(self, database: Database, recipe: str = "") -> None:
        self.database = database
        self.distributions = Shelf(database, "distribution", Distribution)
        self.samples = Shelf(database, "sample", RowSample)
        self.details = Shelf(database, "detail", Detail, recipe)
        self.rankings = Shelf(database, "ranking", Ranking, recipe)
        self.stamps = Shelf(database, "stamp", Stamp, recipe)
        self.findings = Shelf(database, "findings", StoredFindings, recipe)
        self.measurements = Shelf(database, "measurement", Measurement, recipe)

    def store_scan(self, fingerprint: str, scanned: Mapping[Block, Distribution]) -> dict[str, Distribution]:
        named = {block_name(block): distribution for block, distribution in scanned.items()}
        self.database.write(self.distributions.insertion(fingerprint, named))
        return named


def block_name(block: Block) -> str:
    rows = "" if block.rows is None else f"{block.rows[0]}:{block.rows[1]}"
    return f"{rows}{f'/{block.axis}' if block.axis else ''}@{block.variable}"


def digest(*values: object) -> str:
    return hashlib.blake2b(msgspec.msgpack.encode(values), digest_size=12).hexdigest()


def layout_digest(description: Description) -> str:
    """Of what the user can see of a layout, so that it stays the same from release to release."""
    return digest(
        *((f.name, [(p.kind, p.kernel, p.rows, p.table) for p in f.parts]) for f in description.features)
    )
