"""The present: the time up to which the data reaches, and so up to which outcomes can be known.

Times are numbers here: days since 1970, or the task's own unit.
"""

from __future__ import annotations

import numpy as np

from crossmine.database import arrays
from crossmine.database.arrays import Floats, Ints
from crossmine.database.compose import Sql, literal, sql, statement
from crossmine.database.session import Session
from crossmine.schema import values
from crossmine.schema.catalog import Entry
from crossmine.schema.graph import TIMES, Column, Graph

# A pause so many times the longest ordinary one ends the data, unless the flow resumes after it.
LONG_PAUSE = 3
RECENT_ROWS = 50  # Where rows are few, no pause is long that is shorter than so many took to come.
TRICKLE = 0.02  # Of a usual day's rows. A last day with fewer holds only mistyped dates.
FEWEST_DAYS = 10  # With fewer, as with quarterly snapshots, no pause can be called long.
# After a long pause, rows on so many days, at this share of the usual pace, are no mistake.
RESUMED_DAYS, RESUMED_PACE = 5, 0.2


def present(session: Session, graph: Graph, entries: dict[str, Entry], exact: bool = True) -> float:
    """The newest ordinary time of an event in these tables, and never later than now.

    Cut-offs count as events only where no other table has any, since a snapshot for today says
    nothing of how far the data reaches. Unless `exact`, large tables are sampled.
    """

    def days(table: str, column: str) -> tuple[Floats, Floats]:
        rows = entries[table].sql if exact else entries[table].sample()
        return _days(session, rows, column, graph.tables[table].columns[column])

    cutoffs, counts = days(graph.target, str(graph.as_of))
    clocks = {table: graph.tables[table].clock for table in entries if table != graph.target}
    found = (days(table, clock) for table, clock in clocks.items() if clock)
    ends = [last_ordinary(times, rows) for times, rows in found if len(times)]
    if not len(cutoffs):  # They are all yet to come.
        return max(ends, default=0.0)
    return max((end for end in ends if end >= cutoffs[0]), default=last_ordinary(cutoffs, counts))


def last_ordinary(times: Floats, counts: Floats) -> float:
    """The end of a flow of events, given each day's newest time and its number of rows.

    Mistyped dates and placeholders lie after a long pause, or trickle on after the flow has ended.
    """
    if len(times) < FEWEST_DAYS:
        return float(times[-1])
    capped = np.minimum(counts, np.quantile(counts, 0.9))  # A placeholder may have many rows.
    share = capped.cumsum() / capped.sum()
    start, end = np.searchsorted(share, (0.05, 0.9))
    end = min(end, len(times) - 2)
    usual_rows = np.median(counts[np.searchsorted(share, 0.7) : end + 1])
    flowing = np.flatnonzero(counts >= TRICKLE * usual_rows)
    longest = np.diff(times[start : end + 1]).max(initial=0)
    lately = times - times[np.searchsorted(counts.cumsum(), counts.cumsum() - RECENT_ROWS)]
    allowed = np.maximum(LONG_PAUSE * longest, lately[flowing[:-1]])
    runs = np.split(flowing, np.flatnonzero(np.diff(times[flowing]) > allowed) + 1)

    def pace(days: Ints) -> float:
        return float(capped[days].sum() / (times[days[-1]] - times[days[0]]))

    def is_resumed(run: Ints) -> bool:
        return len(run) >= RESUMED_DAYS and pace(run) >= RESUMED_PACE * pace(
            np.arange(start, end + 1)
        )

    real = [run for run in runs if run[0] <= end or is_resumed(run)]
    return float(times[real[-1][-1]])


def _days(session: Session, table: Sql, column: str, facts: Column) -> tuple[Floats, Floats]:
    """For each day up to today that has rows: its newest time, and how many it has."""
    time = values.number(facts.sql(column), facts.type)
    rows = sql("(SELECT {} AS time FROM {})", time, table)
    now, day = sql("date_part('epoch', now()) / 86400"), 1.0
    if facts.type not in TIMES:
        now, day = sql("'infinity'"), _stretch(session, rows)
    packed = {"times": arrays.floats(sql("newest")), "counts": arrays.floats(sql("n"))}
    [sent] = session.rows(statement("targets.days", rows=rows, now=now, day=literal(day), **packed))
    return arrays.read_floats(sent[0]), arrays.read_floats(sent[1])


def _stretch(session: Session, rows: Sql) -> float:
    """What stands for a day where time is a number."""
    return float(session.value(statement("targets.stretch", rows=rows)) or 1)
