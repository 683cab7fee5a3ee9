"""Rankings over steps, and the findings drawn from them."""

from collections.abc import Iterator

from tb_featimp.attribution.methods import VERSION
from tb_featimp.diagnostics.findings import History, Snapshot, find
from tb_featimp.errors import UsageError
from tb_featimp.results.importance import Finding, Ranking, Score
from tb_featimp.results.statistics import Block
from tb_featimp.service.indexer import files_of, reading
from tb_featimp.service.ledger import StoredFindings, block_name, digest
from tb_featimp.service.lineage import Entry
from tb_featimp.service.model import Model
from tb_featimp.service.views import FeatureSeries, ImportanceSeries
from tb_featimp.version import __version__

_NOT_SCORED = Score("", None, None, None, "not scored", "low")


def rankings(model: Model, method: str | None) -> Iterator[tuple[Entry, Ranking]]:
    """Those stored so far, oldest first."""
    name = model.method(method).name
    for entry in model.entries:
        if ranking := model.ledger.rankings.get(entry.fingerprint, name):
            yield entry, ranking


def importance_series(model: Model, method: str | None, output: int | None = None) -> ImportanceSeries:
    scored = list(rankings(model, method))
    outputs = scored[-1][1].outputs if scored else ()
    if output is not None and scored and output >= len(outputs):
        raise UsageError(
            f"This method gives {len(outputs)} separate outputs, so there is no output {output}."
        )
    by_step = [{score.feature: score for score in ranking.scores} for _, ranking in scored]
    features = tuple(
        _series(feature.name, [scores.get(feature.name, _NOT_SCORED) for scores in by_step], output)
        for feature in (model.description.features if scored else ())
    )
    newest = model.ledger.stamps.get(scored[-1][0].fingerprint) if scored else None
    return ImportanceSeries(
        (scored[-1][1].stand_in if scored else None) or model.method(method),
        tuple(entry.step for entry, _ in scored),
        features,
        tuple(ranking.trust for _, ranking in scored),
        tuple(r.notes + _unlike_evidence(model, e, newest.evidence if newest else None) for e, r in scored),
        outputs,
    )


def findings(model: Model) -> tuple[Finding, ...]:
    """Empty until every checkpoint has been read."""
    newest = model.entries[-1]
    if newest.checkpoint is None or not model.indexer.finished:
        return ()
    stamp = model.ledger.stamps.get(newest.fingerprint)
    drawn_from = digest(__version__, VERSION, stamp, [(e.step, e.fingerprint) for e in model.entries])
    stored = model.ledger.findings.get(newest.fingerprint)
    if stored is None or stored.drawn_from != drawn_from:
        snapshots = list(_snapshots(model))
        inputs = model.indexer.inputs()
        with reading(files_of(newest)) as reader:
            found = find(History(model.description, inputs, reader, model.timeline.unit, snapshots))
        stored = StoredFindings(drawn_from, found)
        model.ledger.findings.put(newest.fingerprint, stored)
    return stored.findings


def _series(name: str, scores: list[Score], output: int | None) -> FeatureSeries:
    if output is None:
        values = [score.value for score in scores]
    else:
        values = [score.per_output[output] if score.per_output else None for score in scores]
    has_errors = output is None and any(score.error is not None for score in scores)
    errors = tuple(_brief(score.error) for score in scores) if has_errors else None
    return FeatureSeries(name, tuple(map(_brief, values)), errors, scores[-1].basis, scores[-1].trust)


def _brief(value: float | None) -> float | None:
    """Halves the size of a reply that may hold a million figures."""
    return None if value is None else float(f"{value:.5g}")


def _unlike_evidence(model: Model, entry: Entry, newest_evidence: str | None) -> tuple[str, ...]:
    stamp = model.ledger.stamps.get(entry.fingerprint) if entry.checkpoint is None else None
    if stamp is None or stamp.evidence == newest_evidence:
        return ()
    return ("This checkpoint is gone, and was scored on other evidence about the inputs than the newest.",)


def _snapshots(model: Model) -> Iterator[Snapshot]:
    description = model.description
    weights = [Block(key) for key, variable in description.variables.items() if variable.role == "weight"]
    blocks = {block_name(block): block for block in (*weights, *description.own_blocks)}
    for entry, ranking in rankings(model, None):
        scanned = model.ledger.distributions.all(entry.fingerprint)
        statistics = {block: scanned[name].statistics for name, block in blocks.items() if name in scanned}
        yield Snapshot(entry.step, ranking, statistics)
