"""SQL that follows paths from a row, hiding whatever the target could not have known."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import LiteralString

from crossmine.database.compose import Sql, all_of, commas, join, literal, name, sql, trusted
from crossmine.rules import values
from crossmine.rules.predicates import Feature, Field, Has, Hop, Lookups, Test
from crossmine.schema.graph import TIMES, Graph, Link, Table

Namer = Callable[[Sql, Field], Sql]


@dataclass(eq=False)
class Row:
    """One occurrence of a table in a query."""

    table: Table
    alias: str
    renamed: dict[str, str] = field(default_factory=dict)  # For its copy in a temp table.
    used: dict[str, None] = field(default_factory=dict)
    filtered: bool = True  # Whether the task's filter applies.
    stand_in: Sql | None = None  # A copy of the rows that matter, to be read instead.

    def column(self, column: str) -> Sql:
        self.used[column] = None
        return name(self.alias, self.renamed.get(column, column))

    def same(self, column: str, copy: Sql) -> Sql:
        """Whether a key column equals a copy of it."""
        facts = self.table.columns[column]
        return values.equal(copy, self.column(column), facts, facts, theirs_is_key=True)

    def source(self) -> Sql:
        """Its FROM item. Ask last: a subquery lists the columns in use and no others."""
        return (
            sql("{} AS {}", self.stand_in, name(self.alias)) if self.stand_in else self.original()
        )

    def original(self) -> Sql:
        table = name(self.table.schema, self.table.name)
        condition = self.table.filter if self.filtered else None
        expressions = {c: self.table.columns[c].expression for c in self.used}
        if condition or any(expressions.values()):
            # The task's SQL sees only its own table here, so its bare names are unambiguous.
            columns = commas(
                sql("{} AS {}", trusted(text), name(c)) if text else name(c)
                for c, text in expressions.items()
            )
            where = sql(" WHERE {}", trusted(condition)) if condition else sql("")
            table = sql("(SELECT {} FROM {}{})", columns, table, where)
        return sql("{} AS {}", table, name(self.alias))


@dataclass
class Joined:
    row: Row
    conditions: list[Sql]
    outer: bool
    before: Sql  # A FROM item that the conditions need.


class Placer:
    """Is told of each row that a statement joins. On one server there is nothing to do."""

    def arrive(self, row: Row, start: Row, link: Link, keys: list[Sql]) -> None:
        """`row` is joined to `start` on `keys`."""

    def narrow(self, row: Row, rows: Callable[[Callable[[], Sql]], Sql]) -> None:
        """Only those of its rows matter that FROM and WHERE find, given the statement's start."""

    @contextmanager
    def subquery(self) -> Iterator[None]:
        """The rows that arrive meanwhile are those of a correlated subquery."""
        yield

    def complete(self, select: Sql, most: int | None = None) -> Sql:
        """The statement as it is to be run. With `most`, it stops at that many rows."""
        return select


class Scope:
    """What a statement's parts share: the target's cut-off, key and values, and the aliases."""

    def __init__(
        self, graph: Graph, cutoff: Sql | None, key: list[Sql], target: Callable[[str], Sql]
    ) -> None:
        self.graph, self.key, self.target = graph, key, target
        self.cutoff = values.Cutoff(graph, cutoff) if cutoff else None
        self.aliases = {"t", "band", "each"}
        self.placer = Placer()

    @classmethod
    def of_target(cls, graph: Graph) -> tuple[Scope, Row]:
        """The scope of a statement that starts from the target table itself, as `t`."""
        row = Row(graph.tables[graph.target], "t", filtered=False)

        def target(column: str) -> Sql:
            return values.number(row.column(column), row.table.columns[column].type)

        cutoff = row.column(graph.as_of) if graph.as_of else None
        return cls(graph, cutoff, list(map(row.column, graph.key)), target), row

    def alias(self, wanted: str) -> str:
        stem = wanted.encode()[:50].decode(errors="ignore")
        alias, number = stem, 1
        while alias in self.aliases:
            number += 1
            alias = f"{stem}_{number}"
        self.aliases.add(alias)
        return alias


class Query:
    """A FROM clause in the making."""

    def __init__(self, scope: Scope, correlated: bool = False) -> None:
        self.scope, self.graph = scope, scope.graph
        self.correlated = correlated  # Whether it runs once for each row of an outer query.
        self.joined: list[Joined] = []
        self.after: list[Sql] = []  # FROM items that follow the joins.
        self.where: list[Sql] = []
        self._lookups: dict[tuple[Row, Link], Row] = {}

    def hop(self, start: Row, hop: Hop) -> Row:
        row = self._join(
            self.lookup(start, hop.via, outer=False), hop.link, outer=False, within=hop.within
        )
        self.where += [self.condition(row, condition) for condition in hop.where]
        return row

    def lookup(self, row: Row, via: Lookups, outer: bool = True) -> Row:
        for link in via:
            if (row, link) not in self._lookups:
                self._lookups[row, link] = self._join(row, link, outer)
            row = self._lookups[row, link]
        return row

    def value(self, start: Row, of: Field) -> Sql:
        row, cutoff = self.lookup(start, of.via), self.scope.cutoff
        if of.column is None:
            return sql(
                "CASE WHEN {} IS NOT NULL THEN 1::float8 END", row.column(of.via[-1].columns[0])
            )
        column, value = row.table.columns[of.column], row.column(of.column)
        if cutoff and (passed := list(self._passed(row, column.inputs, cutoff))):
            value = sql("(CASE WHEN {} THEN {} END)", all_of(passed), value)
        if cutoff and (column.type in TIMES or of.column in (row.table.clock, row.table.until)):
            return cutoff.age(value, column.type, column.known_ahead)
        if column.kind == "category":
            return values.category(value, column.type)
        value = values.number(value, column.type)
        return sql("({} - {})", value, self.scope.target(of.minus)) if of.minus else value

    def condition(self, row: Row, condition: Test | Has) -> Sql:
        if isinstance(condition, Test):
            return values.compare(self.value(row, condition.field), condition.op, condition.value)
        inner = Query(self.scope, correlated=True)
        with self.scope.placer.subquery():
            inner.hop(row, condition.hop)
        return sql("EXISTS (SELECT {})", inner.clauses())

    def summary(self, start: Row, rows: list[Row], feature: Feature, named: Namer) -> Sql:
        """A feature's aggregate, in a query that has followed its path without the tests.

        `named` is given the SQL of each field, and returns a name by which to refer to it.
        """

        def value(row: Row, of: Field | Test) -> Sql:
            if isinstance(of, Test):
                return values.indicator(passes(row, of))
            return named(self.value(row, of), of)

        def passes(row: Row, test: Test) -> Sql:
            return values.compare(value(row, test.field), test.op, test.value)

        last, hops = rows[-1] if rows else start, zip(rows, feature.path, strict=True)
        tests = [passes(row, c) for row, hop in hops for c in hop.where if isinstance(c, Test)]
        where = all_of(tests) if tests else None
        if isinstance(feature.of, Test) and feature.aggregate == "avg":
            return values.share(passes(last, feature.of), where)
        clock = clock_of(self.graph, feature.path[-1].link) if feature.path else None
        return values.aggregate(
            feature.aggregate,
            value(last, feature.of) if isinstance(feature.of, Field | Test) else None,
            value(last, clock) if clock and feature.aggregate == "latest" else None,
            where,
        )

    def clauses(self, start: Callable[[], Sql] | None = None, indent: LiteralString = " ") -> Sql:
        """FROM and WHERE. Without `start`, the first join becomes a condition on the outer row."""
        joined, where = self.joined, self.where
        if start:
            lines = [sql("FROM {}", start())]
        else:
            first, *joined = joined
            lines, where = [sql("FROM {}", first.row.source())], first.conditions + where
        for item in joined:
            kind = sql("LEFT JOIN" if item.outer else "JOIN")
            on = all_of(item.conditions)
            lines.append(sql("{}{} {} ON {}", item.before, kind, item.row.source(), on))
        lines += self.after
        if where:
            lines.append(sql("WHERE {}", all_of(where)))
        return join(indent, lines)

    def uncut(self, start: Row, link: Link) -> Sql:
        """Join all the rows of a link, and return the condition that would have cut them."""
        row, keys = self._matched(start, link)
        self.joined.append(Joined(row, keys, outer=False, before=sql("")))
        return all_of(self._timely(row) + self._held(row, link))

    def _passed(self, row: Row, inputs: tuple[str, ...], cutoff: values.Cutoff) -> Iterator[Sql]:
        """A derived column is unknown while any time that it reads is."""
        for column in inputs:
            facts = row.table.columns[column]
            if (facts.type in TIMES or column == row.table.until) and not facts.known_ahead:
                own = (
                    row.table is self.graph.tables[self.graph.target] and column == self.graph.as_of
                )
                form = "{} <= {}" if own else "{} < {}"
                yield sql(form, row.column(column), cutoff.at(facts.type))

    def _join(self, start: Row, link: Link, outer: bool, within: float | None = None) -> Row:
        row, keys = self._matched(start, link)
        item = Joined(row, keys + self._timely(row), outer, sql(""))
        if within and (cutoff := self.scope.cutoff) and (clock := row.table.clock):
            time, type = row.column(clock), row.table.columns[clock].type
            item.conditions.append(sql("{} >= {}", time, cutoff.less(within, type)))
            if not self.correlated:
                # Time is cut into bands as long as the window, which lies in two of them. With the
                # band as a join key, a hash join does not pair every target with every row.
                item.before = sql("CROSS JOIN (VALUES (0), (1)) AS band (back) ")
                form, unit = ("date_part('epoch', {})", 86400) if type in TIMES else ("{}", 1)
                ours, theirs = (sql(form, moment) for moment in (time, cutoff.at(type)))
                band = "floor({1} / {0}) = floor({2} / {0}) - band.back"
                item.conditions.append(sql(band, literal(float(within * unit + 1)), ours, theirs))
                earlier = Query(self.scope)
                earlier.joined, earlier.where = list(self.joined), list(item.conditions)
                earlier.after = [item.before]
                self.scope.placer.narrow(row, earlier.clauses)
        item.conditions += self._held(row, link)
        self.joined.append(item)
        return row

    def _matched(self, start: Row, link: Link) -> tuple[Row, list[Sql]]:
        table = self.graph.tables[link.table]
        row = Row(table, self.scope.alias(table.name))
        keys = [
            values.equal(
                start.column(ours),
                row.column(theirs),
                start.table.columns[ours],
                table.columns[theirs],
                theirs_is_key=link.up,
            )
            for ours, theirs in zip(link.source_columns, link.columns, strict=True)
        ]
        self.scope.placer.arrive(row, start, link, keys)
        return row, keys

    def _timely(self, row: Row) -> list[Sql]:
        if not (cutoff := self.scope.cutoff):
            return []
        table, conditions = row.table, []
        if table.clock:
            moment = cutoff.at(table.columns[table.clock].type)
            conditions.append(sql("{} < {}", row.column(table.clock), moment))
        if table.until:
            moment = cutoff.at(table.columns[table.until].type)
            conditions.append(sql("({0} IS NULL OR {0} >= {1})", row.column(table.until), moment))
        return conditions

    def _held(self, row: Row, came_by: Link) -> list[Sql]:
        """The rows that it hangs off must be visible too."""
        table, conditions = row.table, []
        # The row that we came from is visible, or is the target's own.
        for link in (parent for parent in table.parents if not parent.undoes(came_by)):
            with self.scope.placer.subquery():
                parent, keys = self._matched(row, link)
                parent.filtered = False
                visible = all_of(self._timely(parent) + self._held(parent, link))
            if link.table == self.graph.target:  # A target's own row hides nothing from it.
                own = all_of(map(parent.same, self.graph.key, self.scope.key))
                visible = sql("({} OR {})", visible, own)
            if table.follows_parent:
                form = "EXISTS (SELECT FROM {} WHERE {} AND {})"
            else:
                form = "NOT EXISTS (SELECT FROM {} WHERE {} AND ({}) IS NOT TRUE)"
            conditions.append(sql(form, parent.source(), all_of(keys), visible))
        return conditions


def clock_of(graph: Graph, came_by: Link) -> Field | None:
    """The field that holds the age of the rows that a link leads to, if they have one."""
    table = graph.tables[came_by.table]
    if table.clock:
        return Field(table.clock)
    for link in table.parents if table.follows_parent else ():
        if not link.undoes(came_by) and (clock := clock_of(graph, link)):
            return Field(clock.column, (link, *clock.via))
    return None


def sampled(graph: Graph, target: Row) -> Sql:
    """Joins a row of the target table to a copy of its key, key_0, key_1..., aliased `sample`."""
    return all_of(target.same(c, sql("sample.key_{}", i)) for i, c in enumerate(graph.key))


def among(graph: Graph, target: Row, sample: Sql) -> Sql:
    """The OFFSET lets Citus send the sample to its workers."""
    rows = sql(
        "(SELECT {} FROM {} s OFFSET 0)",
        commas(sql("key_{}", i) for i in range(len(graph.key))),
        sample,
    )
    return sql("EXISTS (SELECT FROM {} sample WHERE {})", rows, sampled(graph, target))
