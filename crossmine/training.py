"""From a task to a checked model: the steps of `train`, in order."""

from __future__ import annotations

from datetime import UTC, datetime

import numpy as np

from crossmine.database.session import Session
from crossmine.learning import audit
from crossmine.learning.assemble import assemble
from crossmine.learning.fit import Fit
from crossmine.learning.targets import Sampler, Targets
from crossmine.learning.workspace import Workspace, prepare, progress
from crossmine.mining import inlined
from crossmine.rules.english import English
from crossmine.rules.model import Model, decide
from crossmine.rules.version import Counts, History, Notes, Version
from crossmine.schema.snapshot import snapshot
from crossmine.schema.sources import KEY, Sources, resolve
from crossmine.serving import agreement
from crossmine.serving.guards import check_rights, check_same_kind, check_servable
from crossmine.serving.indexes import Indexes
from crossmine.serving.publish import store
from crossmine.serving.registry import Registry
from crossmine.task import Task

DISTANT = "too many joins away, unless a condition leads there; a view can bring it nearer"


def train(session: Session, task: Task, publish: bool) -> Version:
    task = inlined(session, task)
    sources = resolve(session, task)
    check_servable(task, sources)
    if publish:
        check_rights(task, (sources.entries[table] for table in sources.reached))
    registry = Registry(session, create=True)
    positive = None
    for listing in registry.models(task.name):
        check_same_kind(task.name, listing.kind, task.model)
        positive = listing.positive  # Or `probability` could come to mean the other class.
    with snapshot(session, sources) as lanes:
        version = learn(Sampler(lanes, sources, task, positive=positive))
    return store(registry, version, sources.entries if publish else None)


def learn(sampler: Sampler) -> Version:
    """Learn a model and check its views against the learner. Call it inside a `snapshot`."""
    task, sources = sampler.task, sampler.sources
    workspace = prepare(sampler, task.learning.max_targets)
    targets, space = workspace.targets, workspace.space
    leaks = audit.leaks(space, targets)
    fit = workspace.fit(task.model, np.ones(len(targets), bool))
    model = assemble(workspace, fit)
    progress.info("Checking the view against the learner")
    indexes = Indexes(model.graph, sources.entries)
    checked = agreement.check(space, model, indexes, fit)
    english = English(model.graph)
    counts = Counts(
        labelled=sum(targets.counts),
        sampled=len(targets),
        classes=dict(zip(targets.classes, targets.counts, strict=False)),
        unsettled=targets.unsettled,
        rows={
            english.path(path): space.propagator.rows(path)
            for path in (*space.paths, *space.empty_paths)
        },
        checked=checked,
    )
    advice = indexes.advice(model.features())
    blocked = sorted({(path[-1].link.source, path[-1].link.table) for path in space.skipped_paths})
    notes = Notes(leaks, workspace.cuts, _skipped(sources, workspace), advice, fit.remarks, blocked)
    rates = dict(zip(targets.classes or [""], targets.rates, strict=True))
    history = History(
        *sampler.hashes(), rates, sampler.fingerprint, *_distribution(model, targets, fit)
    )
    return Version(
        task, model, _figures(model, targets, fit), counts, notes, history, datetime.now(UTC)
    )


def _skipped(sources: Sources, workspace: Workspace) -> dict[str, str]:
    english, space = English(sources.graph), workspace.space
    columns = {
        f"{table}.{name}": column.skipped
        for table in sources.reached
        for name, column in sources.graph.tables[table].columns.items()
        if column.skipped and column.skipped != KEY
    }
    paths = {english.path(path): reason for path, reason in space.skipped_paths.items()}
    distant = dict.fromkeys(space.distant(sources.reached), DISTANT)
    return sources.skipped | distant | paths | columns | space.skipped_columns


def _figures(model: Model, targets: Targets, fit: Fit) -> dict[str, float]:
    def mean(values: np.ndarray) -> float:
        return float(np.average(values, weights=targets.weights))

    if not model.classes:
        errors = (targets.numbers - fit.scores, targets.numbers - mean(targets.numbers))
        return {"rmse": mean(errors[0] ** 2) ** 0.5, "baseline_rmse": mean(errors[1] ** 2) ** 0.5}
    predicted = decide(fit.scores, model.costs)
    majority = max(targets.counts) / sum(targets.counts)
    return {"accuracy": mean(predicted == targets.labels), "baseline_accuracy": majority}


def _distribution(
    model: Model, targets: Targets, fit: Fit
) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """Edges near the deciles of the view's scores, and the share of targets in each bin."""
    scores = model.reported(fit.scores)
    deciles = np.quantile(
        scores, np.arange(1, 10) / 10, weights=targets.weights, method="inverted_cdf"
    )
    # Edges lie between scores, so that rounding error cannot move a crowd of equal scores.
    seen = np.unique(scores.round(9))
    above = np.unique(np.searchsorted(seen, deciles.round(9), side="right").clip(max=len(seen) - 1))
    edges = ((seen[above] + seen[above - 1]) / 2)[above > 0]
    shares = np.bincount(np.searchsorted(edges, scores), targets.weights, len(edges) + 1)
    return tuple(edges.tolist()), tuple((shares / shares.sum()).tolist())
