"""Answers a pattern query level by level, extending only what may still lead to a solution."""

from __future__ import annotations

import logging
from dataclasses import dataclass, replace

import numpy as np

from crossmine.database.compose import Sql, commas, join, name, names, sql, statement
from crossmine.database.lanes import Lanes
from crossmine.database.session import blaming
from crossmine.errors import InputError
from crossmine.patterns.occurrences import Ints, Occurrences
from crossmine.patterns.query import Facts, Flags, Numbers, PatternQuery
from crossmine.rules.predicates import Pattern
from crossmine.rules.query import Row, sampled
from crossmine.schema.graph import Graph
from crossmine.task import Search

MAX_SETS = 30
PILOT = 8  # One in this many opponents is counted first, to find the patterns that cannot emerge.
PILOT_FROM = 2_000  # Opponents.
# Estimates for these joins are poor, and any other way than hashing can be very slow.
SETTINGS = {"enable_mergejoin": "off", "default_statistics_target": "10"}

progress = logging.getLogger("crossmine.progress")


@dataclass
class Result:
    solutions: dict[Pattern, list[int]]  # With their counts in each set.
    sizes: list[int]
    candidates: int


@dataclass
class Level:
    """Patterns of one length, with bounds on their counts."""

    patterns: list[Pattern]
    parents: Ints
    symbols: Ints
    low: Numbers
    high: Numbers


def find(
    lanes: Lanes,
    graph: Graph,
    query: PatternQuery,
    settings: Search,
    sets: list[Sql],
    where: Sql,
    sample: Sql | None = None,
) -> Result:
    """`sets` and `where` are conditions on the target's row. The query's own sets come first."""
    if len(sets) > MAX_SETS:
        raise InputError(f"There are {len(sets)} sets, and the limit is {MAX_SETS}.")
    table, key = graph.tables[graph.target], graph.key
    bits = (sql("CASE WHEN {} THEN {} ELSE 0 END", s, 1 << i) for i, s in enumerate(sets))
    only = "EXISTS (SELECT FROM {} sample WHERE {})"
    members = statement(
        "patterns.members",
        keys=commas(sql("{} AS key_{}", name("t", column), i) for i, column in enumerate(key)),
        key=names(key),
        sets=join(" + ", bits) or sql("0"),
        target=name(table.schema, table.name),
        where=where,
        only=sql(only, sample, sampled(graph, Row(table, "t"))) if sample else sql("true"),
    )
    with lanes.savepoint(rollback=True):
        with blaming("[sets]"):
            lanes.session.run(members)
        lanes.share(sql("crossmine_member"))
        lanes.everywhere(sql("ANALYZE crossmine_member"))
        lanes.later(lambda second: second.configure(**SETTINGS))
        lanes.session.configure(**SETTINGS)
        return Searcher(lanes, graph, query, settings, len(sets)).run()


class Searcher:
    def __init__(
        self, lanes: Lanes, graph: Graph, query: PatternQuery, settings: Search, sets: int
    ):
        self.lanes, self.query, self.settings, self.sets = lanes, query, settings, sets
        self.sizes = self._sizes(sql("true"))
        self.longest = float(settings.max_length or np.inf)
        self.candidates = 0
        nowhere = np.zeros((1, sets))
        if (
            query.may_hold(Facts(self.sizes, nowhere, nowhere, np.inf, np.inf)).any()
            and not settings.max_length
        ):
            raise InputError(
                f"Nothing bounds the query {query.text!r}: endless patterns that occur nowhere"
                " would satisfy it. Add a least count or support, a greatest length, or `within`."
            )
        self.stages = [
            (Occurrences(lanes, graph, query.source, stage, members), self._sizes(members))
            for stage, members in enumerate(self._stages())
        ]

    def run(self) -> Result:
        first, _ = self.stages[0]
        first.name_symbols(self.settings.max_candidates + 1)
        none = np.zeros(1, np.int64)
        level = Level([()], none, none, self.sizes[None], self.sizes[None])
        solutions: dict[Pattern, list[int]] = {}
        while (level := self._extend(level)).patterns:
            found = f"{len(level.patterns):,} patterns of length {len(level.patterns[0])}"
            progress.info("Counting %s; %s solutions so far", found, f"{len(solutions):,}")
            holds, leads = self._count(level)
            for place in np.flatnonzero(holds):
                pattern = self.query.order.canonical(level.patterns[place])
                solutions[pattern] = level.low[place].astype(int).tolist()
            if not leads.any():
                break
            first.carry(level.parents[leads], level.symbols[leads], np.flatnonzero(leads))
        return Result(solutions, self.sizes.astype(int).tolist(), self.candidates)

    def _stages(self) -> list[Sql]:
        """First a set in which every solution must occur, if there is one. Then the opponents."""
        for column in np.argsort(self.sizes[: len(self.query.sets)], kind="stable"):
            high = np.where(np.arange(self.sets) == column, 0, self.sizes)[None]
            if not self.query.may_hold(Facts(self.sizes, 0 * high, high, 1, self.longest)).any():
                inside = sql("sets & {} > 0", 1 << int(column))
                rest = sql("sets > 0 AND NOT {}", inside)
                opponents = self._sizes(rest).sum()
                if opponents < PILOT_FROM or not self.settings.growth_pruning:
                    return [inside, rest] if opponents else [inside]
                pilot = sql("id / 2 % {} = 0", PILOT)
                return [inside, sql("{} AND {}", rest, pilot), sql("{} AND NOT {}", rest, pilot)]
        return [sql("true")]

    def _extend(self, shorter: Level) -> Level:
        """The extensions that occur in the first stage, less those that its counts rule out."""
        (first, size), allowed = self.stages[0], self.settings.max_candidates - self.candidates
        parents, symbols, mixes, targets = first.extensions(allowed + 1)
        order = np.lexsort((symbols, parents))
        parents, symbols = parents[order], symbols[order]
        fresh = np.ones(len(order), bool)
        fresh[1:] = (parents[1:] != parents[:-1]) | (symbols[1:] != symbols[:-1])
        self.candidates += int(fresh.sum())
        if self.candidates > self.settings.max_candidates:
            raise InputError(
                f"The search passed {self.settings.max_candidates:,} candidates. Ask for more"
                " support or less length, or raise `max_candidates` under [search]."
            )
        low = self._tally(fresh.cumsum() - 1, mixes[order], targets[order], int(fresh.sum()))
        parents, symbols = parents[fresh], symbols[fresh]
        high = np.minimum(low + self.sizes - size, shorter.high[parents])
        length = len(shorter.patterns[0]) + 1
        facts = Facts(self.sizes, low, high, length, length)
        kept = self.query.may_hold(facts) | self._leads(facts) | (not self.settings.support_pruning)
        pairs = zip(parents[kept].tolist(), symbols[kept].tolist(), strict=True)
        patterns = [(*shorter.patterns[parent], first.elements[symbol]) for parent, symbol in pairs]
        return Level(patterns, parents[kept], symbols[kept], low[kept], high[kept])

    def _count(self, level: Level) -> tuple[Flags, Flags]:
        """Count in the other stages. Returns which are solutions, and which may lead to one."""
        length, settings = len(level.patterns[0]), self.settings
        facts = Facts(self.sizes, level.low, level.high, length, length, level.patterns)
        unseen = np.tile(self.sizes - self.stages[0][1], (len(level.patterns), 1))
        for occurrences, size in self.stages[1:]:
            counted, leads = self.query.may_hold(facts), self._leads(facts)
            if not (settings.support_pruning and settings.growth_pruning):
                counted |= leads | (not settings.support_pruning)
            else:  # A pattern that has failed is only carried, unless its counts may stop that too.
                counted |= leads & ~self._leads(replace(facts, high=level.low))
            kept = counted | leads
            occurrences.carry(level.parents[kept], level.symbols[kept], np.flatnonzero(kept))
            level.low += self._tally(*occurrences.count(counted), len(counted))
            unseen[counted] -= size
            np.minimum(level.high, level.low + unseen, out=level.high)
        return self.query.may_hold(facts), self._leads(facts)

    def _leads(self, facts: Facts) -> Flags:
        """Whether an extension may be a solution. It occurs in no more targets than its pattern."""
        high = facts.high
        if not self.settings.support_pruning:
            high = np.where(high > 0, self.sizes, 0)
        longer = Facts(
            self.sizes, 0 * high, high, facts.shortest + 1, self.longest, facts.patterns, True
        )
        return self.query.may_hold(longer) & (facts.shortest < self.longest)

    def _tally(self, patterns: Ints, mixes: Ints, targets: Ints, count: int) -> Numbers:
        counts = np.zeros((count, self.sets))
        for column in range(self.sets):
            counts[:, column] = np.bincount(patterns, targets * (mixes >> column & 1), count)
        return counts

    def _sizes(self, members: Sql) -> Numbers:
        query = sql("SELECT sets, count(*) FROM crossmine_member WHERE {} GROUP BY 1", members)
        mixes, targets = np.array(self.lanes.session.rows(query), np.int64).reshape(-1, 2).T
        return self._tally(0 * mixes, mixes, targets, 1)[0]  # type: ignore[no-any-return]
