"""Boosting: each rule is grown on what the earlier ones get wrong, and takes a small step."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from crossmine.learning.fit import Fit, Fitted, Tick, rules_per_class, stratified
from crossmine.learning.gain import Objective, Scorer
from crossmine.learning.learner import Learner
from crossmine.learning.space import Space
from crossmine.learning.targets import Floats, Mask, Targets
from crossmine.task import Task

WEIGHT_BITS = 2
SURVEY_EVERY = 4  # Rounds. In between, rules are grown from the last survey's leaders.
FEATURE_SHARE = 0.7  # Of those leaders, drawn anew for each rule, which makes the rules differ.
PRIOR = 2.0  # The gradient that a rule must cover before it counts for much.
MIN_GAIN = 0.25  # In units of the gain of a random predicate.
CLEAR_GAIN = 60  # Minimum gains.
MAX_STEP = 4.0
PLENTY = 2_500  # With fewer training rows than this, held-out rows are missed, and judge poorly.
DOUBT = 2.0  # Standard errors by which few held-out rows must show more rules to be worse.
ENOUGH_TO_GIVE_UP = 30  # Held-out rows, for finding that no rule is worth having.
SCALES = np.array([0.2, 0.35, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0, 1.1, 1.25, 1.4])


@dataclass
class Path:
    """One run of boosting."""

    base: Floats  # The points of each output when no rule holds.
    rounds: list[list[Fitted]]
    held_out: list[Floats]  # The held-out rows' points before each round, and after the last.


class Boosting(Learner):
    """Points are indexed by output (a class, or a regression's one number), then by target."""

    max_rules, max_predicates, max_active = 100, 3, 4

    def __init__(self, space: Space, targets: Targets, train: Mask, task: Task) -> None:
        super().__init__(space, targets, train, task)
        classes = len(targets.classes)
        self.outputs = [1] if classes == 2 else list(range(classes or 1))
        self._leaders: dict[int, list[int]] = {}

    @abstractmethod
    def start(self, rows: Mask) -> Floats:
        """The best constant points."""

    @abstractmethod
    def gradients(self, points: Floats) -> tuple[Floats, Floats]:
        """The loss's negative gradient and its curvature, shaped like `points`."""

    @abstractmethod
    def losses(self, points: Floats, rows: Mask) -> Floats:
        """The loss of each of `rows`, given their points."""

    @abstractmethod
    def finish(self, base: Floats, rules: list[Fitted]) -> Fit:
        """The fit, on the scale of the user's data."""

    def fit(self, tick: Tick) -> Fit:
        """Choose the number of rules and their scale on held-out rows, then fit on all rows."""
        most = rules_per_class(self.settings.max_rules or self.max_rules, len(self.outputs))
        held, rate = stratified(self.targets, self.train, 5) == 4, self.settings.learning_rate
        if self.train.sum() >= PLENTY:
            trial = self._boost(self.train & ~held, held, most, rate, tick)
            rounds, scale = self._choose(trial, held, doubt=0)
            path = self._boost(self.train, held, rounds, rate, tick, trial.rounds)
        else:  # Half as many steps of twice the length show as much. The rules are grown afresh.
            trial = self._boost(self.train & ~held, held, (most + 1) // 2, 2 * rate, tick)
            rounds, scale = self._choose(trial, held, doubt=DOUBT)
            path = self._boost(self.train, held, min(most, 2 * rounds), rate, tick)
        start = self.start(self.train)
        rules = [rule.scaled(scale) for round in path.rounds for rule in round]
        base, rules = self._merged(start + scale * (path.base - start), rules)
        return self.finish(*self.curator.refit(base, list(filter(self.permitted, rules))))

    def permitted(self, rule: Fitted) -> bool:
        """Whether its points and its line keep to the task's directions."""
        if not rule.line:
            return self.guide.permits(rule.rule.choices, rule.points)
        undirected = all(self.guide.permits(rule.rule.choices, effect) for effect in (1, -1))
        return undirected and self.guide.direction(rule.line.feature) * rule.line.slope >= 0

    def points(self, base: Floats, rules: list[Fitted]) -> Floats:
        points = np.repeat(base[:, None], len(self.targets), axis=1)
        for rule in rules:
            points[rule.label] += rule.contribution()
        return points

    def propose(self, output: int, gradient: Floats, rows: Mask) -> Fitted | None:
        """The next rule for an output, as yet without points."""
        objective, leaders = self._objective(gradient * rows), self._leaders
        # A threshold off the grid is worth its cost only now and then, and on a clear signal.
        clear = np.inf if output in leaders else CLEAR_GAIN * objective.min_gain
        if output not in leaders:
            leaders[output] = self.grower.survey(Scorer(self.space.pool, objective))
        always = self.guide.preferred(leaders[output])
        drawn = [i for i in leaders[output] if self.random.random() < FEATURE_SHARE or i in always]
        grow = partial(self.grower.steps, objective, refine_above=clear)
        grown = self.grower.finish(grow(drawn), self.train) or self.grower.finish(
            grow(leaders[output]), self.train
        )
        if not grown and self.grower.explore(objective):
            leaders.clear()
        return Fitted(grown, output) if grown else None

    def step(
        self, rule: Fitted, gradient: Floats, curvature: Floats, rows: Mask
    ) -> tuple[Fitted, float]:
        """Newton steps for the targets inside the rule and outside it. Returns the latter apart."""
        inside, outside = (
            float(np.clip(gradient @ side / (curvature @ side + 1), -MAX_STEP, MAX_STEP))
            for side in (rows & rule.rule.holds, rows & ~rule.rule.holds)
        )
        return replace(rule, points=inside - outside), outside

    def _boost(
        self,
        rows: Mask,
        held: Mask,
        rounds: int,
        rate: float,
        tick: Tick,
        again: list[list[Fitted]] | None = None,
    ) -> Path:
        """Grow rules on `rows`, or give new points to the rules of an earlier run."""
        path = Path(self.start(rows), [], [])
        points = self.points(path.base, [])
        for number in range(rounds):
            path.held_out.append(points[:, held])
            if number % SURVEY_EVERY == 0:
                self._leaders.clear()
            gradients, curvatures = self.gradients(points)
            proposed = (
                again[number]
                if again
                else [self.propose(c, gradients[c], rows) for c in self.outputs]
            )
            path.rounds.append([])
            for rule in filter(None, proposed):
                stepped, shift = self.step(
                    rule, gradients[rule.label], curvatures[rule.label], rows
                )
                if not self.permitted(stepped):
                    continue
                path.rounds[-1].append(shrunk := stepped.scaled(rate))
                path.base[rule.label] += rate * shift
                points[rule.label] += rate * shift + shrunk.contribution()
                if not again:
                    tick()
            if len(path.rounds) > SURVEY_EVERY and not any(path.rounds[-SURVEY_EVERY - 1 :]):
                break
        path.held_out.append(points[:, held])
        return path

    def _objective(self, gradient: Floats) -> Objective:
        """Rounds the gradient at random to a few bits, which leaves every sum of it unbiased."""
        size, levels = np.abs(gradient), 2**WEIGHT_BITS - 1
        # The largest few are clipped, so that the others are not all rounded to nothing.
        typical = np.partition(size, -1 - len(size) // 50)[-1 - len(size) // 50]
        unit = max(typical, size.max() / 2, 1e-9) / levels
        weights = np.minimum(levels, size / unit + self.random.random(len(size))).astype(np.uint8)
        chance = (weights * weights).sum() / max(1, weights.sum())
        sides = (weights * (gradient > 0), weights * (gradient < 0))
        return Objective("newton", *sides, WEIGHT_BITS, PRIOR / unit, float(MIN_GAIN * chance))

    def _choose(self, trial: Path, held: Mask, doubt: float) -> tuple[int, float]:
        """The most rounds that are within `doubt` standard errors of the best, and their scale."""
        if not held.any():
            return len(trial.rounds), 1.0
        start, tried = trial.held_out[0], []
        for rounds in np.unique(np.linspace(0, len(trial.rounds), 16) ** 2 // len(trial.rounds)):
            change = trial.held_out[int(rounds)] - start
            losses = np.array([self.losses(start + scale * change, held) for scale in SCALES])
            # Few rows cannot justify a scale far from one.
            best = (losses.sum(axis=1) + 5 * np.log(SCALES) ** 2).argmin()
            tried.append((int(rounds), float(SCALES[best]), losses[best]))
        *_, least = min(tried, key=lambda entry: entry[2].sum())
        if least is tried[0][2] and held.sum() >= ENOUGH_TO_GIVE_UP:
            return 0, 1.0
        return next(
            (rounds, scale)
            for rounds, scale, losses in reversed(tried)
            if (losses - least).mean() <= doubt * (losses - least).std() / len(least) ** 0.5
        )

    def _merged(self, base: Floats, rules: list[Fitted]) -> tuple[Floats, list[Fitted]]:
        """Rules that hold for the same targets become one, as do a rule and its opposite."""
        merged: dict[tuple[int, bytes, int | None], Fitted] = {}
        for rule in sorted(rules, key=lambda rule: len(rule.rule.choices)):
            holds, feature = rule.rule.holds[self.train], rule.line.feature if rule.line else None
            same, opposite = (
                (rule.label, np.packbits(h).tobytes(), feature) for h in (holds, ~holds)
            )
            if same in merged:
                merged[same] = merged[same].plus(rule)
            elif opposite in merged and not rule.line:
                merged[opposite].points -= rule.points
                base[rule.label] += rule.points
            else:
                merged[same] = rule
        return base, sorted(
            merged.values(), key=lambda r: (r.label, -r.contribution()[self.train].std())
        )
