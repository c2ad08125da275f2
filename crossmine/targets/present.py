"""The present: the time up to which the data reaches, and so up to which outcomes can be known.

Times are numbers here: days since 1970, or the task's own unit.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from crossmine.database import arrays
from crossmine.database.arrays import Floats, Ints
from crossmine.database.compose import Sql, literal, sql, statement
from crossmine.database.session import Session
from crossmine.schema import values
from crossmine.schema.catalog import Entry
from crossmine.schema.graph import TIMES, Graph

# A pause so many times the longest ordinary one ends the data, unless the flow resumes after it.
LONG_PAUSE = 3
RECENT_ROWS = 50  # Where rows are few, no pause is long that is shorter than so many took to come.
TRICKLE = 0.1  # Of a usual day's rows. A last day with fewer holds only mistakes, or bookings.
FEWEST_DAYS = 4  # With fewer, no pause can be called long.
# After a long pause, rows on so many days, at this share of the usual pace, are no mistake.
RESUMED_DAYS, RESUMED_PACE = 5, 0.2
NOW = sql("date_part('epoch', now()) / 86400")


class Days(NamedTuple):
    """Those up to today that have rows. Where time is a number, a stretch stands for a day."""

    times: Floats  # The newest of each.
    counts: Floats


class Timeline(NamedTuple):
    cutoffs: Days
    events: dict[str, Days]  # By table.
    day: float  # The length of one.


def present(session: Session, graph: Graph, entries: dict[str, Entry], exact: bool = True) -> float:
    """The newest ordinary time of an event in these tables, and never later than now.

    The tables count together, so a small one cannot carry it on with a few stray rows.
    Cut-offs count as events only where no other table has any, since a snapshot for today says
    nothing of how far the data reaches.
    """
    own, events, day = timeline(session, graph, entries, exact)
    first_cutoff = own.times.min(initial=np.inf)
    flows = [
        days
        for days in events.values()
        if last_ordinary(*days) >= first_cutoff or not len(own.times)
    ]
    days = _pooled(flows, day) if flows else own
    return last_ordinary(*days) if len(days.times) else 0.0


def timeline(session: Session, graph: Graph, entries: dict[str, Entry], exact: bool) -> Timeline:
    """The days of the target and of those tables that have events. Unless `exact`, of samples."""

    def times(table: str, column: str) -> Sql:
        facts, entry = graph.tables[table].columns[column], entries[table]
        time = values.number(facts.sql(column), facts.type)
        return sql("(SELECT {} AS time FROM {})", time, entry.sql if exact else entry.sample())

    clocks = {table: graph.tables[table].clock for table in entries if table != graph.target}
    sources = {table: times(table, clock) for table, clock in clocks.items() if clock}
    cutoffs, now, day = times(graph.target, str(graph.as_of)), NOW, 1.0
    if graph.cutoff_type not in TIMES:
        stretches = (
            statement("targets.stretch", rows=rows) for rows in [cutoffs, *sources.values()]
        )
        now, day = sql("'infinity'"), max(session.value(s) or 0.0 for s in stretches) or 1.0
    own, *found = (_days(session, rows, now, day) for rows in [cutoffs, *sources.values()])
    events = {
        table: days if exact else Days(days.times, days.counts / entries[table].sampled_share())
        for table, days in zip(sources, found, strict=True)
        if len(days.times)
    }
    return Timeline(own, events, day)


def last_ordinary(times: Floats, counts: Floats) -> float:
    """The end of a flow of events, given each day's newest time and its number of rows.

    Mistyped dates and placeholders lie after a long pause, or trickle on after the flow has ended.
    """
    if len(times) < FEWEST_DAYS:
        return float(times[-1])
    capped = np.minimum(counts, np.quantile(counts, 0.9))  # A placeholder may have many rows.
    share = capped.cumsum() / capped.sum()
    # The days from `start` to `end` are surely ordinary.
    start, recent, end = np.searchsorted(share, (0.05, 0.7, 0.9))
    end = np.clip(end, 1, len(times) - 2)
    start, recent = min(start, end - 1), min(recent, end)
    usual_rows = np.median(counts[recent : end + 1])
    flowing = np.flatnonzero(counts >= TRICKLE * usual_rows)
    longest = np.diff(times[start : end + 1]).max(initial=0)
    lately = times - times[np.searchsorted(counts.cumsum(), counts.cumsum() - RECENT_ROWS)]
    allowed = np.maximum(LONG_PAUSE * longest, lately[flowing[:-1]])
    runs = np.split(flowing, np.flatnonzero(np.diff(times[flowing]) > allowed) + 1)

    def pace(days: Ints) -> float:
        return float(capped[days].sum() / (times[days[-1]] - times[days[0]]))

    least_pace = RESUMED_PACE * pace(np.arange(start, end + 1))

    real = [
        run
        for run in runs
        if run[0] <= end or (len(run) >= RESUMED_DAYS and pace(run) >= least_pace)
    ]
    return float(times[real[-1][-1]])


def _days(session: Session, rows: Sql, now: Sql, day: float) -> Days:
    packed = {"times": arrays.floats(sql("newest")), "counts": arrays.floats(sql("n"))}
    [sent] = session.rows(statement("targets.days", rows=rows, now=now, day=literal(day), **packed))
    return Days(*map(arrays.read_floats, sent))


def _pooled(flows: list[Days], day: float) -> Days:
    times, counts = (np.concatenate(parts) for parts in zip(*flows, strict=True))
    days, places = np.unique(np.floor(times / day), return_inverse=True)
    newest = np.full(len(days), -np.inf)
    np.maximum.at(newest, places, times)
    return Days(newest, np.asarray(np.bincount(places, counts), float))
