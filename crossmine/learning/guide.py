"""What the task's knowledge allows and prefers while a rule is grown."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache

from crossmine.learning.candidates import Choice, Pool
from crossmine.rules.predicates import Feature, Field
from crossmine.rules.subjects import meanings
from crossmine.schema.graph import Graph
from crossmine.task import Knowledge

MONOTONE = ("value", "min", "max", "avg", "sum", "latest")
SIDES = {">": 1, "<": -1, "n": 0}


class Guide:
    """Speaks of features by their IDs in the pool."""

    def __init__(self, graph: Graph, pool: Pool, knowledge: Knowledge) -> None:
        self.graph, self.entries, self.knowledge = graph, pool.entries, knowledge
        self.directs = bool(knowledge.increasing or knowledge.decreasing)
        self.meanings = cache(lambda id: meanings(graph, pool.entries[id].feature))

    def preferred(self, features: Iterable[int]) -> list[int]:
        wanted = features if self.knowledge.prefer else ()
        return [id for id in wanted if all(meaning.preferred for meaning in self.meanings(id))]

    def having(self, kind: str, features: Iterable[int]) -> list[int]:
        """Those with a column of a type or a group."""
        return [id for id in features if any(kind in (m.role, m.group) for m in self.meanings(id))]

    def missing(self, features: list[int]) -> list[str]:
        """The types and groups that a rule of these features still needs."""
        return [kind for kind in self.knowledge.require if not self.having(kind, features)]

    def allowed(self, features: Iterable[int]) -> list[int]:
        """A column with a direction may be used only by features that rise with it."""
        return [id for id in features if not self.directs or self._is_monotone(id)]

    def direction(self, id: int) -> int:
        """The sign that an allowed feature's effect must have, or 0."""
        return sum(meaning.direction for meaning in self.meanings(id)) if self.directs else 0

    def permits(self, choices: Iterable[Choice], effect: float) -> bool:
        """Whether a rule may raise the score, if `effect` is positive, or lower it."""
        return all(
            self.direction(c.feature) * SIDES[c.op] * (-effect if c.negated else effect) >= 0
            for c in choices
        )

    def _is_monotone(self, id: int) -> bool:
        if not any(meaning.direction for meaning in self.meanings(id)):
            return True
        entry = self.entries[id]
        feature, of = entry.feature, entry.feature.of
        if feature.aggregate not in MONOTONE or not isinstance(of, Field) or entry.test:
            return False
        # It must be the column that is summed up, not one that picks rows or is subtracted.
        picking = meanings(self.graph, Feature(feature.path, "count")) if feature.path else []
        if of.minus:
            picking.append(self.graph.tables[self.graph.target].columns[of.minus].meaning)
        return not any(meaning.direction for meaning in picking)
