"""Held-out figures for a task. IDs are propagated once, and each fold is a mask over them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from msgspec import Struct, field
from msgspec.structs import replace

from crossmine.database.compose import names
from crossmine.database.session import Session, blaming
from crossmine.errors import InputError
from crossmine.learning import audit, metrics
from crossmine.learning.assemble import costs
from crossmine.learning.fit import stratified
from crossmine.learning.targets import Floats, Mask, Sampler, Targets
from crossmine.learning.workspace import Workspace, prepare
from crossmine.mining import inlined
from crossmine.rules.model import decide
from crossmine.schema.graph import Graph
from crossmine.schema.snapshot import snapshot
from crossmine.schema.sources import resolve
from crossmine.task import ModelKind, Task

if TYPE_CHECKING:
    import pandas as pd

MAX_FOLDS = 100
Split = tuple[Mask, Mask]  # The rows to train on, and those to test on.


class Result(Struct, frozen=True):
    """One kind of model's figures: over all held-out rows together, and how they vary by fold."""

    figures: dict[str, float]
    spread: dict[str, float]  # Standard deviations over the folds.
    confusion: list[list[int]]  # Rows are true classes, and columns predicted ones.
    rules: float  # In a fold's model, on average.
    curves: dict[str, metrics.Curve] = field(default_factory=dict)


class Evaluation(Struct, frozen=True):
    name: str
    method: str
    classes: tuple[str, ...]
    labelled: int
    sampled: int  # Each is weighted by how many labelled targets it stands for.
    tested: int
    models: dict[str, Result]
    baseline: Result  # Predicts the training rows' class shares, or their mean.
    leaks: list[str]

    def frame(self) -> pd.DataFrame:
        """A row for each figure, and a column for each model, its spread, and the baseline."""
        import pandas as pd

        columns: dict[str, dict[str, float]] = {}
        for kind, result in self.models.items():
            columns |= {kind: result.figures, f"{kind}_spread": result.spread}
        return pd.DataFrame(columns | {"baseline": self.baseline.figures}).rename_axis("figure")

    def _repr_html_(self) -> str:
        return self.frame().to_html(float_format="{:.3f}".format, na_rep="")


def evaluate(session: Session, task: Task, kinds: Sequence[ModelKind]) -> Evaluation:
    task = inlined(session, task)
    sources = resolve(session, task)
    task = _keeping_snapshots_together(task, sources.graph)
    how = task.evaluation
    part = how.fold_column or how.group or (str(task.as_of) if how.latest else None)
    with snapshot(session, sources) as lanes:
        with blaming("[evaluation]"):
            sampler = Sampler(lanes, sources, task, part=part)
        # A little more than training takes, as some are held out.
        workspace = prepare(sampler, task.learning.max_targets * 5 // 4)
        targets = workspace.targets
        method, splits = _splits(task, targets)
        models = {str(kind): _cross_validate(workspace, kind, splits) for kind in kinds}
        leaks = audit.leaks(workspace.space, targets)
    baseline = _result(workspace, splits, [_baseline(targets, train) for train, _ in splits], 0)
    tested = sum(int(test.sum()) for _, test in splits)
    return Evaluation(
        task.name,
        method,
        targets.classes,
        sum(targets.counts),
        len(targets),
        tested,
        models,
        baseline,
        leaks,
    )


def _keeping_snapshots_together(task: Task, graph: Graph) -> Task:
    """Random folds would test on one day of a customer what they learned from the next."""
    how, subject = task.evaluation, [column for column in graph.key if column != graph.as_of]
    if how.fold_column or how.group or how.latest or len(subject) in (0, len(graph.key)):
        return task
    group = subject[0] if len(subject) == 1 else f"ROW({names(subject)})::text"
    return replace(task, evaluation=replace(how, group=group))


def _splits(task: Task, targets: Targets) -> tuple[str, list[Split]]:
    how, parts = task.evaluation, targets.parts
    if how.latest:
        start = _time_of_split(targets, how.latest)
        gap = f", after a gap of {task.horizon:g}" if task.horizon else ""
        method = f"the latest {how.latest:.0%} by {task.as_of}{gap}"
        splits = [((parts < start) & (parts + (task.horizon or 0) <= start), parts >= start)]
    else:
        if how.fold_column:
            method, folds = f"folds from {how.fold_column}", parts
        elif how.group:
            # Groups are dealt out in the order of their first IDs, which is random.
            _, first, groups = np.unique(parts, return_index=True, return_inverse=True)
            method = f"folds that keep each {how.group} together"
            folds = (first.argsort().argsort()[groups] % how.folds).astype(float)
        else:
            method = "stratified folds" if targets.classes else "random folds"
            folds = stratified(targets, np.ones(len(targets), bool), how.folds)
        if len(held := np.unique(folds[~np.isnan(folds)])) > MAX_FOLDS:
            raise InputError(
                f"[evaluation]: {how.fold_column} has over {MAX_FOLDS} values. Try `group`."
            )
        method, splits = f"{len(held)} {method}", [(folds != f, folds == f) for f in held]
    if not splits or not all(train.any() and test.any() for train, test in splits):
        raise InputError(f"[evaluation]: holding out {method} leaves no rows to train or test on.")
    return method, splits


def _time_of_split(targets: Targets, latest: float) -> float:
    order = np.argsort(-targets.parts)
    reached = np.cumsum(targets.weights[order]) >= latest * targets.weights.sum()
    return float(targets.parts[order][reached.argmax()])


def _cross_validate(workspace: Workspace, kind: ModelKind, splits: list[Split]) -> Result:
    scores, rules = [], 0
    for number, (train, _) in enumerate(splits, 1):
        fit = workspace.fit(kind, train, f"Fold {number} of {len(splits)}, growing rules")
        scores.append(fit.scores)
        rules += len(fit.rules)
    return _result(workspace, splits, scores, rules / len(splits))


def _baseline(targets: Targets, train: Mask) -> Floats:
    if not targets.classes:
        return np.full(len(targets), targets.numbers[train].mean())
    counts = np.bincount(targets.labels[train], targets.weights[train], len(targets.classes))
    return np.tile(counts / counts.sum(), (len(targets), 1))


def _result(
    workspace: Workspace, splits: list[Split], scores: list[Floats], rules: float
) -> Result:
    targets = workspace.targets
    held_out, tested = np.zeros_like(scores[0]), np.zeros(len(targets), bool)
    for (_, test), fold in zip(splits, scores, strict=True):
        held_out[test], tested = fold[test], tested | test
    labels, weights = targets.labels, targets.weights
    predicted = decide(held_out, costs(workspace.task, targets))

    def figures(rows: Mask) -> dict[str, float]:
        if not targets.classes:
            return metrics.regression(targets.numbers[rows], held_out[rows])
        return metrics.classification(labels[rows], held_out[rows], predicted[rows], weights[rows])

    pooled, folds = figures(tested), [figures(test) for _, test in splits]
    by_fold = {title: [fold[title] for fold in folds if title in fold] for title in pooled}
    # Scores of different folds' models do not share a scale, so rankings are judged fold by fold.
    pooled |= {
        t: float(np.mean(by_fold[t])) for t in ("auc", "average_precision") if by_fold.get(t)
    }
    spread = {t: float(np.std(values, ddof=1)) for t, values in by_fold.items() if len(values) > 1}
    confusion = []
    if targets.classes:
        confusion = metrics.confusion(
            labels[tested], predicted[tested], weights[tested], len(targets.classes)
        )
        curves = metrics.curves(labels[tested], held_out[tested], weights[tested])
    else:
        curves = metrics.regression_curves(targets.numbers[tested], held_out[tested])
    return Result(pooled, spread, confusion, rules, curves)
