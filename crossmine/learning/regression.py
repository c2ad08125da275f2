"""Regression: rules whose points add up to a number. As in FORS, a rule may carry a linear term."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

import numpy as np

from crossmine.learning.boosting import Boosting
from crossmine.learning.fit import Fit, Fitted, Line
from crossmine.learning.grower import Grown
from crossmine.learning.targets import Floats, Mask

LINEAR_FEATURES = 12  # Of the survey's leaders, tried beside the target's own columns.
MAX_OWN = 40
WORTHWHILE = 6.0  # The gain that a term must add to a rule, in units of a random feature's.
FLATTERY = 3.0  # What the search gains by chance with each predicate, in the same units.
MIN_ROWS = 20  # To fit a line to.


class Regression(Boosting):
    """Works on labels of mean 0 and deviation 1, so that the defaults suit any unit."""

    @cached_property
    def unit(self) -> tuple[float, float]:
        known = self.targets.numbers[self.train]
        return float(known.mean()), float(known.std()) or 1.0

    @cached_property
    def labels(self) -> Floats:
        return (self.targets.numbers - self.unit[0]) / self.unit[1]

    def start(self, rows: Mask) -> Floats:
        return np.array([self.labels[rows].mean()])

    def gradients(self, points: Floats) -> tuple[Floats, Floats]:
        return self.labels - points, np.ones_like(points)

    def losses(self, points: Floats, rows: Mask) -> Floats:
        return np.asarray((self.labels[rows] - points[0]) ** 2, float)

    def finish(self, base: Floats, rules: list[Fitted]) -> Fit:
        mean, deviation = self.unit
        base, rules = mean + base * deviation, [rule.scaled(deviation) for rule in rules]
        return Fit(tuple(base.tolist()), rules, self.points(base, rules)[0])

    def propose(self, output: int, gradient: Floats, rows: Mask) -> Fitted | None:
        """The best of a plain rule, that rule with a line, and a line through all targets."""
        everywhere = Fitted(Grown((), np.ones(len(rows), bool)), output)
        options = []
        if rule := super().propose(output, gradient, rows):
            options += [(0.0, rule), (WORTHWHILE, self._with_line(rule, gradient, rows))]
        options.append((0.0, self._with_line(everywhere, gradient, rows)))
        noise = gradient[rows].var()

        def gain(price: float, option: Fitted) -> float:
            stepped, shift = self.step(option, gradient, np.ones_like(gradient), rows)
            if not self.permitted(stepped):
                return -np.inf
            left = gradient - shift - stepped.contribution()
            return float(
                (gradient**2 - left**2)[rows].sum()
                - noise * (price + FLATTERY * len(option.rule.choices))
            )

        ranked = [(gain(price, option), option) for price, option in options if option]
        return max(ranked, key=lambda pair: pair[0])[1] if ranked else None

    def step(
        self, rule: Fitted, gradient: Floats, curvature: Floats, rows: Mask
    ) -> tuple[Fitted, float]:
        if line := rule.line:
            inside = line.values * (rows & rule.rule.holds)
            slope = float(inside @ gradient / (inside @ inside))
            rule, gradient = (
                replace(rule, line=replace(line, slope=slope)),
                gradient - slope * inside,
            )
        return super().step(rule, gradient, curvature, rows)

    def _with_line(self, rule: Fitted, gradient: Floats, rows: Mask) -> Fitted | None:
        """The rule with the feature that best follows the gradient inside it, as chosen by SQL."""
        pool, inside = self.space.pool, rows & rule.rule.holds
        own = [id for id in self.space.base[:MAX_OWN] if not pool.entries[id].feature.path]
        features = self.guide.allowed(own) + self._leaders.get(rule.label, [])[:LINEAR_FEATURES]
        features = [id for id in features if not self.guide.missing([*rule.features(), id])]
        if inside.sum() < MIN_ROWS or not (best := pool.best_line(features, gradient, inside)):
            return None
        feature, values = best
        # Lines are straight only within what was seen. Unknown values count as typical ones.
        seen = values[self.train & rule.rule.holds]
        centre, low, high = (float(f(seen)) for f in (np.nanmean, np.nanmin, np.nanmax))
        values = np.nan_to_num(values, nan=centre).clip(low, high) - centre
        return replace(rule, line=Line(feature, centre, low, high, values))
