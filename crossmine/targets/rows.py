"""The one source of target rows. Every statement that starts from the targets starts here.

A sample of targets is a query with their `id` and a copy of their key: `key_0`, `key_1`...
"""

from __future__ import annotations

from collections.abc import Callable

from crossmine.database.compose import Sql, all_of, commas, name, sql, trusted
from crossmine.paths.query import Row, Scope
from crossmine.schema import values
from crossmine.schema.graph import Graph

Only = Callable[[Row], Sql]  # Gives a condition on a target's row, to pick a few.


class TargetRows:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.table = graph.tables[graph.target]
        self.key = [sql("key_{}", place) for place in range(len(graph.key))]

    def row(self, alias: str = "t") -> Row:
        """The task's filter on this table applies only where a path comes back to it."""
        return Row(self.table, alias, filtered=False)

    def start(self) -> tuple[Scope, Row]:
        """The scope and the first row of a statement that follows paths from the targets."""
        row = self.row()

        def number(column: str) -> Sql:
            return values.number(row.column(column), self.table.columns[column].type)

        cutoff = row.column(self.graph.as_of) if self.graph.as_of else None
        return Scope(self.graph, cutoff, list(map(row.column, self.graph.key)), number), row

    def select(self, *conditions: Sql, **columns: Sql) -> Sql:
        """A subquery of the key and `columns`. Those and the conditions may be the task's SQL."""
        key = zip(map(name, self.graph.key), self.key, strict=True)
        listed = [sql("{} AS {}", column, copy) for column, copy in key]
        listed += [sql("{} AS {}", value, name(title)) for title, value in columns.items()]
        table = name(self.table.schema, self.table.name)
        return sql("(SELECT {} FROM {} WHERE {})", commas(listed), table, all_of(conditions))

    def expression(self, text: str) -> Sql:
        """For `select`: a column by its exact name, or else SQL over the row."""
        return name(text) if text in self.table.columns else trusted(text)

    def label(self, regression: bool) -> Sql:
        """For `select`: a number in a regression, and otherwise the text of the class."""
        value, type = self.expression(self.graph.label), self.graph.label_type
        if regression:
            return values.number(value, type)
        if type == "numeric":  # Otherwise 1.0 and 1.00 would be two classes.
            value = sql("trim_scale({})", value)
        return values.category(value, type)

    def key_hash(self) -> Sql:
        """For `select`: 64 bits that stand for the row, where its key is not to be kept."""
        return values.hashed(sql("ROW({})", commas(map(name, self.graph.key))))

    def copied_key(self, alias: str) -> Row:
        """A row of a sample, which answers to the names of the key's columns."""
        return Row(self.table, alias, dict(zip(self.graph.key, self.key, strict=True)))

    def matches(self, target: Row, alias: str = "sample") -> Sql:
        """Whether a row that has the key's columns is the one that a sample's row stands for."""
        copy = self.copied_key(alias)
        return all_of(target.same(column, copy.column(column)) for column in self.graph.key)

    def among(self, sample: Sql) -> Only:
        """Picks a sample's targets. The OFFSET lets Citus send the sample to its workers."""
        keys = sql("(SELECT {} FROM {} s OFFSET 0)", commas(self.key), sample)
        return lambda row: sql("EXISTS (SELECT FROM {} sample WHERE {})", keys, self.matches(row))

    def joined(self, sample: Sql, target: Row) -> Sql:
        """A FROM item of a sample, aliased `sample`, with the targets' own rows. Ask it last."""
        same = self.matches(target)
        return sql("{} sample JOIN {} ON {}", sample, target.source(), same)

    def key_text(self, target: Row) -> Sql:
        return sql("ROW({})::text", commas(map(target.column, self.graph.key)))
