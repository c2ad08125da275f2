"""What a learner returns: rules with their numbers, still in terms of the pool."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from crossmine.learning.grower import Grown
from crossmine.learning.targets import Floats, Mask, Targets

MAX_RULES = 1_000  # Of all classes together. Each is a column of a view, and a view itself.
Tick = Callable[[], None]


@dataclass(frozen=True)
class Line:
    """A regression rule's linear term. See `Term`, which it becomes."""

    feature: int
    centre: float
    low: float
    high: float
    values: Floats  # For each target, less the centre.
    slope: float = 0.0


@dataclass
class Fitted:
    """A rule with its numbers, before its thresholds are rounded and it becomes plain data."""

    rule: Grown
    label: int
    probabilities: tuple[float, ...] = ()
    points: float = 0.0
    line: Line | None = None

    def features(self) -> list[int]:
        return self.rule.features() + ([self.line.feature] if self.line else [])

    def contribution(self) -> Floats:
        """What it adds to each target's points."""
        points = self.points + self.line.slope * self.line.values if self.line else self.points
        return np.multiply(self.rule.holds, points, dtype=float)

    def scaled(self, factor: float) -> Fitted:
        line = self.line and replace(self.line, slope=self.line.slope * factor)
        return replace(self, points=self.points * factor, line=line)

    def plus(self, twin: Fitted) -> Fitted:
        """With the points of a rule that holds for the same targets."""
        line = (
            self.line and twin.line and replace(self.line, slope=self.line.slope + twin.line.slope)
        )
        return replace(self, points=self.points + twin.points, line=line)


@dataclass
class Fit:
    base: tuple[float, ...]
    rules: list[Fitted] = field(default_factory=list)
    # For every sampled target, trained on or not: a probability for each class, or one number.
    scores: Floats = field(default_factory=lambda: np.empty(0))
    remarks: list[str] = field(default_factory=list)


def rules_per_class(wanted: int, classes: int) -> int:
    return max(1, min(wanted, MAX_RULES // classes))


def stratified(targets: Targets, rows: Mask, folds: int) -> Floats:
    """Deal the rows out to folds, class by class. Their IDs are in random order already."""
    chosen = np.flatnonzero(rows)
    dealt = np.full(len(targets), np.nan)
    dealt[chosen[np.argsort(targets.labels[chosen], kind="stable")]] = (
        np.arange(len(chosen)) % folds
    )
    return dealt
