"""Tuple-ID propagation: carries the targets' IDs along a path, one temp table for each hop."""

from __future__ import annotations

from dataclasses import dataclass, field
from itertools import count

from crossmine.database.compose import Sql, all_of, commas, name, sql
from crossmine.database.lanes import Lanes
from crossmine.learning import profile
from crossmine.learning.profile import Profile
from crossmine.rules import values
from crossmine.rules.cluster import Cluster
from crossmine.rules.predicates import Field, Lookups, Path, Test, reaches, untested
from crossmine.rules.query import Query, Row, Scope, among, clock_of, sampled
from crossmine.schema.graph import Link
from crossmine.schema.sources import Sources

MAX_ROWS = 5_000_000  # In one temp table. This bounds the temp space.
MAX_FIELDS = profile.MAX_COLUMNS  # In one temp table, so that a row fits in a page.
MAX_CARRIED = 4  # Quantities of the target that travel with its ID, to be compared with.


class TooManyRows(Exception):
    """The sample reaches more rows by some path than a temp table may hold."""


@dataclass(eq=False)
class Relation:
    """A temp table with a row for each (target ID, row that it reaches by `path`)."""

    path: Path
    table: Sql
    rows: int
    columns: dict[Field, Sql]
    clock: tuple[int, Field] | None  # The hop and field that its column `age` comes from.
    profiles: dict[Field, Profile] = field(default_factory=dict)
    ages: Profile | None = None
    source: Relation | None = None  # The relation that it is made from...
    creation: Sql | None = None  # ...and how, for a lane that does not have it yet.
    lanes: set[int] = field(default_factory=set)

    def put_in(self, lanes: Lanes, lane: int) -> None:
        if lane not in self.lanes and self.creation:
            if self.source:
                self.source.put_in(lanes, lane)
            lanes.run(lane, self.creation)
            self.lanes.add(lane)

    def value(self, of: Field | Test, carried: list[str]) -> Sql:
        if isinstance(of, Test):
            return values.indicator(self.condition(of, carried))
        column = self.columns[Field(of.column, of.via)]
        return sql("({} - target_{})", column, carried.index(of.minus)) if of.minus else column

    def condition(self, test: Test, carried: list[str]) -> Sql:
        return values.compare(self.value(test.field, carried), test.op, test.value)


class Propagator:
    """Builds each relation once, for all rules, classes and folds."""

    def __init__(self, lanes: Lanes, sources: Sources, size: int) -> None:
        self.lanes, self.graph, self.size = lanes, sources.graph, size
        self.cluster = Cluster(self.graph, sources.entries)
        self.carried: list[str] = []
        self._built: dict[tuple[Path, tuple[Field, ...]], Relation] = {}
        self._first: dict[Path, Relation] = {}
        self._numbers = count()
        # The target's key travels too, if rows elsewhere must tell its row from other targets'.
        tables = self.graph.tables.values()
        needed = any(link.table == self.graph.target for t in tables for link in t.parents)
        self._own_key = [sql("own_{}", i) for i in range(len(self.graph.key)) if needed]

    def relations(self, path: Path, fields: list[Field]) -> list[Relation]:
        """The path's rows with these fields: in one table, unless they are too many for one."""
        starts = range(0, len(fields) or 1, MAX_FIELDS)
        return [self._relation(path, tuple(fields[i : i + MAX_FIELDS])) for i in starts]

    def rows(self, path: Path) -> int:
        return self._first[path].rows if path in self._first else MAX_ROWS

    def origin(self, path: Path, targets: int | None = None) -> tuple[Scope, Row, Sql]:
        """A place to join on from: the scope, the row and the FROM item of a relation.

        With `targets`, it has the rows of only so many.
        """
        relation = self._first.get(path) or self._relation(path, ())
        relation.put_in(self.lanes, self.lanes.current)
        table, rows = path[-1].link.table if path else self.graph.target, relation.table
        if targets:
            rows = sql("(SELECT * FROM {} r WHERE id < {})", rows, targets)
        row = Row(self.graph.tables[table], "t", self._keys(table))
        cutoff = sql("t.cutoff") if self.graph.as_of else None
        key = [sql("t.{}", column) for column in self._own_key]
        scope = Scope(self.graph, cutoff, key, lambda c: sql("t.target_{}", self.carried.index(c)))
        self.cluster.from_temp_table(scope, row, rows)
        return scope, row, sql("{} t", rows)

    def probe(
        self, path: Path, via: Lookups, link: Link, targets: int, most: int
    ) -> tuple[int, int]:
        """How many rows, up to `most`, the first few targets join, and how many they may see."""
        scope, start, source = self.origin(path, targets)
        query = Query(scope)
        visible = query.uncut(query.lookup(start, via), link)
        rows = sql("SELECT {} AS seen {} LIMIT {}", visible, query.clauses(lambda: source), most)
        count = sql("SELECT count(*), count(*) FILTER (WHERE seen) FROM ({}) r", rows)
        [(joined, seen)] = self.lanes.session.rows(scope.placer.complete(count, most))
        return joined, seen

    def _relation(self, path: Path, fields: tuple[Field, ...]) -> Relation:
        if (path, fields) not in self._built:
            columns = {field: sql("c{}", i) for i, field in enumerate(fields)}
            table = sql("crossmine_relation_{}", next(self._numbers))
            relation = Relation(path, table, 0, columns, self._clock(path))
            rows = self._filtered(relation) or self._joined(relation)
            create = "CREATE TEMP TABLE {} ON COMMIT DROP AS {} LIMIT {}"
            relation.creation = sql(create, table, rows, MAX_ROWS + 1)
            if not path:  # Every lane starts from it.
                relation.lanes = set(range(len(self.lanes)))
                relation.rows = self.lanes.everywhere(relation.creation)
            else:
                relation.lanes = {self.lanes.current}
                relation.rows = self.lanes.session.run(relation.creation)
            if relation.rows > MAX_ROWS:
                raise TooManyRows(path)
            if whole := self._built.get((untested(path), fields)):  # A part is like its whole.
                relation.profiles, relation.ages = whole.profiles, whole.ages
            else:
                self._profile(relation)
            if not self._first:
                self._carry(relation)
            self._built[path, fields] = relation
            self._first.setdefault(path, relation)
        return self._built[path, fields]

    def _filtered(self, relation: Relation) -> Sql | None:
        """Tests on the last hop need no new join, if its untested rows are at hand."""
        path, fields = relation.path, tuple(relation.columns)
        whole = self._built.get(((*path[:-1], *untested(path[-1:])), fields))
        tests = [c for hop in path[-1:] for c in hop.where if isinstance(c, Test)]
        if not whole or any(Field(t.field.column, t.field.via) not in fields for t in tests):
            return None
        relation.source = whole
        whole.put_in(self.lanes, self.lanes.current)
        passed = all_of(whole.condition(test, self.carried) for test in tests)
        return sql("SELECT * FROM {} WHERE {}", whole.table, passed)

    def _joined(self, relation: Relation) -> Sql:
        path, columns = relation.path, []
        if path:
            scope, start, source = self.origin(path[:-1])
            relation.source = self._first[path[:-1]]
            query = Query(scope)
            row = query.hop(start, path[-1])
            columns += [sql("t.id"), sql("t.cutoff")]
            columns += [sql("t.target_{}", i) for i in range(len(self.carried))]
            if relation.clock:
                hop, clock = relation.clock
                age = query.value(row, clock) if hop == len(path) - 1 else sql("t.age")
                columns.append(sql("{} AS age", age))
        else:
            scope, row = Scope.of_target(self.graph)
            query = Query(scope)
            scope.aliases.add("sample")
            self.cluster.from_some_targets(
                scope, row, among(self.graph, row, sql("crossmine_target"))
            )
            columns += [sql("sample.id"), sql("sample.cutoff")]
            columns += [
                sql("{} AS target_{}", scope.target(c), i) for i, c in enumerate(self.carried)
            ]
        table = path[-1].link.table if path else self.graph.target
        columns += [sql("{} AS {}", *pair) for pair in zip(scope.key, self._own_key, strict=False)]
        columns += [sql("{} AS {}", row.column(c), name(k)) for c, k in self._keys(table).items()]
        columns += [sql("{} AS {}", query.value(row, f), c) for f, c in relation.columns.items()]
        if not path:
            same = sampled(self.graph, row)
            source = sql("crossmine_target sample JOIN {} ON {}", row.source(), same)
        select = sql("SELECT {} {}", commas(columns), query.clauses(lambda: source))
        return scope.placer.complete(select)

    def _keys(self, table: str) -> dict[str, str]:
        """The columns by which IDs can travel on from a table, and their names in temp tables."""
        columns = dict.fromkeys(c for link in self.graph.links[table] for c in link.source_columns)
        return {column: f"key_{i}" for i, column in enumerate(columns)}

    def _clock(self, path: Path) -> tuple[int, Field] | None:
        """Undated rows are as old as the last dated row on the way to them."""
        clocks = [(i, clock_of(self.graph, hop.link)) for i, hop in enumerate(path)]
        return next(((i, clock) for i, clock in reversed(clocks) if clock), None)

    def _profile(self, relation: Relation) -> None:
        """Only visible rows are looked at, so the future cannot sway any choice of features."""
        if not relation.rows:
            return
        table = relation.path[-1].link.table if relation.path else self.graph.target
        columns = [(c, self._is_numeric(table, f)) for f, c in relation.columns.items()]
        if relation.clock:
            columns.append((sql("age"), True))
        # IDs are in random order. Some dozens of targets are seen, however many rows each has.
        first = max(30, self.size * profile.ROWS // relation.rows)
        rows = sql("{} WHERE id < {}", relation.table, first)
        found = profile.profile(self.lanes.session, rows, columns)
        relation.ages = found.pop() if relation.clock else None
        relation.profiles = dict(zip(relation.columns, found, strict=True))

    def _is_numeric(self, table: str, field: Field) -> bool:
        columns = self.graph.tables[reaches(table, field.via)].columns
        return field.column is None or columns[field.column].kind != "category"

    def _carry(self, root: Relation) -> None:
        """Let the target's first few quantities travel with its ID."""
        columns = self.graph.tables[self.graph.target].columns
        quantities = [
            field
            for field, found in root.profiles.items()
            if found.continuous and not field.via and columns[str(field.column)].kind == "number"
        ][:MAX_CARRIED]
        self.carried = [str(field.column) for field in quantities]
        copies = (sql(", {} AS target_{}", root.columns[f], i) for i, f in enumerate(quantities))
        root.table = sql("(SELECT *{} FROM {})", Sql("".join(copies)), root.table)
