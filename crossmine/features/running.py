"""Reads a history that many targets share, by running totals.

Each parent's rows are added up once, in the order of their times. A window's total is then the
difference of two such totals, which a binary search finds. So the cost does not depend on how many
targets share the history, but even one target costs a pass over its parent's rows.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol

from crossmine.database.compose import Sql, all_of, commas, join, literal, name, sql, statement
from crossmine.features.scan import Block, Outer, Scan, left_join
from crossmine.paths.comparison import compare
from crossmine.paths.path import Field, Hop, Path, Test
from crossmine.paths.query import Query, Scope, stem
from crossmine.schema import values
from crossmine.schema.cutoff import Cutoff
from crossmine.schema.graph import TIMES, Graph, Link
from crossmine.schema.row import Row


class Additive(Protocol):
    """What a `RunningScan` needs of a feature."""

    @property
    def path(self) -> Path: ...
    @property
    def title(self) -> str: ...
    def running(self, window: Window) -> Sql: ...


class RunningScan(Scan, frozen=True):
    path: Path  # Its last hop is the shared one. Any before it leads to the latest row.

    def grouped(self, features: Sequence[Additive], outer: Outer) -> Block:
        history, link = History(outer.scope.graph, self.path[-1]), self.path[-1].link
        alias = outer.scope.alias(f"of_{history.row.table.name}")
        titles = [f"{stem(feature.title)}_{number}" for number, feature in enumerate(features, 1)]
        summaries = [
            sql("{} AS {}", feature.running(Window(history, feature.path[-1])), name(title))
            for feature, title in zip(features, titles, strict=True)
        ]
        probes, parent = self._probes(outer, history)
        key, copies = list(map(history.row.column, link.columns)), _parent_copies(link)
        asked = Row(parent.table, "probe", dict(zip(link.source_columns, copies, strict=True)))
        kept = Row(history.row.table, "history", dict(zip(link.columns, copies, strict=True)))
        query = statement(
            "scores.running_block",
            probes=probes,
            key=commas(outer.targets.key),
            summaries=join(",\n           ", summaries),
            parent=join("", (sql("{}, ", name(copy)) for copy in copies)),
            partition=sql("PARTITION BY {}", commas(map(name, copies))) if copies else sql(""),
            groups=commas(map(name, copies)) or sql("()"),
            each_parent=join(
                "", (sql("{} AS {}, ", k, name(c)) for k, c in zip(key, copies, strict=True))
            ),
            places=commas(sql("{}", place + 1) for place in range(len(copies) + 1)),
            is_asked=all_of(asked.joins(history.row, link)),
            same=all_of(asked.joins(kept, link)),
            **history.parts(),
        )
        same = outer.targets.matches(outer.target, alias)
        return Block(left_join(query, alias, same), [name(alias, title) for title in titles])

    def _probes(self, outer: Outer, history: History) -> tuple[Sql, Row]:
        """Each target's key, the key of its parent, and its cut-off on the history's axis."""
        *before, hop = self.path
        scope, target = outer.targets.start()
        query, key = Query(scope), list(map(target.column, scope.graph.key))
        start = query.follow(target, tuple(before))
        parent = query.lookup(start, hop.via, outer=False)
        parent_key = list(map(parent.column, hop.link.source_columns))
        copies = [*outer.targets.key, *map(name, _parent_copies(hop.link))]
        listed = [sql("{} AS {}", *pair) for pair in zip([*key, *parent_key], copies, strict=True)]
        listed.append(sql("{} AS cutoff", history.place_of(scope.cutoff)))
        query.where += filter(None, [outer.targets.only(target)])
        if not before:
            return sql("SELECT {} {}", commas(listed), query.clauses(target.source)), parent
        # Of rows with the same time, any will do, as long as it is always the same one.
        ties = (values.category(k, "text") for k in parent_key)
        order = commas([*key, sql("{} DESC", start.column(str(start.table.clock))), *ties])
        latest = "SELECT DISTINCT ON ({}) {} {} ORDER BY {}"
        return sql(latest, commas(key), commas(listed), query.clauses(target.source), order), parent


class History:
    """A table's rows on an axis of time, and the running totals that are wanted of them.

    A row comes when it and the rows that it hangs off are all known. Its age counts from then.
    """

    def __init__(self, graph: Graph, hop: Hop) -> None:
        self.graph, self.hop = graph, hop
        self.query = Query(Scope(graph, None, [], lambda _: sql("NULL")))
        self.row = Row(graph.tables[hop.link.table], self.query.scope.alias("event"))
        self.type = graph.clock_type(hop.link.table) or str(graph.cutoff_type)
        self.unit = 86_400 if self.type in TIMES else 1  # Seconds are exact in a float.
        self._totals: dict[Sql, Sql] = {}

    def total(self, aggregate: Sql) -> Sql:
        """The array with an aggregate's running total."""
        return self._totals.setdefault(aggregate, sql("total_{}", len(self._totals)))

    def place_of(self, cutoff: Cutoff | None) -> Sql:
        return self._on_axis(cutoff.at(self.type)) if cutoff else literal(1e300)

    def parts(self) -> dict[str, Sql]:
        """For the statement. Ask last."""
        times = self._times(self.row, self.hop.link)
        time = sql("greatest({})", commas(times)) if times else literal(-1e300)
        totals = self._totals.items()
        return {
            "time": time,
            "sums": commas(sql("{} AS {}", *pair) for pair in totals),
            "running": commas(
                sql("coalesce(sum({0}) OVER so_far, 0)::float8 AS {0}", total)
                for _, total in totals
            ),
            "arrays": commas(sql("array_agg({0} ORDER BY time) AS {0}", t) for _, t in totals),
            "rows": self.query.clauses(self.row.source, indent="\n                "),
        }

    def _times(self, row: Row, came_by: Link) -> list[Sql]:
        """When a row and each that it hangs off became known. One with no time never does."""
        table, times = row.table, []
        if table.clock:
            time = self._on_axis(
                self._as_own(row.column(table.clock), table.columns[table.clock].type)
            )
            times.append(sql("coalesce({}, 'infinity')", time))
        for link in (parent for parent in table.parents if not parent.undoes(came_by)):
            parent = self.query.lookup(row, (link,), outer=not table.follows_parent)
            parent.filtered = False
            exists = parent.column(link.columns[0])
            its_times = self._times(parent, link)
            times += (sql("CASE WHEN {} IS NOT NULL THEN {} END", exists, t) for t in its_times)
        return times

    def _as_own(self, time: Sql, type: str) -> Sql:
        """A time in the axis's type. A day is known only once it has ended."""
        if type == self.type or type not in TIMES:
            return time
        if type == "date":
            time, type = sql("({} + 1 - interval '1 microsecond')", time), "timestamp"
        return Cutoff(self.graph, time, type).at(self.type)

    def _on_axis(self, time: Sql) -> Sql:
        return sql("date_part('epoch', {})" if self.type in TIMES else "({})::float8", time)


class Window:
    """The rows that one feature reads, for the target `probe`."""

    def __init__(self, history: History, hop: Hop) -> None:
        self.history = history
        self._conditions = [self.passes(test) for test in hop.tests if not test.is_window]
        self._end = self._rows_before(0.0)
        if hop.settled:
            self._end = self._rows_before(hop.settled, inclusive=True)
        ages = [
            test.value for test in hop.tests if test.is_window and isinstance(test.value, float)
        ]
        self._start = (
            sql("least({}, {})", self._rows_before(min(ages)), self._end) if ages else None
        )

    def value(self, field: Field) -> Sql:
        return self.history.query.value(self.history.row, field)

    def passes(self, test: Test) -> Sql:
        return compare(self.value(test.field), test.op, test.value)

    def count(self, *conditions: Sql) -> Sql:
        return self.total(sql("1"), *conditions)

    def total(self, value: Sql, *conditions: Sql) -> Sql:
        wanted = all_of([*self._conditions, *conditions])
        totals = self.history.total(sql("sum({}) FILTER (WHERE {})", value, wanted))
        ends = (sql("coalesce({}[{}], 0)", totals, end) for end in (self._end, self._start) if end)
        return sql("({})", join(" - ", ends))

    def _rows_before(self, age: float, inclusive: bool = False) -> Sql:
        """How many of the history's times lie before the one of this age."""
        length = round(age * self.history.unit, 6)
        edge = sql("(probe.cutoff - {})", literal(float(length)))
        if not inclusive:  # The float just below it.
            edge = sql("{0} - abs({0}) * 2.3e-16::float8 - 1e-300::float8", edge)
        return sql("width_bucket({}, times)", edge)


def _parent_copies(link: Link) -> list[str]:
    return [f"parent_{place}" for place in range(len(link.columns))]
