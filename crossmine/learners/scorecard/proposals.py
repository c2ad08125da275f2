"""What might join a scorecard next: shapes of the leading features, and CrossMine's rules."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from crossmine.database.arrays import Floats, Mask
from crossmine.learners.regressors import Indicator, Regressor
from crossmine.learners.scorecard.fit import Fit
from crossmine.learners.scorecard.losses import Derivatives
from crossmine.learners.scorecard.shapes import Ranking, Shapes
from crossmine.search.gain import Choice, Objective, Scorer
from crossmine.search.grower import Grower, covered
from crossmine.search.guide import PREFERRED_SHARE

LEADERS = 40  # Features whose shapes are proposed in a round. A round seldom uses ten.
EXACT = 5  # Of those, the ones that are tried at every threshold. Each takes a sort.

# The best of many tries gains something by luck, so a gain counts for less the more was tried to
# find it. These shares were chosen by cross-validation and backtests on public data sets.
DISCOUNT = 0.65  # For each unit of complexity, such as a constraint inside a feature.
CONDITION_DISCOUNT = 0.8  # For each further predicate of a rule.
STEP_DISCOUNT = 0.8  # For a step beside a ramp, which also ranks the targets within a band.
EXACT_DISCOUNT = 0.9  # For a step off the grid.

# For growing a rule in SQL. Gains there are in units of what a useless predicate gains.
WEIGHT_BITS = 2  # Each takes a further pass over the ID sets, and more changed nothing.
MIN_GAIN = 2.0  # Of a predicate. Boosting has the last word, so this need only stop the hopeless.
CLEAR_GAIN = 30.0  # Only a predicate that gains so much is worth trying at every threshold.
PRIOR = 2.0  # Targets of the greatest weight that a rule must cover before it counts for much.
CLIPPED = 0.98  # The quantile of the gradient's size from which it may be clipped.


class Proposer:
    def __init__(self, grower: Grower, train: Mask, random: np.random.Generator) -> None:
        self.grower, self.guide, self.train, self.random = grower, grower.guide, train, random
        self._ranked: set[int] = set()
        self._rankings: list[Ranking] = []
        # The shapes of each ranked summary, where their gains start, and what those are worth.
        self._shapes: list[Shapes] = []
        self._starts = [0]
        self._worths: list[float] = []

    def shapes(self, fit: Fit, at: Derivatives) -> Iterator[Regressor]:
        """The best shapes of the leading features."""
        self._rank_new_summaries()
        if not self._rankings:
            return
        gains = np.concatenate([ranking.gains(at, fit.ridge) for ranking in self._rankings])
        bests = np.maximum.reduceat(gains, self._starts[:-1]) * self._worths
        # Rounded, so that of two features that are the same the earlier always leads.
        leaders = np.argsort(-bests.astype(np.float32).round(3), kind="stable")[:LEADERS]
        for rank, place in enumerate(leaders.tolist()):
            shapes, worth = self._shapes[place], self._worths[place]
            own = gains[self._starts[place] : self._starts[place + 1]]
            exact = dict(shapes.exact_steps(at, fit.ridge)) if rank < EXACT else {}
            for shape in shapes.best(own, exact.values()):
                yield from self._valued(shape, worth)
            for step in exact:
                yield from self._valued(step, worth * EXACT_DISCOUNT)

    def rules(self, at: Derivatives) -> Iterator[Regressor]:
        """Each beginning of a rule that is grown in SQL on what the model leaves unexplained."""
        grower, objective = self.grower, self._objective(at.gradient)
        leaders = grower.survey(Scorer(grower.space, objective))
        grown: list[Choice] = []
        for choice in grower.steps(objective, leaders, CLEAR_GAIN / MIN_GAIN * objective.min_gain):
            grown.append(choice)
            rule = grower.finish(grown, self.train)
            summaries = [grower.summaries[id] for choice in rule for id in choice.summaries]
            if len(summaries) > 1:  # Otherwise it is one of the shapes.
                complexity = max(summary.complexity for summary in summaries)
                worth = DISCOUNT**complexity * CONDITION_DISCOUNT ** (len(rule) - 1)
                predicates = tuple(choice.predicate for choice in rule)
                yield from self._valued(Indicator(covered(rule).astype(float), predicates), worth)

    def explore(self, at: Derivatives) -> bool:
        return self.grower.explore(self._objective(at.gradient))

    def _valued(self, regressor: Regressor, worth: float) -> Iterator[Regressor]:
        """The regressor with its worth and its sign, unless the directions leave it no sign."""
        guide, features = self.guide, regressor.features()
        if regressor.predicates:
            signs = [sign for sign in (1, -1) if guide.permits(regressor.predicates, sign)]
        else:
            signs = [sign for sign in (1, -1) if guide.direction(features[0]) * sign >= 0]
            worth /= STEP_DISCOUNT  # Gains are on a step's scale, so a ramp's counts for more.
        if all(map(guide.prefers, features)):
            worth /= PREFERRED_SHARE
        if signs:
            yield replace(regressor, worth=worth, sign=sum(signs))  # 0 if both are allowed.

    def _rank_new_summaries(self) -> None:
        fresh = [self.grower.summaries[id] for id in self.grower.open if id not in self._ranked]
        self._ranked.update(self.grower.open)
        shapes = [Shapes(s) for s in fresh if s.candidates and not self.guide.missing([s.feature])]
        if shapes:
            self._rankings.append(Ranking(shapes))
        for each in shapes:
            self._shapes.append(each)
            self._starts.append(self._starts[-1] + len(each.table))
            self._worths.append(DISCOUNT**each.summary.complexity)

    def _objective(self, gradient: Floats) -> Objective:
        """Rounds the gradient at random to a few bits, which leaves every sum of it unbiased."""
        size, levels = np.abs(gradient), 2**WEIGHT_BITS - 1
        # The largest few are clipped, so that the others are not all rounded to nothing.
        unit = max(np.quantile(size, CLIPPED), size.max() / 2, 1e-300) / levels
        weights = np.minimum(levels, size / unit + self.random.random(len(size))).astype(np.uint8)
        by_chance = float((weights * weights).sum() / max(1, weights.sum()))
        return Objective(
            "newton",
            positive=weights * (gradient > 0),
            negative=weights * (gradient < 0),
            bits=WEIGHT_BITS,
            prior=PRIOR * levels,
            min_gain=MIN_GAIN * by_chance,
            discount=DISCOUNT,
        )
