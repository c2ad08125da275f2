"""Which labels are settled: those whose horizon ended before the present."""

from __future__ import annotations

from crossmine.database.compose import name, sql, trusted
from crossmine.database.session import Record, Session
from crossmine.paths import values
from crossmine.schema.graph import TIMES
from crossmine.schema.sources import Sources


def present(session: Session, sources: Sources) -> float:
    """The time up to which outcomes can be known: the newest event in the data, or else now.

    Cut-offs count as events only where no other table has any, since a snapshot for today says
    nothing of how far the data reaches.
    """
    graph = sources.graph
    first_cutoff, last_cutoff = _span(session, sources, graph.target, str(graph.as_of))
    clocks = {table: graph.tables[table].clock for table in sources.reached[1:]}
    ends = (_span(session, sources, table, clock)[1] for table, clock in clocks.items() if clock)
    events = [end for end in ends if end is not None and end >= (first_cutoff or 0)]
    newest = float(max(events, default=last_cutoff or 0))
    if graph.cutoff_type not in TIMES:
        return newest
    return min(newest, float(session.value(sql("SELECT date_part('epoch', now()) / 86400"))))


def _span(session: Session, sources: Sources, table: str, column: str) -> Record:
    facts = sources.graph.tables[table].columns[column]
    value = trusted(facts.expression) if facts.expression else name(column)
    time = values.number(value, facts.type)
    [span] = session.rows(
        sql("SELECT min({0}), max({0}) FROM {1}", time, sources.entries[table].sql)
    )
    return span
