"""Whether the source tables' indexes can serve a model's joins, and which would be worth making."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from crossmine.database.compose import names
from crossmine.features.feature import Feature
from crossmine.paths.citus import Cluster
from crossmine.schema.catalog import Entry
from crossmine.schema.graph import Graph

Wanted = tuple[str, tuple[str, ...], str | None]  # A table, its join columns, and then its clock.


class Indexes:
    def __init__(self, graph: Graph, entries: dict[str, Entry], ignored: bool = False) -> None:
        """If they are `ignored`, queries are written as for tables that have none."""
        self.ignored = ignored
        self.graph, self.entries, self.cluster = graph, entries, Cluster(graph, entries)

    def serve(self, features: Iterable[Feature]) -> bool:
        """Whether a LATERAL subquery would be quick. Citus can run few."""
        if self.cluster or self.ignored:
            return False
        return all(self._exists(*index) for index in self.wanted(features))

    def advice(self, features: Iterable[Feature]) -> list[str]:
        wanted = self.wanted(features) | set(self._for_question())
        statements = (
            f"CREATE INDEX ON {entry.sql} ({names([*columns, *filter(None, [clock])])});"
            for table, columns, clock in wanted
            if not self._exists(table, columns, clock)
            if (entry := self.entries[table]).kind in "rpm"
        )
        return sorted(set(statements))

    def wanted(self, features: Iterable[Feature]) -> set[Wanted]:
        wanted: set[Wanted] = set()
        for feature in features:
            recent = {hop.link for hop in feature.path if hop.within}
            for link in (link for link in feature.links() if link.columns):
                clock = self.graph.tables[link.table].clock if link in recent else None
                wanted.add((link.table, link.columns, clock))
        return wanted

    def _for_question(self) -> Iterator[Wanted]:
        """To find the present, and whether a row qualifies at it."""
        if question := self.graph.question:
            yield from ((link.table, link.columns, None) for link in question.links)
            for table in question.clocks:
                facts, clock = self.graph.tables[table], str(self.graph.tables[table].clock)
                if not facts.columns[clock].expression:
                    yield table, (clock,), None

    def _exists(self, table: str, columns: tuple[str, ...], clock: str | None) -> bool:
        entry, count = self.entries[table], len(columns)
        return entry.tiny or any(
            set(index[:count]) == set(columns) and (not clock or clock in index[count : count + 1])
            for index in entry.indexes
        )
