"""Decides what is worth computing over a relation, from a glance at its columns."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

from crossmine.features.feature import Feature
from crossmine.features.kinds import KINDS
from crossmine.features.profile import RelationProfile
from crossmine.paths import windows
from crossmine.paths.path import (
    Field,
    Lookups,
    Path,
    Test,
    Values,
    column_at,
    is_owned,
    narrowed,
    reaches,
    table_at,
)
from crossmine.schema.graph import TIMES, Graph, Meaning, Skip
from crossmine.search import profiling
from crossmine.search.profiling import FEW_VALUES, ColumnProfile
from crossmine.search.propagation import Propagator, Relation

MAX_DIFFERENCES = 4  # For one relation. Pairs of columns would otherwise swamp the columns.
MAX_CODED_ROWS = 100_000  # In a larger relation, trying numbers as codes costs more than it finds.
# A looked-up text names its row, and is no category, unless this many nearer rows share each.
ROWS_PER_NAME = 4

Profiles = dict[Field, ColumnProfile]


@dataclass
class Work:
    features: list[Feature]
    listed: dict[Field, Values]  # Columns whose values are each counted, but for these values.
    levels: dict[Field, list[Values]]  # Columns with a hierarchy, whose levels are each counted.
    skipped: dict[str, Skip]  # By `table.column`.


def fields(graph: Graph, path: Path, lookups: list[Lookups]) -> list[Field]:
    """Those that rules may use. They go by name, so that a table's layout cannot change a model."""
    found = []
    for via in lookups:
        table = graph.tables[table_at(graph, path, via)]
        if via and not via[-1].up:
            found.append(Field(None, via))
        for name, column in sorted(table.columns.items()):
            if not path and not via:
                usable = not column.skipped and name != graph.as_of
            elif name == table.clock:  # Only its past is seen, whatever reads its future.
                usable = column.skipped not in (Skip.IGNORED, Skip.FORBIDDEN)
            else:
                usable = not column.skipped
            has_no_age = column.type in TIMES and graph.cutoff_type not in (None, *TIMES)
            if usable and not has_no_age:
                found.append(Field(name, via))
    return found


class Planner:
    def __init__(self, propagator: Propagator, aggregates: bool) -> None:
        self.propagator, self.graph = propagator, propagator.graph
        self.kinds = [kind for kind in KINDS if aggregates or not kind.is_aggregate]
        self.aggregates = aggregates
        session = propagator.workers.session
        self._texts = cache(lambda table: profiling.of_texts(session, self.graph.tables[table]))

    def work(self, relation: Relation, active: bool) -> Work:
        work, usable = Work([], {}, {}, {}), Profiles()
        tests = relation.path[-1].tests if relation.path else []
        fixed = [test.field for test in tests if test.op in ("in", "null")]
        for field, found in relation.profiles.items():
            column = column_at(self.graph, relation.path, field)
            if column and column.levels and field not in fixed:
                work.levels[field] = list(dict.fromkeys(filter(None, column.levels.values())))
            cause = found.skipped or (Skip.UNIQUE if self._is_name(relation, field) else None)
            is_constant = found.rows == relation.rows and found.distinct + found.has_nulls <= 1
            is_constant |= field in fixed
            if cause and field not in work.levels:
                table = table_at(self.graph, relation.path, field.via)
                work.skipped[f"{table}.{field.column}"] = cause
            elif not cause and not is_constant:
                usable[field] = found
        profile = self._profile(relation, usable, active)
        work.features = [feature for kind in self.kinds for feature in kind.propose(profile)]
        work.listed = dict(self._listed(relation, usable))
        return work

    def _profile(self, relation: Relation, usable: Profiles, active: bool) -> RelationProfile:
        path = relation.path
        # That a looked-up row exists is a number of the target, but only a test of other rows.
        numbers = [f for f, found in usable.items() if found.numeric and (f.column or not path)]
        differences = self._differences(relation, usable)
        tests = list(self._tests(relation, usable))
        return RelationProfile(
            path=path,
            numbers=numbers + differences,
            amounts=[f for f in numbers if self._is_amount(path, f) and not f.via],
            differences=differences,
            categories=[
                f for f, found in usable.items() if not found.numeric and found.distinct > 2
            ],
            tests=tests,
            kinds=[test for test in tests if not test.field.via and not usable[test.field].numeric],
            windows=self._windows(relation) if self.aggregates and not active else [],
            dated=relation.clock is not None and relation.clock[0] == len(path) - 1,
            active=active,
        )

    def _tests(self, relation: Relation, usable: Profiles) -> Iterator[Test]:
        for field, found in usable.items():
            if found.known and found.has_nulls:
                yield Test(field, "null")
            if self._has_values(relation, field):
                yield from (Test(field, "in", (value,)) for value in found.values)

    def _listed(self, relation: Relation, usable: Profiles) -> Iterator[tuple[Field, Values]]:
        """The columns that have values with no features yet, and the values that do have them."""
        for field, found in usable.items():
            if not relation.path:
                if not found.numeric or found.may_be_codes:
                    yield field, ()
            elif self._has_values(relation, field):
                some_unseen = not found.numeric and found.rows < relation.rows
                if some_unseen or not found.values:
                    yield field, found.values

    def _has_values(self, relation: Relation, field: Field) -> bool:
        """Whether rules may test a field of a path's rows for single values."""
        found = relation.profiles[field]
        may_be_codes = found.may_be_codes and self._is_amount(relation.path, field)
        return not found.numeric or (may_be_codes and relation.rows <= MAX_CODED_ROWS)

    def _windows(self, relation: Relation) -> list[Path]:
        """Those that hold about an eighth and about half of the rows."""
        if not (relation.clock and relation.ages and (ages := relation.ages.quantiles)):
            return []
        hop, clock = relation.clock
        lengths = windows.lengths(self.graph, reaches(relation.path[hop].link.table, clock.via))
        nearest = {
            min(lengths, key=lambda length: abs(math.log(length / age)))
            for age in (ages.eighth, ages.median)
            if age > 0
        }
        shorter = sorted(length for length in nearest if length < ages.high)
        return [narrowed(relation.path, Test(clock, "<=", length), hop) for length in shorter]

    def _differences(self, relation: Relation, usable: Profiles) -> list[Field]:
        """From an amount of the target, where the two are of like size. The likest come first."""
        path, distances = relation.path, {}
        for field, found in usable.items():
            is_amount = found.continuous and self._is_amount(path, field)
            if not (is_amount and found.quantiles) or (path and field.via):
                continue
            low, _, median, high = found.quantiles
            for column, theirs in self.propagator.carried.items():
                is_mirrored = not path and not field.via and str(field.column) >= column
                if theirs.quantiles and low < theirs.quantiles.median < high and not is_mirrored:
                    distance = abs(theirs.quantiles.median - median) / (high - low)
                    distances[Field(field.column, field.via, minus=column)] = distance
        return sorted(distances, key=distances.__getitem__)[:MAX_DIFFERENCES]

    def _is_amount(self, path: Path, field: Field) -> bool:
        """As opposed to an age or a category."""
        table = self.graph.tables[table_at(self.graph, path, field.via)]
        if field.column is None or field.column in (table.clock, table.until):
            return False
        return table.columns[field.column].kind == "number"

    def _is_name(self, relation: Relation, field: Field) -> bool:
        """Whether a looked-up text merely names its row, as a customer's e-mail does.

        Below the target such texts are kept, as they say which products or words a target has. So
        is one that the task speaks of, or that many nearer rows share, as they do a country.
        """
        found = relation.profiles[field]
        is_below = bool(relation.path) and is_owned(relation.path)
        if is_below or not field.via or found.numeric or found.distinct <= FEW_VALUES:
            return False
        table, column = field.via[-1].table, str(field.column)
        own = self._texts(table)[column]
        if own.skipped != Skip.UNIQUE:
            return own.skipped is not None
        nearer = self._texts(field.via[0].table).values()
        is_shared = any(profile.rows >= ROWS_PER_NAME * own.rows for profile in nearer)
        is_known = self.graph.tables[table].columns[column].meaning != Meaning()
        return not (is_shared or is_known)
