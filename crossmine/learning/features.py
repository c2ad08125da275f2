"""Decides which features of a relation are worth computing. This runs no SQL."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from crossmine.learning import windows
from crossmine.learning.profile import UNIQUE, Profile
from crossmine.learning.propagation import Relation
from crossmine.rules.predicates import Aggregate, Field, Test, reaches
from crossmine.schema.graph import Graph, Table

MAX_COMPARISONS = 4
MAX_CODED_ROWS = 100_000  # In a larger relation, a number's values are not tried as codes.


@dataclass(frozen=True)
class Measure:
    aggregate: Aggregate
    of: Field | Test | None = None
    only: Test | None = None  # Counts just the rows that pass.

    @property
    def column(self) -> Field | None:
        """The column that it sums up, unless it only counts rows."""
        return self.of if isinstance(self.of, Field) else None


@dataclass
class Summary:
    """Measures that one GROUP BY computes: over all rows, a recent window, or the latest rows."""

    measures: list[Measure]
    window: float | None = None
    latest: bool = False


@dataclass
class Plan:
    summaries: list[Summary] = field(default_factory=list)
    # Columns whose values are each tested for presence, less the values that measures cover.
    listed: dict[Field, tuple[str | float, ...]] = field(default_factory=dict)
    levels: dict[Field, list[tuple[str | float, ...]]] = field(default_factory=dict)
    skipped: dict[Field, str] = field(default_factory=dict)


class Planner:
    def __init__(self, graph: Graph, aggregates: bool, quantities: dict[str, Profile]) -> None:
        """`quantities` are the target's columns that others may be compared with."""
        self.graph, self.aggregates, self.quantities = graph, aggregates, quantities

    def plan(self, relation: Relation, active: bool, names: set[Field]) -> Plan:
        """An active relation is a narrower view of rows already described, so it gets less."""
        plan, usable = Plan(), {}
        for of, found in relation.profiles.items():
            if of.column and (levels := self._table(relation, of).columns[of.column].levels):
                plan.levels[of] = list(dict.fromkeys(filter(None, levels.values())))
            if found.skipped or of in names:
                plan.skipped |= {} if of in plan.levels else {of: found.skipped or UNIQUE}
            elif found.rows < relation.rows or found.distinct + (found.known < found.rows) > 1:
                usable[of] = found
        numbers = [of for of, found in usable.items() if found.numeric]
        numbers += self._comparisons(relation, usable)
        if not relation.path:
            plan.summaries = [Summary([Measure("value", of) for of in numbers])]
            plan.listed = {of: () for of, p in usable.items() if not p.numeric or p.codes}
            return plan
        tests = list(self._tests(relation, usable, plan))
        rows = [Measure("count"), *(Measure("count", only=test) for test in tests)]
        rows += [Measure(kind, of) for of in numbers if of.column for kind in ("min", "max")]
        if not self.aggregates:
            plan.summaries = [Summary(rows)]
            return plan
        own = [of for of in numbers if self._is_quantity(relation, of) and not of.via]
        rows += [Measure("avg", of) for of in numbers if of.column]
        rows += [Measure("sum", of) for of in own]
        plan.summaries = [Summary(rows)]
        if not active:
            rows += [Measure("avg", test) for test in tests]
            rows += [Measure("spread", of) for of in own]
            rows += [
                Measure("distinct", f)
                for f, p in usable.items()
                if not p.numeric and p.distinct > 2
            ]
            kinds = [t for t in tests if not t.field.via and not usable[t.field].numeric]
            compared = [of for of in numbers if of.minus]
            plan.summaries += self._recent(relation, own, compared, kinds)
        return plan

    def _tests(
        self, relation: Relation, usable: dict[Field, Profile], plan: Plan
    ) -> Iterator[Test]:
        """A test for each value of the columns that have few. The others go to `plan.listed`."""
        for of, found in usable.items():
            if 0 < found.known < found.rows:
                yield Test(of, "null")
            coded = found.codes and self._is_quantity(relation, of)
            if not found.numeric or (coded and relation.rows <= MAX_CODED_ROWS):
                yield from (Test(of, "in", (value,)) for value in found.values)
                unseen = not found.numeric and found.rows < relation.rows
                if unseen or not found.values:
                    plan.listed[of] = found.values

    def _recent(
        self, relation: Relation, own: list[Field], compared: list[Field], kinds: list[Test]
    ) -> Iterator[Summary]:
        if not (relation.clock and relation.ages):
            return
        hop, clock = relation.clock
        table = reaches(relation.path[hop].link.table, clock.via)
        for window in windows.recent(windows.ladder(self.graph, table), relation.ages):
            measures = [Measure("count"), *(Measure("count", only=test) for test in kinds)]
            measures += [Measure(kind, of) for of in own for kind in ("min", "max", "avg", "sum")]
            measures += [Measure(kind, of) for of in compared for kind in ("min", "avg")]
            yield Summary(measures, window=window)
        if hop == len(relation.path) - 1:
            subjects: list[Field | Test] = [*own, *compared, *kinds]
            yield Summary([Measure("latest", of) for of in subjects], latest=True)

    def _comparisons(self, relation: Relation, usable: dict[Field, Profile]) -> list[Field]:
        """Differences from a quantity of the target, where the two are of like size."""
        pairs = []
        for of, found in usable.items():
            if not (found.continuous and self._is_quantity(relation, of)):
                continue
            low, *_, middle, high = found.quantiles
            for column, theirs in self.quantities.items():
                typical = theirs.quantiles[3]
                same = not relation.path and not of.via and str(of.column) >= column
                if low < typical < high and not same and not (relation.path and of.via):
                    distance = abs(typical - middle) / (high - low)
                    pairs.append((distance, Field(of.column, of.via, minus=column)))
        return [of for _, of in sorted(pairs, key=lambda pair: pair[0])[:MAX_COMPARISONS]]

    def _table(self, relation: Relation, of: Field) -> Table:
        start = relation.path[-1].link.table if relation.path else self.graph.target
        return self.graph.tables[reaches(start, of.via)]

    def _is_quantity(self, relation: Relation, of: Field) -> bool:
        """As opposed to an age, a difference or a category."""
        table = self._table(relation, of)
        if of.column in (None, table.clock, table.until) or of.minus:
            return False
        return table.columns[str(of.column)].kind == "number"
