"""Held-out figures for a task. IDs are propagated once, and each fold is a mask over them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np
from msgspec import Struct, field

from crossmine.auditing import metrics
from crossmine.auditing.leaks import leaks
from crossmine.commands.mining import inlined
from crossmine.commands.workspace import Job, learn
from crossmine.database.arrays import Floats, Ints, Mask
from crossmine.database.session import Session
from crossmine.errors import InputError
from crossmine.rules.model import decide
from crossmine.rules.version import Version
from crossmine.schema.graph import Rewritten
from crossmine.schema.snapshot import snapshot
from crossmine.schema.sources import resolve
from crossmine.serving.registry import seen_to_change
from crossmine.targets import classes, splits
from crossmine.targets.sample import Sample
from crossmine.targets.sampler import Sampler
from crossmine.targets.splits import Split
from crossmine.task import ModelKind, Task

if TYPE_CHECKING:
    import pandas as pd

LARGER = 1.25  # The searched sample, against training's, as some of it is held out.


class Result(Struct, frozen=True):
    """One kind of model's figures: over all held-out rows together, and how they vary by fold."""

    figures: dict[str, float]
    spread: dict[str, float]  # Standard deviations over the folds.
    confusion: list[list[int]]  # Rows are true classes, and columns predicted ones.
    rules: float  # In a fold's model, on average. A feature's bands count as one.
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
    rewritten: list[Rewritten]  # Left out, as training leaves them out.
    untested: list[str]

    def frame(self) -> pd.DataFrame:
        """A row for each figure, and a column for each model, its spread, and the baseline."""
        import pandas as pd

        columns: dict[str, dict[str, float]] = {}
        for kind, result in self.models.items():
            columns |= {kind: result.figures, f"{kind}_spread": result.spread}
        return pd.DataFrame(columns | {"baseline": self.baseline.figures}).rename_axis("figure")

    def _repr_html_(self) -> str:
        return self.frame().to_html(float_format="{:.3f}".format, na_rep="")


def evaluate(
    session: Session, task: Task, kinds: Sequence[ModelKind], like: Version | None = None
) -> Evaluation:
    """Of the task's own kind of model, if no `kinds` are given.

    With `like`, it reads only what that version could.
    """
    task = inlined(session, task)
    if like:
        sources = resolve(session, task, like.model.graph, like.notes.rewritten)
    else:
        sources = resolve(session, task, rewritten=seen_to_change(session, task))
    task = sources.task
    kinds = kinds or [task.model]
    if any((kind == "regression") != (task.model == "regression") for kind in kinds):
        raise InputError(
            "A regression cannot be set beside a classifier. Change `model` in the task."
        )

    def jobs(sample: Sample) -> list[Job]:
        _, folds = splits.splits(task, sample)
        return [
            Job(kind, fold.train, f"Fit {number} of {len(folds)}")
            for kind in kinds
            for number, fold in enumerate(folds, 1)
        ]

    with snapshot(session, sources) as workers:
        sampler = Sampler(session, sources)
        searched = int(task.learning.max_targets * LARGER)
        workspace, _, models, _, sample, readings = learn(workers, sampler, searched, jobs)
        suspects = leaks(workspace.space, workspace.sample)
        untested = workspace.audit.untested(f for model in models for f in model.features())
    method, folds = splits.splits(task, workspace.sample)
    folds = [Split(train[: len(sample)], test[: len(sample)]) for train, test in folds]
    results = {}
    for place, kind in enumerate(kinds):
        own = models[place * len(folds) : (place + 1) * len(folds)]
        rules = float(np.mean([len(model.entries()) for model in own]))
        results[str(kind)] = _result(task, sample, folds, map(readings.scores, own), rules)
    constants = (_baseline(sample, fold.train) for fold in folds)
    return Evaluation(
        name=task.name,
        method=method,
        classes=sample.classes,
        labelled=sampler.labelled,
        sampled=len(sample),
        tested=sum(int(fold.test.sum()) for fold in folds),
        models=results,
        baseline=_result(task, sample, folds, constants, rules=0),
        leaks=suspects,
        rewritten=sampler.sources.rewritten,
        untested=untested,
    )


def _rarest(labels: Ints) -> int:
    """The rows outside the commonest class. A period with few of them says little of a ranking."""
    return len(labels) - int(np.bincount(labels).max())


def _baseline(sample: Sample, train: Mask) -> Floats:
    weights = sample.weights * train
    if not sample.classes:
        return np.full(len(sample), np.average(sample.labels, weights=weights))
    counts = np.bincount(sample.strata, weights, len(sample.classes))
    return np.tile(counts / counts.sum(), (len(sample), 1))


def _result(
    task: Task, sample: Sample, folds: list[Split], scores: Iterable[Floats], rules: float
) -> Result:
    """`scores` are each fold's, for all targets."""
    held_out = np.zeros((len(sample), len(sample.classes)) if sample.classes else len(sample))
    for fold, fold_scores in zip(folds, scores, strict=True):
        held_out[fold.test] = fold_scores[fold.test]
    tested = np.logical_or.reduce([fold.test for fold in folds])
    labels, weights = sample.strata, sample.weights
    predicted = decide(held_out, classes.costs(task, sample.classes))

    def figures(rows: Mask) -> dict[str, float]:
        if not sample.classes:
            return metrics.regression(sample.labels[rows], held_out[rows], weights[rows])
        return metrics.classification(labels[rows], held_out[rows], predicted[rows], weights[rows])

    pooled, each = figures(tested), [figures(fold.test) for fold in folds]
    by_fold = {title: [fold[title] for fold in each if title in fold] for title in pooled}
    # Scores of different folds' models do not share a scale, so rankings are judged fold by fold.
    for title in ("auc", "average_precision"):
        if by_fold.get(title):
            sizes = [
                _rarest(labels[f.test]) for f, own in zip(folds, each, strict=True) if title in own
            ]
            pooled[title] = float(np.average(by_fold[title], weights=sizes))
    spread = {t: float(np.std(values, ddof=1)) for t, values in by_fold.items() if len(values) > 1}
    if not sample.classes:
        curves = metrics.regression_curves(sample.labels[tested], held_out[tested], weights[tested])
        return Result(pooled, spread, [], rules, curves)
    count = len(sample.classes)
    confusion = metrics.confusion(labels[tested], predicted[tested], weights[tested], count)
    curves = metrics.curves(labels[tested], held_out[tested], weights[tested])
    return Result(pooled, spread, confusion, rules, curves)
