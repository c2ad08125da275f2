"""The pool of candidate predicates: built from relations in SQL, and kept there as ID sets."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from msgspec.structs import replace

from crossmine.database.compose import Sql, commas, literal, sql, statement
from crossmine.database.lanes import Lanes
from crossmine.database.session import Record
from crossmine.learning.bits import Bits, BitsDumper, Layout
from crossmine.learning.features import Measure, Plan, Summary
from crossmine.learning.propagation import Relation
from crossmine.learning.targets import Floats, Mask
from crossmine.rules import values
from crossmine.rules.predicates import (
    Feature,
    Field,
    Match,
    Operator,
    Path,
    Predicate,
    Test,
    narrowed,
)

# Quantiles to cut at, closer together in the tails.
GRID = [0.0, 0.02, 0.05, 0.1, 0.17, 0.26, 0.37, 0.5, 0.63, 0.74, 0.83, 0.9, 0.95, 0.985]
COUNTS = [1, 2, 4, 8]  # The thresholds on how often one of a column's many values occurs.
MAX_VALUES = 10_000  # Of one column. The commonest are kept.
ROUNDING = 2e-7  # The relative error of a `real`, the coarsest type that is summed.
MAX_MEASURES = 300  # In one statement.
LISTING = 4  # Listing a column's values takes about as long as this many measures.
OPERATORS: dict[str, Operator] = {">": ">=", "<": "<", "n": "null"}


@dataclass(slots=True)
class Entry:
    """A feature of the pool."""

    feature: Feature
    lane: int  # The connection that holds its numbers and candidates.
    size: int  # How many conditions it amounts to.
    test: Test | None = None  # The value that it counts or looks for.
    dense: bool = False  # Whether `crossmine_feature` has its number for each target.
    whole: bool = False
    family: list[int] = field(default_factory=list)  # The features for the column's other values.


@dataclass(slots=True)
class Choice:
    """A candidate that the search has picked."""

    feature: int
    op: str
    cut: float
    negated: bool
    gain: float
    holds: Mask
    members: Sequence[int] = ()  # The features of the values, if it tests for a set of them.


class Pool:
    def __init__(self, lanes: Lanes, size: int, carried: list[str]) -> None:
        self.lanes, self.carried = lanes, carried
        self.layout = Layout(size)
        self.entries: list[Entry] = []
        self._cut = 0  # The features before this one have their candidates.
        self._summaries: list[tuple[int, Sql]] = []  # With their lanes.
        self._listings: list[tuple[list[int], Callable[[], range]]] = []
        self._load = [0.0] * len(lanes)  # The work that each lane has been given.
        lanes.session.register(Bits, BitsDumper)
        lanes.later(lambda second: second.register(Bits, BitsDumper))
        lanes.everywhere(statement("candidates.create"))

    def add(self, relation: Relation, plan: Plan, size: int) -> list[int]:
        """A relation's features. The next `cut` computes them, and adds the listed values."""
        first, lanes = len(self.entries), self._deal(relation, plan)
        families: dict[tuple[Field, float | None], list[int]] = {}
        for summary in plan.summaries:
            batches: dict[tuple[int, int], dict[int, Measure]] = {}
            for number, measure in enumerate(summary.measures):
                entry = self._entry(relation, summary, measure, lanes[measure.column], size)
                if measure.only and measure.only.op == "in":
                    entry.family = families.setdefault((measure.only.field, summary.window), [])
                    entry.family.append(len(self.entries))
                batch = batches.setdefault((entry.lane, number // MAX_MEASURES), {})
                batch[len(self.entries)] = measure
                self.entries.append(entry)
            for (lane, _), measures in batches.items():
                self._summaries.append((lane, self._summarise(relation, summary, measures)))
        features = list(range(first, len(self.entries)))
        for of, covered in plan.listed.items():
            listing = (relation, of, covered, size, families.get((of, None), []))
            self._listings.append((features, partial(self._list_values, *listing)))
        for of, levels in plan.levels.items():
            self._listings.append(
                (features, partial(self._list_levels, relation, of, levels, size))
            )
        return features

    def cut(self) -> None:
        """Compute the features added since the last call, and turn them into candidates."""
        length = self.layout.length
        stride = Bits.of(np.arange(length) % 4 == 0)
        # The second lane's work comes first, since it is only queued.
        for lane in sorted({lane for lane, _ in self._summaries}, reverse=True):
            for query in (query for own, query in self._summaries if own == lane):
                self.lanes.run(lane, query)
            thresholds = statement("candidates.thresholds")
            self.lanes.run(lane, thresholds, self._cut, GRID, length, stride)
        for features, list_values in self._listings:
            features += list_values()
        self._summaries, self._listings, self._cut = [], [], len(self.entries)

    def sets(self, lane: int, rows: Sql, cost: float, counted: bool) -> list[Any]:
        """Store candidates for the values in rows of (ID, value). Each needs the next entry."""
        query = statement("candidates.values", rows=rows, bit=self.layout.bit_position(sql("id")))
        empty = Bits.of(np.zeros(self.layout.length, bool))
        support = 1 if self.layout.size < 50 else max(3, self.layout.size // 1000)
        parameters = (
            len(self.entries),
            empty,
            COUNTS if counted else [1],
            support,
            MAX_VALUES,
            cost,
        )
        return [value for (value,) in self.lanes.rows([lane], query, *parameters, prepare=False)]

    def ask(self, features: Iterable[int], query: Sql, *parameters: object) -> list[Record]:
        """A query's rows, from each lane that holds any of the features."""
        return self.lanes.rows({self.entries[id].lane for id in features}, query, *parameters)

    def holds(self, feature: int, op: str, cut: float) -> Mask:
        """The targets on one side of any cut, on the grid or not."""
        [(sides,)] = self.ask([feature], statement("candidates.sides"), feature, cut)
        return np.equal(np.frombuffer(sides.encode(), np.uint8), ord(op))

    def best_line(
        self, features: list[int], residuals: Floats, rows: Mask
    ) -> tuple[int, Floats] | None:
        """The feature that best follows the residuals of `rows`, and its value for every target."""
        if not np.ptp(residuals[rows]):
            return None
        levels = 128 + residuals / np.abs(residuals[rows]).max() * 127
        sent = np.where(rows, levels.round(), 0).astype(np.uint8).tobytes()
        found = sorted(self.ask(features, statement("gain.line"), features, sent))
        return next(((feature, np.array(numbers, float)) for _, feature, numbers in found), None)

    def predicates(self, choices: Sequence[Choice]) -> list[Predicate]:
        """The choices as data, each threshold moved to the roundest number in its gap."""
        cuts = list(dict.fromkeys((c.feature, c.cut) for c in choices if self._has_threshold(c)))
        gaps = {}
        if cuts:
            features, values = map(list, zip(*cuts, strict=True))
            found = self.ask(features, statement("candidates.gaps"), features, values)
            gaps = {(feature, cut): (low, high, nulls) for feature, cut, low, high, nulls in found}
        return [self._predicate(c, gaps.get((c.feature, c.cut))) for c in choices]

    def _has_threshold(self, choice: Choice) -> bool:
        return self.entries[choice.feature].dense and choice.op != "n" and not choice.members

    def _predicate(self, choice: Choice, gap: tuple[float, float, bool] | None) -> Predicate:
        entry, op, negated = self.entries[choice.feature], OPERATORS[choice.op], choice.negated
        feature, threshold, never_null = entry.feature, choice.cut, True
        if isinstance(feature.of, Match):
            return Predicate(feature, ">=", 1.0, negated)
        if gap:
            low, high, nulls = gap
            threshold, never_null = roundest(low, high, entry.whole), not nulls
        elif entry.test and op != "null":
            members = [self.entries[id].test for id in choice.members] or [entry.test]
            wanted = sorted(v for m in members if m and isinstance(m.value, tuple) for v in m.value)
            if not feature.path:
                return Predicate(feature, "in", tuple(wanted), negated)
            *hops, last = feature.path
            where = (*last.where[:-1], replace(entry.test, value=tuple(wanted)))
            feature = replace(feature, path=(*hops, replace(last, where=where)))
            threshold = float(math.ceil(choice.cut))
        else:
            return Predicate(feature, "null", negated=negated)
        # "No row is above 5" is true of a target with no rows, so that negation must stay one.
        if negated and never_null and feature.aggregate not in ("min", "max"):
            return Predicate(feature, "<" if op == ">=" else ">=", threshold)
        return Predicate(feature, op, threshold, negated)

    def _deal(self, relation: Relation, plan: Plan) -> dict[Field | None, int]:
        """A lane for each column's aggregates, and under None for the counts of values.

        Those stay together, so that values can form sets. Listing them is waited for, which is
        best done in the first lane.
        """
        work = Counter(measure.column for s in plan.summaries for measure in s.measures)
        each = relation.rows + 8 * self.layout.size
        lanes: dict[Field | None, int] = {None: min(relation.lanes)}
        self._load[lanes[None]] += (work.pop(None, 0) + LISTING * len(plan.listed)) * each
        for column, amount in work.most_common():
            lanes[column] = lane = min(relation.lanes, key=self._load.__getitem__)
            self._load[lane] += amount * each
        return lanes

    def _entry(
        self, relation: Relation, summary: Summary, measure: Measure, lane: int, size: int
    ) -> Entry:
        path, kind, of, only = relation.path, measure.aggregate, measure.of, measure.only
        if summary.window and relation.clock:
            hop, clock = relation.clock
            path = narrowed(path, Test(clock, "<=", summary.window), hop)
        feature = Feature(narrowed(path, only) if only else path, kind, of)
        test = only or (of if isinstance(of, Test) and kind == "avg" else None)
        return Entry(feature, lane, size, test, dense=True)

    def _summarise(self, relation: Relation, summary: Summary, measures: dict[int, Measure]) -> Sql:
        rows = sql("{} r", relation.table)
        if summary.window:
            rows = sql("{} WHERE {}", rows, values.compare(sql("age"), "<=", summary.window))
        elif summary.latest:  # The aggregate would find these rows too, but more slowly.
            newest = "{0} WHERE (id, age) IN (SELECT id, min(age) FROM {0} GROUP BY id)"
            rows = sql(newest, rows)
        columns, arrays, features = [], [], []
        for id, measure in measures.items():
            kind, of, only = measure.aggregate, measure.of, measure.only
            value = relation.value(of, self.carried) if of else None
            where = relation.condition(only, self.carried) if only else None
            if isinstance(of, Test) and kind == "avg":
                value = values.share(relation.condition(of, self.carried))
            elif relation.path:
                value = values.aggregate(kind, value, sql("age"), where)
            columns.append(sql("({})::float8 AS m{}", value or sql(""), id))
            filled = values.over_no_rows(kind, sql("m{}", id))
            arrays.append(sql("array_agg({}) AS a{}", filled, id))
            features.append(sql("({}, {}, a{})", id, self._describe(relation, id, summary), id))
        group = sql(" GROUP BY id" if relation.path else "")
        return statement(
            "candidates.summarise",
            summary=sql("SELECT id, {} FROM {}{}", commas(columns), rows, group),
            size=self.layout.size,
            arrays=commas(arrays),
            features=commas(features),
        )

    def _describe(self, relation: Relation, id: int, summary: Summary) -> Sql:
        """What `crossmine_feature` says of a feature, other than its numbers."""
        entry = self.entries[id]
        kind, of = entry.feature.aggregate, entry.feature.of
        found = relation.profiles[Field(of.column, of.via)] if isinstance(of, Field) else None
        rounded = kind in ("sum", "avg", "spread") or bool(isinstance(of, Field) and of.minus)
        noise = ROUNDING * (found.scale if found else 1) * rounded
        entry.whole = kind not in ("avg", "spread") and (
            not found or not found.numeric or found.whole
        )
        nullable = kind == "value" and found is not None and found.known < found.rows
        sides = commas(map(literal, (kind != "min", kind == "min" or nullable)))
        extras = (kind not in ("value", "min", "max") and not entry.test, summary.window, rounded)
        cost = complexity(
            relation.path,
            entry.size,
            entry.test.field if entry.test else entry.feature.field,
            sum(map(bool, extras)),
        )
        return sql("{}, {}, {}", literal(noise), sides, literal(cost))

    def _list_values(
        self,
        relation: Relation,
        of: Field,
        covered: tuple[str | float, ...],
        size: int,
        family: list[int],
    ) -> range:
        first, column, lane = len(self.entries), relation.columns[of], min(relation.lanes)
        rows = sql("SELECT id, {} FROM {} r", column, relation.table)
        # The target's own missing category is listed like a value. Elsewhere measures cover it.
        if covered:
            rows = sql("{} WHERE NOT {}", rows, values.compare(column, "in", covered))
        elif relation.path or relation.profiles[of].numeric:
            rows = sql("{} WHERE {} IS NOT NULL", rows, column)
        for value in self.sets(
            lane, rows, complexity(relation.path, size, of), bool(relation.path)
        ):
            if value is None:
                self.entries.append(Entry(Feature((), "value", of), lane, size))
            else:
                family.append(len(self.entries))
                self.entries.append(_tested(relation, Test(of, "in", (value,)), lane, size, family))
        return range(first, len(self.entries))

    def _list_levels(
        self, relation: Relation, of: Field, levels: list[tuple[str | float, ...]], size: int
    ) -> range:
        """A level of a hierarchy is as simple as one value, though it tests for many."""
        first, lane = len(self.entries), min(relation.lanes)
        members = (sql("({}, {})", i, literal(v)) for i, level in enumerate(levels) for v in level)
        query = "SELECT id, level FROM {} r JOIN (VALUES {}) m (level, member) ON member = {}"
        rows = sql(query, relation.table, commas(members), relation.columns[of])
        for i in self.sets(lane, rows, complexity(relation.path, size, of), bool(relation.path)):
            self.entries.append(_tested(relation, Test(of, "in", levels[i]), lane, size, []))
        return range(first, len(self.entries))


def _tested(relation: Relation, test: Test, lane: int, size: int, family: list[int]) -> Entry:
    feature = Feature((), "value", test.field)
    if relation.path:
        feature = Feature(narrowed(relation.path, test), "count")
    return Entry(feature, lane, size, test, family=family)


def complexity(path: Path, size: int, of: Field | None, extras: int = 0) -> float:
    """How much harder a feature is to read than a plain test. One more condition counts as 1."""
    extras += len(of.via) + bool(of.minus) if of else 0
    return size - 1 + max(0, len(path) - 1) / 2 + extras / 8


def roundest(low: float, high: float, whole: bool = False) -> float:
    """The number with the fewest digits that is above `low` and at most `high`.

    Unless the values are whole, it keeps clear of both ends, so that rounding error in a sum
    cannot carry a value across it.
    """
    gap = high - low
    if whole and low.is_integer() and high.is_integer():
        low += min(gap, 1) / 2
    else:
        low, high = low + gap / 10, high - gap / 10
    if low <= 0 <= high:
        return 0.0
    middle = (low + high) / 2
    for digits in range(-math.ceil(math.log10(abs(middle))), 400):
        for share in (1, 2):  # Whole steps, then halves: 2,500 is rounder than 2,400.
            if low <= (value := round(middle * share, digits) / share) <= high:
                return value
    return middle
