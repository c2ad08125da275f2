"""The language of rules.

A predicate compares a feature, which is one value for each target, with a constant. A feature sums
up the rows at the end of a path. Tests on a path's hops all speak of the same row, which is how a
rule says "an order line above 5,000 whose item is of kind K".
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from crossmine.schema.graph import Link

Operator = Literal[">=", "<", "<=", "in", "null"]
Aggregate = Literal["value", "count", "sum", "avg", "min", "max", "spread", "distinct", "latest"]
Constant = float | tuple[str | float, ...] | None
Lookups = tuple[Link, ...]  # Each leads to at most one row.


class Data(Struct, frozen=True, cache_hash=True, omit_defaults=True, forbid_unknown_fields=True):
    """Hashable, so that it can key caches, and stored as JSON."""


class Field(Data, frozen=True, tag="field"):
    """A value of a row, or of a row that it looks up. Dates are ages at the cut-off."""

    column: str | None  # None stands for the looked-up row itself: 1 if there is one.
    via: Lookups = ()
    minus: str | None = None  # A column of the target to subtract.


class Test(Data, frozen=True, tag="test"):
    """The row's field compares so with a constant."""

    field: Field
    op: Operator
    value: Constant = None


class Has(Data, frozen=True, tag="has"):
    """The row leads to at least one row by a hop."""

    hop: Hop


class Hop(Data, frozen=True):
    """Some lookups, then a link to many rows, of which those that pass `where` are kept."""

    link: Link
    via: Lookups = ()
    where: tuple[Test | Has, ...] = ()
    within: float | None = None  # The greatest age, for a history too long to read whole.

    def links(self) -> Iterator[Link]:
        yield from (*self.via, self.link)
        for condition in self.where:
            yield from condition.hop.links() if isinstance(condition, Has) else condition.field.via

    def fields(self) -> Iterator[tuple[str, Field]]:
        for condition in self.where:
            if isinstance(condition, Has):
                yield from condition.hop.fields()
            else:
                yield self.link.table, condition.field


Path = tuple[Hop, ...]


class Text(Data, frozen=True, tag="text"):
    """The characters of a column of the target."""

    column: str

    def parts(self) -> Iterator[tuple[Path, Field]]:
        yield (), Field(self.column)


class Events(Data, frozen=True, tag="events"):
    """A path's rows, in order."""

    path: Path
    event: Field
    arguments: tuple[Field, ...]
    order: tuple[Field, ...]
    gaps: bool

    def parts(self) -> Iterator[tuple[Path, Field]]:
        yield from ((self.path, field) for field in (self.event, *self.arguments))


class Fragments(Data, frozen=True, tag="fragments"):
    """A graph whose nodes are a path's rows."""

    path: Path
    node_label: Field
    edges: Link  # From a node to the edges that start at it.
    far_end: Link  # From an edge to its other node.
    edge_label: Field | None

    def parts(self) -> Iterator[tuple[Path, Field]]:
        yield self.path, self.node_label
        yield (*self.path, Hop(self.edges)), self.edge_label or Field(None, (self.far_end,))


Source = Text | Events | Fragments
# An element is the edge that leads to it (or ""), its label, and a term for each argument: a
# constant, None for anything, or the number of the earlier argument, from 1, that it must equal.
Element = tuple[str | int | None, ...]
Pattern = tuple[Element, ...]


class Match(Data, frozen=True, tag="match"):
    """The target contains a pattern."""

    source: Source
    pattern: Pattern


class Feature(Data, frozen=True):
    """An aggregate over a path's rows, or with no path the value of a field of the target."""

    path: Path
    aggregate: Aggregate
    # A test counts as 1 or 0, so its average is a share. So does a match, which needs no path.
    of: Field | Test | Match | None = None

    @property
    def field(self) -> Field | None:
        if isinstance(self.of, Test):
            return self.of.field
        return None if isinstance(self.of, Match) else self.of

    def links(self) -> Iterator[Link]:
        for hop in self.path:
            yield from hop.links()
        yield from self.field.via if self.field else ()
        if isinstance(self.of, Match):
            source = self.of.source
            for path, field in source.parts():
                yield from Feature(path, "value", field).links()
            yield from [source.far_end] if isinstance(source, Fragments) else ()

    def fields(self, target: str) -> Iterator[tuple[str, Field]]:
        """Each field that it reads, with the table whose row it starts from."""
        for hop in self.path:
            yield from hop.fields()
        if self.field:
            yield self.path[-1].link.table if self.path else target, self.field
        for path, field in self.of.source.parts() if isinstance(self.of, Match) else ():
            yield from Feature(path, "value", field).fields(target)


class Predicate(Data, frozen=True):
    """Does not hold where the feature is NULL, so that its negation does."""

    feature: Feature
    op: Operator
    value: Constant = None
    negated: bool = False


def narrowed(path: Path, condition: Test | Has, at: int = -1) -> Path:
    """The path with one more condition on a hop, by default the last."""
    hops = list(path)
    hops[at] = replace(hops[at], where=(*hops[at].where, condition))
    return tuple(hops)


def untested(path: Path) -> Path:
    """The path without its tests. Features on the same such path can share one scan."""
    return tuple(
        replace(hop, where=tuple(c for c in hop.where if isinstance(c, Has))) for hop in path
    )


def is_owned(path: Path) -> bool:
    """Whether each of the path's rows belongs to one target: it only runs down foreign keys."""
    return not any(link.up for hop in path for link in (*hop.via, hop.link))


def reaches(table: str, via: Lookups) -> str:
    """The table that lookups from `table` end at."""
    return via[-1].table if via else table
