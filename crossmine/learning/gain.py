"""Asks PostgreSQL which candidates gain most. The statements are in sql/gain.sql."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from crossmine.database.compose import Sql, array, join, sql, statement
from crossmine.database.session import Record
from crossmine.learning.bits import Bits
from crossmine.learning.candidates import Choice, Pool, roundest
from crossmine.learning.targets import Mask

Weights = NDArray[np.uint8]
LEADERS = 60
MAX_SET = 8
PRICE = 2  # Of a unit of complexity, in minimum gains.


@dataclass(frozen=True)
class Objective:
    """What a rule is grown for: a small whole weight on each target, for it or against it."""

    formula: Literal["foil", "newton"]
    positive: Weights
    negative: Weights
    bits: int = 1  # In a weight.
    prior: float = 1.0  # Added to a candidate's total weight, to hold back narrow ones.
    min_gain: float = 0.0  # What one more condition must gain.
    favours: int = 1  # With -1, the positive weights are for lowering the score.

    def ceiling(self) -> float:
        """The gain of a predicate that told the two sides apart perfectly."""
        p, n = float(self.positive.sum()), float(self.negative.sum())
        if self.formula == "foil":
            return p * math.log2((p + n) / p) if p else 0.0
        return max(p, n) ** 2 / (max(p, n) + self.prior) - (p - n) ** 2 / (p + n + self.prior)

    def within(self, covered: Mask) -> Objective:
        return replace(self, positive=self.positive * covered, negative=self.negative * covered)

    def effect(self, holds: Mask) -> int:
        """Positive if a rule that holds for these targets would raise their score."""
        if self.formula == "foil":
            return self.favours
        return int(self.positive[holds].sum()) - int(self.negative[holds].sum())


class Scorer:
    """Scores a pool's candidates against one objective."""

    def __init__(self, pool: Pool, objective: Objective) -> None:
        self.pool, self.objective = pool, objective
        sides = (objective.positive, objective.negative)
        self.totals = (
            *(float(side.sum()) for side in sides),
            objective.prior,
            PRICE * objective.min_gain,
        )
        self.planes = [
            pool.layout.pack(side & (1 << bit) > 0)
            for side in sides
            for bit in range(objective.bits)
        ]

    def survey(self, features: Mask) -> dict[int, float]:
        """The leading features among these, best first, with their gains."""
        pool, query = self.pool, self._statement("survey")
        parameters = (Bits.of(features), *self.totals, *self.planes)
        found = pool.lanes.rows(range(len(pool.lanes)), query, *parameters)
        pairs = (pair for ids, gains in found if ids for pair in zip(ids, gains, strict=True))
        return dict(sorted(pairs, key=lambda pair: (-pair[1], pair[0]))[:LEADERS])

    def best(self, features: Sequence[int]) -> Choice | None:
        """The best candidate on these features' grids."""
        for loss, feature, op, cut, negated, ids in self._ask("best", features, *self.planes):
            return Choice(feature, op, cut, negated, -loss, self.pool.layout.unpack(ids) ^ negated)
        return None

    def exact(self, features: Sequence[int]) -> Choice | None:
        """The best of all thresholds on these features."""
        weights = (self.objective.positive.tobytes(), self.objective.negative.tobytes())
        for loss, feature, op, negated, low, high in self._ask("exact", features, *weights):
            # Just under a round number, which targets outside this objective may have exactly.
            cut = roundest(low, high, self.pool.entries[feature].whole) - (high - low) / 1000
            return Choice(
                feature, op, cut, negated, -loss, self.pool.holds(feature, op, cut) ^ negated
            )
        return None

    def union(self, seed: Choice, values: Sequence[int]) -> Choice | None:
        """The best set of those features' values that lean as the value in `seed` does."""
        has = seed.holds ^ seed.negated
        p, n = (int(side[has].sum()) for side in (self.objective.positive, self.objective.negative))
        lean = 1.0 if p * self.totals[1] > n * self.totals[0] else -1.0
        for members, negated, gain, ids in self._ask("union", values, *self.planes, lean):
            holds = self.pool.layout.unpack(ids) ^ negated
            return Choice(members[0], ">", 1.0, negated, gain, holds, members)
        return None

    def _ask(self, question: str, features: Sequence[int], *more: object) -> list[Record]:
        """The lanes' answers, the best first."""
        query = self._statement(question)
        return sorted(self.pool.ask(features, query, array(features), *self.totals, *more))

    def _statement(self, question: str) -> Sql:
        return _statement(question, self.objective.formula, self.objective.bits)


@cache
def _statement(question: str, formula: str, bits: int) -> Sql:
    def total(first: int) -> Sql:
        counts = (sql("bit_count(ids & ${}) * {}", first + bit, 1 << bit) for bit in range(bits))
        return sql("({})::float8", join(" + ", counts))

    gains = {
        "gain": statement(f"gain.{formula}", p=sql("p"), n=sql("n")),
        "negation": statement(f"gain.{formula}", p=sql("($2 - p)"), n=sql("($3 - n)")),
    }
    return statement(
        f"gain.{question}",
        p=total(6),
        n=total(6 + bits),
        score=statement("gain.score", **gains),
        lean=sql("${}", 6 + 2 * bits),
        leaders=LEADERS,
        most=MAX_SET,
        **gains,
    )
