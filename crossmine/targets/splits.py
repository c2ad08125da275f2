"""Divides a sample into rows to train on and rows to hold out."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from crossmine.database.arrays import Floats, Mask
from crossmine.database.compose import names
from crossmine.errors import InputError
from crossmine.schema.graph import Graph
from crossmine.targets.sample import Sample
from crossmine.task import Task

MAX_FOLDS = 100  # As `folds` in a task. A column with more values is no column of folds.


class Split(NamedTuple):
    train: Mask
    test: Mask


def keeping_snapshots_together(task: Task, graph: Graph) -> Task:
    """Random folds would test on one day of a customer what they learned from the next."""
    how = task.evaluation
    subject = [column for column in graph.key if column != graph.as_of]
    if how.fold_column or how.group or how.latest or len(subject) in (0, len(graph.key)):
        return task
    group = subject[0] if len(subject) == 1 else f"ROW({names(subject)})::text"
    return replace(task, evaluation=replace(how, group=group))


def part(task: Task) -> str | None:
    """The column, or the SQL, whose values `splits` needs of each target."""
    how = task.evaluation
    return how.fold_column or how.group


def splits(task: Task, sample: Sample) -> tuple[str, list[Split]]:
    """The splits that the task's [evaluation] asks for, after their description."""
    latest = task.evaluation.latest
    method, found = _by_time(task, sample, latest) if latest else _by_folds(task, sample)
    searched = [Split(train[: sample.searched], test[: sample.searched]) for train, test in found]
    if not found or not all(train.any() and test.any() for train, test in searched):
        raise InputError(f"[evaluation]: holding out {method} leaves no rows to train or test on.")
    return method, found


def held_out(sample: Sample, rows: Mask, parts: int, horizon: float | None) -> Split:
    """A learner's own split of its training rows, to test on one of so many parts.

    That is the latest part, if the cut-offs allow: a model is used on what comes later, and must
    not get credit for knowing a customer, or a season, from other rows.
    """
    times, share = sample.times, 1 / parts
    starts, counts = np.unique(times[rows], return_counts=True)
    from_each = 1 - (counts.cumsum() - counts) / counts.sum()
    nearest = np.abs(from_each - share).argmin()
    if share / 2 <= from_each[nearest] <= share * 2:
        earlier = rows & (times < starts[nearest]) & (times + (horizon or 0) <= starts[nearest])
        later = rows & (times >= starts[nearest])
        # Each stratum must keep enough rows on both sides. A rare class may come in one burst.
        everyone, before, after = (
            np.bincount(sample.strata, side, len(sample.sizes)) for side in (rows, earlier, later)
        )
        if (before >= everyone // 2).all() and (after >= everyone // (4 * parts)).all():
            return Split(earlier, later)
    held = stratified(sample, rows, parts) == parts - 1
    return Split(rows & ~held, held)


def stratified(sample: Sample, rows: Mask, folds: int) -> Floats:
    """Deal the rows out to folds, stratum by stratum. Their IDs are in random order already."""
    chosen = np.flatnonzero(rows)
    by_stratum = chosen[np.argsort(sample.strata[chosen], kind="stable")]
    dealt = np.full(len(sample), np.nan)
    dealt[by_stratum] = np.arange(len(chosen)) % folds
    return dealt


def _by_time(task: Task, sample: Sample, latest: float) -> tuple[str, list[Split]]:
    times = sample.times
    newest_first = np.argsort(-times)
    enough = np.cumsum(sample.weights[newest_first]) >= latest * sample.weights.sum()
    start = times[newest_first][enough.argmax()]
    settled = (times < start) & (times + (task.horizon or 0) <= start)
    gap = f", after a gap of {task.horizon:g}" if task.horizon else ""
    return f"the latest {latest:.0%} by {task.as_of}{gap}", [Split(settled, times >= start)]


def _by_folds(task: Task, sample: Sample) -> tuple[str, list[Split]]:
    how = task.evaluation
    if how.fold_column:
        method, folds = f"folds from {how.fold_column}", sample.parts
    elif how.group:
        # Groups are dealt out in the order of their first IDs, which is random.
        _, first_ids, groups = np.unique(sample.parts, return_index=True, return_inverse=True)
        turns = first_ids.argsort().argsort()
        method = f"folds that keep each {how.group} together"
        folds = (turns[groups] % how.folds).astype(float)
    else:
        method = "stratified folds" if sample.classes else "random folds"
        folds = stratified(sample, np.ones(len(sample), bool), how.folds)
    numbers = np.unique(folds[~np.isnan(folds)])
    if len(numbers) > MAX_FOLDS:
        raise InputError(
            f"[evaluation]: {how.fold_column} has over {MAX_FOLDS} values. Try `group`."
        )
    return f"{len(numbers)} {method}", [Split(folds != fold, folds == fold) for fold in numbers]
