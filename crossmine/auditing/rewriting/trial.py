"""Predicts each probe from the past, and then from the present too, on one row for each owner."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from crossmine.auditing.rewriting.histories import History
from crossmine.auditing.rewriting.stepwise import Matrix, Stepwise, shapes
from crossmine.database.arrays import Floats, Mask, ranks
from crossmine.features.feature import Feature
from crossmine.features.kinds.extremes import Highest
from crossmine.features.subjects import subjects
from crossmine.paths.path import is_dated, table_at
from crossmine.schema.graph import TIMES, Graph, Subject

# The share of the past's error that the present must remove. From one table's activity alone,
# states and segments reach 0.7 or more, and a flag that is one fifth noise about 0.5. A plan that
# strongly drives churn stays near 0.3.
SUSPECT = 0.4
# With the details, counters and totals are all but exact. A fixed trait that sets the size of
# each order reaches 0.55, as more orders measure it better. So may a summary of old events.
CLEAR = 0.75
SIGNIFICANT = 4.0  # Standard errors of the error that is removed. It must not be a few rows' only.
TELLING = 3.0  # Standard errors by which the explained part must go with the label, to do harm.
FEWEST_EXCEPTIONS = 15  # Rows that lack a probe's commonest value. Fewer may coincide by chance.
MAX_CATEGORIES = 8  # Of one probe's values: the commonest.
# Of a probe's variance. Where the past leaves less, the present may merely round it off better,
# unless it leaves next to nothing of that.
LEAST_LEFT, NEXT_TO_NOTHING = 0.02, 0.01


@dataclass
class Rows:
    """Some targets' numbers."""

    then: dict[Feature, Floats]  # Of the probes and the summaries, at the cut-off.
    now: dict[Feature, Floats]  # Of the summaries and the dates, at the present.
    ages: Floats  # Of the cut-offs, at the present.
    weights: Floats
    outcomes: list[Floats]  # Of the older rows: the label, as columns of 1 and 0.
    old: Mask  # The labelled rows, which come first.
    young: Mask  # Of the others, those that have had no future yet.

    def has_come(self, date: Feature) -> Mask:
        """Whether it lies between the cut-off and the present. When, may have been fixed before."""
        return np.asarray(self.now[date] <= self.ages)

    def with_future(self, history: History) -> Mask:
        """The rows for which something has happened since the cut-off."""
        counts = (events.activity[0] for events in history.events)
        later = [self.now[count] > self.then[count] for count in counts]
        return np.asarray(np.any([*later, *map(self.has_come, history.dates)], axis=0))


class Explained(NamedTuple):
    probe: Feature
    share: float  # Of the past's error on the older rows, which the present removes.
    young_share: float  # Likewise of that error, which is not made on the young rows.
    best: Feature  # What explained most.


class Trial(NamedTuple):
    parts: list[tuple[Feature, Floats]]  # Each with its probe.
    features: set[Feature]  # To explain them with.
    least: float  # The share that must be explained.


class Variable(NamedTuple):
    feature: Feature
    is_later: bool
    shapes: list[Floats]


def explained(
    graph: Graph, history: History, probes: dict[Feature, Subject], rows: Rows
) -> list[Explained]:
    """Each table and each column is tried alone, lest one rewritten value mask another."""
    parts = [(p, part) for p in probes for part in _parts(graph, p, probes[p], rows.then[p])]
    variables = list(_variables(graph, history, rows))
    # Counters and totals are kept on a row of their own. Old events are only marked, or deleted.
    kept = [(probe, part) for probe, part in parts if may_be_a_total(graph, probe, probes[probe])]
    trials = [Trial(parts, {date}, SUSPECT) for date in history.dates]
    for activity, details in history.events:
        trials.append(Trial(parts, {*activity}, SUSPECT))
        trials += (Trial(kept, {*activity, *summaries}, CLEAR) for summaries in details)
    may_explain = cache(partial(_may_explain, graph))
    found = []
    for tried, features, least in trials:
        own = [variable for variable in variables if variable.feature in features]
        if tried and any(variable.is_later for variable in own):
            allowed = np.array([[may_explain(v.feature, probes[p]) for p, _ in tried] for v in own])
            for each in _try(tried, own, allowed, rows):
                is_of_events = probes[each.probe][1] and is_dated(graph, each.probe.path)
                if each.share >= (CLEAR if is_of_events else least):
                    found.append(each)
    return sorted(found, key=lambda each: -each.share)


def may_be_a_total(graph: Graph, probe: Feature, subject: Subject) -> bool:
    return subject[1] is not None and not is_dated(graph, probe.path)


def _try(
    parts: list[tuple[Feature, Floats]], variables: list[Variable], allowed: Mask, rows: Rows
) -> Iterator[Explained]:
    """`allowed` says, by variable and part, whether the one may explain the other."""
    owners = [variable for variable in variables for _ in variable.shapes]
    predictors = [shape for variable in variables for shape in variable.shapes]
    allowed = allowed.repeat([len(variable.shapes) for variable in variables], axis=0)
    is_later = np.array([[owner.is_later] for owner in owners])
    cutoffs = shapes(rows.ages)  # Any part may be explained by when it was taken.

    def among(choice: Mask, with_cutoffs: bool) -> Mask:
        return np.vstack([choice, np.full((len(cutoffs), len(parts)), with_cutoffs)])

    fit = Stepwise(predictors + cutoffs, [part for _, part in parts], rows.weights)
    fit.grow(among(allowed & ~is_later, True))
    by_past, before = _errors(fit, rows, rows.old), fit.errors[rows.old]
    first = fit.grow(among(allowed & is_later, False))
    fit.grow(among(allowed, True))
    old, young = _errors(fit, rows, rows.old), _errors(fit, rows, rows.young)
    left = np.maximum(by_past, LEAST_LEFT)
    is_exact = (old < NEXT_TO_NOTHING * by_past) & (by_past > NEXT_TO_NOTHING * LEAST_LEFT)
    shares = np.where(is_exact, 1, (by_past - old) / left)
    for place in np.flatnonzero((first >= 0) & _matters(before, fit.errors[rows.old], rows)):
        young_share = 1 - young[place] / left[place]
        yield Explained(parts[place][0], shares[place], young_share, owners[first[place]].feature)


def _matters(before: Matrix, after: Matrix, rows: Rows) -> Mask:
    """For each part, whether the present explains it beyond chance, and in a way that leaks."""
    removed = before**2 - after**2
    is_significant = removed.sum(axis=0) > SIGNIFICANT * np.linalg.norm(removed, axis=0)
    by_present = (before - after) / np.sqrt(rows.weights[rows.old, None])
    by_present -= by_present.mean(axis=0)
    is_telling = np.zeros_like(is_significant)
    for outcome in rows.outcomes:
        products = by_present * (outcome - outcome.mean())[:, None]
        is_telling |= np.abs(products.sum(axis=0)) > TELLING * np.linalg.norm(products, axis=0)
    return np.asarray(is_significant & is_telling)


def _errors(fit: Stepwise, rows: Rows, some: Mask) -> Floats:
    """Each response's mean squared error on some of the rows, as a share of its variance."""
    share = np.average(some, weights=rows.weights)
    return np.asarray((fit.errors[some] ** 2).sum(axis=0) / (share or 1), float)


def _parts(graph: Graph, probe: Feature, subject: Subject, numbers: Floats) -> list[Floats]:
    """What there is to predict: whether it is known, and its rank or each of its values."""
    known, parts = ~np.isnan(numbers), []
    if subject[1] is None:  # Of a table, whether there is any row. How many is a matter of pace.
        parts.append((numbers > 0).astype(float))
    elif probe.is_category(graph):
        values, counts = np.unique(numbers[known], return_counts=True)
        commonest = values[np.argsort(-counts)[:MAX_CATEGORIES]]
        parts += [(numbers == value).astype(float) for value in commonest]
    elif known.any():
        parts.append(np.full(len(numbers), 0.5))
        parts[-1][known] = ranks(numbers[known])
    # A summary is unknown mostly for want of rows. But a date is hidden if it was set later.
    if subject[1] and (not probe.path or probe.types(graph) & set(TIMES)):
        parts.append(known.astype(float))
    return [part for part in parts if _exceptions(part) >= FEWEST_EXCEPTIONS]


def _exceptions(numbers: Floats) -> int:
    return len(numbers) - int(np.unique(numbers, return_counts=True)[1].max())


def _variables(graph: Graph, history: History, rows: Rows) -> Iterator[Variable]:
    for summary in history.summaries:
        then, now = rows.then[summary], rows.now[summary]
        yield Variable(summary, False, shapes(then))
        if not _is_tenure(graph, summary) and not np.array_equal(then, now, equal_nan=True):
            since = shapes(now - then) if summary.zero_without_rows else []
            yield Variable(summary, True, shapes(now) + since)
    for date in history.dates:
        if _exceptions(has_come := rows.has_come(date).astype(float)):
            yield Variable(date, True, [has_come])


def _is_tenure(graph: Graph, summary: Feature) -> bool:
    """The time since the first row tells nothing at the present that it did not tell before."""
    clock = graph.tables[table_at(graph, summary.path)].clock
    return isinstance(summary, Highest) and summary.field.column == clock


def _may_explain(graph: Graph, summary: Feature, subject: Subject) -> bool:
    """Nothing may explain itself. Nor may a table be explained by rows that follow from its own.

    Those are its children's, and the target's, which are mostly snapshots of it.
    """
    table, column = subject
    if column is not None:
        return subject not in subjects(graph, summary)
    children = {link.table for link in graph.links[table] if not link.up}
    return not {link.table for link in summary.links()} & {table, graph.target, *children}
