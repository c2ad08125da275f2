"""The occurrences of one level's patterns, carried forward in temp tables as the learner's IDs are.

The targets are divided into stages, which are searched one after another, and among the lanes.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from crossmine.database.compose import Sql, commas, join, sql, statement
from crossmine.database.lanes import Lanes
from crossmine.errors import InputError
from crossmine.rules import walks
from crossmine.rules.predicates import Element, Source
from crossmine.rules.walks import Start, Walk
from crossmine.schema.graph import Graph

MAX_OCCURRENCES = 30_000_000  # Of one level, in one stage. This bounds the temp space.
Ints = NDArray[np.int64]


class Occurrences:
    """Of the members of one stage. An element goes by its `symbol`, which is a 64-bit hash."""

    def __init__(
        self, lanes: Lanes, graph: Graph, source: Source, stage: int, members: Sql
    ) -> None:
        """`members` is a condition on the rows of `crossmine_member`."""
        self.lanes, self.walk, self.both = lanes, Walk(source), range(len(lanes))
        self.steps = sql("crossmine_steps_{}", stage)
        self.tables = [sql("crossmine_occurrences_{}_{}", stage, turn) for turn in range(2)]
        self.elements: dict[int, Element] = {}
        self.symbol = sql("s.symbol")
        if self.walk.arity:
            terms = commas(self.walk.terms)
            self.symbol = sql("hash_array_extended(ARRAY[{}], s.symbol)", terms)
        for lane in reversed(self.both):
            mine = "(SELECT * FROM crossmine_member WHERE {} AND id % {} = {})"
            self._fill(lane, graph, source, sql(mine, members, len(lanes), lane))

    def extensions(self, most: int) -> tuple[Ints, Ints, Ints, Ints]:
        """Arrays of pattern, symbol, mix of sets and targets. A pair may come several times."""
        walk = self.walk
        element = (
            sql(", ARRAY[s.edge, s.label, {}] AS element", commas(walk.terms))
            if walk.arity
            else sql("")
        )
        found = sql(
            "SELECT {} o.pattern, {} AS symbol, s.sets, s.target{} FROM {}",
            self._distinct(),
            self.symbol,
            element,
            walk.extensions(self.tables[0], self.steps),
        )
        query = statement(
            "patterns.extensions",
            found=found,
            element=sql(", element" if walk.arity else ""),
            elements=sql("jsonb_object_agg(symbol, element)" if walk.arity else "NULL"),
            most=most,
        )
        answers = self.lanes.rows(self.both, query, prepare=False)
        for *_, elements in answers:
            self.elements |= {int(s): _element(*terms) for s, terms in (elements or {}).items()}
        return _column(answers, 0), _column(answers, 1), _column(answers, 2), _column(answers, 3)

    def name_symbols(self, most: int) -> None:
        if not self.walk.arity:
            query = sql("SELECT DISTINCT symbol, edge, label FROM {} LIMIT {}", self.steps, most)
            found = self.lanes.rows(self.both, query, prepare=False)
            self.elements = {symbol: (edge, label) for symbol, edge, label in found}

    def carry(self, patterns: Ints, symbols: Ints, numbers: Ints) -> None:
        """Replace the occurrences with those of these extensions."""
        walk, (old, new) = self.walk, self.tables
        earliest = walk.gaps and walk.arity  # A later end with the same values can lead to no more.
        query = statement(
            "patterns.carry",
            table=new,
            at=sql("min(s.there)" if earliest else "s.there"),
            state=walk.state,
            extensions=walk.extensions(old, self.steps),
            symbol=self.symbol,
            group=sql("GROUP BY 1, 2, 4, 5" if earliest else ""),
            most=MAX_OCCURRENCES + 1,
        )
        arrays = (f"{{{','.join(map(str, a.tolist()))}}}" for a in (patterns, symbols, numbers))
        if self.lanes.total(query, *arrays) > MAX_OCCURRENCES:
            raise InputError(
                f"The patterns of one length occur over {MAX_OCCURRENCES:,} times. Ask for more"
                " support or less length, or search fewer rows."
            )
        self.lanes.everywhere(sql("TRUNCATE {}; ANALYZE {} (pattern, target, at)", old, new))
        self.tables.reverse()

    def count(self, wanted: NDArray[np.bool_]) -> tuple[Ints, Ints, Ints]:
        """Arrays of pattern, mix of sets and targets."""
        query = statement("patterns.count", table=self.tables[0], distinct=self._distinct())
        answers = self.lanes.rows(self.both, query, wanted.tobytes(), prepare=False)
        return _column(answers, 0), _column(answers, 1), _column(answers, 2)

    def _distinct(self) -> Sql:
        """A target counts once. With gaps and no arguments it has one occurrence: the earliest."""
        return sql("" if self.walk.gaps and not self.walk.arity else "DISTINCT")

    def _fill(self, lane: int, graph: Graph, source: Source, members: Sql) -> None:
        steps = walks.steps(source, lambda: Start.sample(graph, members))
        create = "CREATE TEMP TABLE {} {} ON COMMIT DROP AS {}"
        coded = sql(
            "SELECT hashtextextended(label, hashtextextended(edge, 0)) AS symbol, m.sets, s.*"
            " FROM ({}) s JOIN crossmine_member m ON m.id = s.target",
            steps,
        )
        columns = sql("(pattern, target, at, state, sets)")
        statements = [
            sql(create, self.steps, sql(""), coded),
            sql(create, self.tables[0], columns, self.walk.roots(self.steps, sql("sets"))),
            sql(create, self.tables[1], columns, sql("TABLE {} LIMIT 0", self.tables[0])),
            sql("ANALYZE {} (symbol, sets, target, here, there), {}", self.steps, self.tables[0]),
        ]
        self.lanes.run(lane, join(";\n", statements))


def _column(answers: list[tuple[list[int] | None, ...]], place: int) -> Ints:
    return np.concatenate([np.array(answer[place] or (), np.int64) for answer in answers])


def _element(edge: str, label: str, *terms: str) -> Element:
    return (edge, label, *(t[1:] if t[0] == "=" else None if t == "*" else int(t) for t in terms))
