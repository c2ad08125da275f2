"""Mines a task's pattern query on a fit's training rows, and adds the solutions to the pool."""

from __future__ import annotations

from typing import NoReturn

import numpy as np

from crossmine.database.compose import array, literal, sql, trusted
from crossmine.errors import InputError
from crossmine.learning.candidates import Entry
from crossmine.learning.space import Space
from crossmine.learning.targets import Mask
from crossmine.patterns import search
from crossmine.patterns.query import ALL, PatternQuery
from crossmine.patterns.sources import locate
from crossmine.rules import values, walks
from crossmine.rules.predicates import Feature, Match
from crossmine.rules.walks import Start
from crossmine.schema.sources import Sources
from crossmine.task import Mining, Task

MAX_PATTERNS = 5_000
COMPLEXITY = 0.25


class Miner:
    def __init__(
        self, sources: Sources, mining: Mining | str, task: Task, classes: tuple[str, ...]
    ) -> None:
        """Each class is a set, under its own name."""
        if isinstance(mining, str):
            _refuse_stored(mining)
        self.graph, self.settings = sources.graph, mining.search
        self.where = trusted(task.where or "true")  # It may guard the label's SQL.
        label = values.label(self.graph, regression=False)
        self.sets = {c: sql("{} = {}", label, literal(c)) for c in classes} | {ALL: sql("true")}
        self.sets |= {name: trusted(condition) for name, condition in mining.sets.items()}
        self.query = PatternQuery(
            mining.query, locate(sources, mining), list(self.sets), _refuse_stored
        )

    def mine(self, space: Space, train: Mask, remarks: list[str]) -> list[int]:
        pool, graph, source = space.pool, self.graph, self.query.source
        ids = literal(array(np.flatnonzero(train).tolist()))
        sample = sql("(SELECT * FROM crossmine_target WHERE id = ANY ({}::int[]))", ids)
        sets = [self.sets[name] for name in self.query.sets]
        found = search.find(pool.lanes, graph, self.query, self.settings, sets, self.where, sample)
        patterns = sorted(found.solutions, key=lambda p: (len(p), repr(p)))[:MAX_PATTERNS]
        remarks.append(
            f"{len(found.solutions):,} patterns satisfy {self.query.text}"
            + f", and the shortest {MAX_PATTERNS:,} were tried"
            * (len(found.solutions) > MAX_PATTERNS)
        )
        if not patterns:
            return []
        # Matching needs no labels, so it is done for the held-out rows too.
        rows = walks.matches(source, patterns, lambda: Start.sample(graph, sql("crossmine_target")))
        first = len(pool.entries)
        for number in pool.sets(0, rows, COMPLEXITY, counted=False):
            pool.entries.append(
                Entry(Feature((), "count", Match(source, patterns[number - 1])), 0, 1)
            )
        return list(range(first, len(pool.entries)))


def _refuse_stored(name: str) -> NoReturn:
    raise InputError(
        f"[[patterns]]: the stored solutions of {name!r} were mined with every row's label, which"
        " would flatter the model. Give the query that they satisfy instead."
    )
