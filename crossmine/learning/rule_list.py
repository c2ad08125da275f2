"""The rule list: sequential covering for each class; the most accurate rule that holds decides."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from crossmine.learning.candidates import Choice
from crossmine.learning.fit import Fit, Fitted, Tick, rules_per_class, stratified
from crossmine.learning.gain import Objective
from crossmine.learning.grower import Grown
from crossmine.learning.learner import Learner
from crossmine.learning.space import Space
from crossmine.learning.targets import Floats, Mask, Targets
from crossmine.task import Task

HOLD_OUT_FROM = 1_000  # Fewer training rows are too precious to prune on.
HELD_OUT_Z = 2.0
SMOOTHING = 2.0  # Imaginary targets, of the classes' overall shares, added to each rule's counts.


class RuleList(Learner):
    max_rules, max_predicates, max_active = 12, 6, 16

    def __init__(self, space: Space, targets: Targets, train: Mask, task: Task) -> None:
        super().__init__(space, targets, train, task)
        self.classes = len(targets.classes)
        self.held = (stratified(targets, train, 4) == 0) & (train.sum() >= HOLD_OUT_FROM)

    def fit(self, tick: Tick) -> Fit:
        rules = [
            Fitted(rule, label)
            for label in range(self.classes)
            for rule in self._cover(label, tick)
        ]
        kept = self.curator.shorten(self._order(rules), self._loss)
        return self._estimate(self._order(kept))

    def _cover(self, label: int, tick: Tick) -> list[Grown]:
        """Grow rules for one class, removing its covered targets, until few of them remain."""
        positives = self.train & (self.targets.labels == label)
        negatives, total = self.train & ~positives, positives.sum()
        most = rules_per_class(self.settings.max_rules or self.max_rules, self.classes)
        rules: list[Grown] = []
        while len(rules) < most and positives.sum() > self.settings.uncovered * total:
            objective = self._objective(label, positives & ~self.held, negatives & ~self.held)
            if rule := self._prune(self.grower.steps(objective), positives, negatives):
                rules.append(rule)
                positives = positives & ~rule.holds
                tick()
            elif positives.sum() < total / 2 or not self.grower.explore(objective):
                break
        return rules

    def _objective(self, label: int, positives: Mask, negatives: Mask) -> Objective:
        """Negative sampling: a great excess of negatives leaves only narrow rules to find."""
        settings, ids = self.settings, np.flatnonzero(negatives)
        most = max(1, min(settings.max_negatives, int(settings.negative_ratio * positives.sum())))
        if len(ids) > most:
            negatives = np.zeros_like(negatives)
            negatives[self.random.choice(ids, most, replace=False)] = True
        weights = (positives.astype(np.uint8), negatives.astype(np.uint8))
        return Objective("foil", *weights, min_gain=settings.min_gain, favours=1 if label else -1)

    def _prune(self, steps: Iterator[Choice], positives: Mask, negatives: Mask) -> Grown | None:
        """Keep predicates for as long as each tells the classes apart by more than chance would."""
        judges, needed = self.held, HELD_OUT_Z
        if not self.held.any():  # The best of many useless features scores about this by chance.
            judges, needed = self.train, np.sqrt(2 * np.log(2 + len(self.grower.space.base)))
        covered, kept = (positives | negatives) & judges, []
        for choice in steps:
            if significance(positives, covered, choice.holds) < needed:
                break
            covered = covered & choice.holds
            kept.append(choice)
        return self.grower.finish(kept, self.train)

    def _order(self, rules: list[Fitted]) -> list[Fitted]:
        """The most accurate rule first, then the most accurate on the targets that are left."""
        ordered, left = [], self.train
        while rules := [rule for rule in rules if (rule.rule.holds & left).any()]:
            best = max(rules, key=lambda r: self._shares(r.rule.holds & left)[r.label])
            ordered.append(best)
            left = left & ~best.rule.holds
        return ordered

    def _estimate(self, rules: list[Fitted]) -> Fit:
        """Class shares among the training targets that each rule decides."""
        deciding = np.full(len(self.targets), len(rules))
        for place, rule in reversed(list(enumerate(rules))):
            deciding[rule.rule.holds] = place
        shares = np.array(
            [self._shares(self.train & (deciding == i)) for i in range(len(rules) + 1)]
        )
        for place, rule in reversed(list(enumerate(rules))):
            # A rule that a direction lets only raise the score must outdo all that it forestalls.
            if not self.guide.permits(rule.rule.choices, -1 if rule.label else 1):
                shares[place] = shares[place + shares[place:, rule.label].argmax()]
            rule.probabilities = tuple(shares[place].tolist())
        return Fit(tuple(shares[-1].tolist()), rules, shares[deciding])

    def _loss(self, rules: list[Fitted]) -> float:
        stated = self._estimate(rules).scores[np.arange(len(self.targets)), self.targets.labels]
        return float(-np.log(stated[self.train]) @ self.targets.weights[self.train])

    def _shares(self, rows: Mask) -> Floats:
        """Smoothed, and weighted so as to undo the sampling."""
        labels, weights = self.targets.labels, self.targets.weights
        overall = np.bincount(labels[self.train], weights[self.train], self.classes)
        counts = np.bincount(labels[rows], weights[rows], self.classes)
        smoothed = counts + SMOOTHING * overall / self.train.sum() + 1e-9
        return np.asarray(smoothed / smoothed.sum(), float)


def significance(positives: Mask, covered: Mask, holds: Mask) -> float:
    """The z-score, by likelihood ratio, of a predicate's raising the share of positives."""
    table = np.bincount(2 * holds[covered] + positives[covered], minlength=4).reshape(2, 2)
    expected = np.outer(table.sum(1), table.sum(0)) / max(1, table.sum())
    seen = table > 0
    ratio = 2 * (table[seen] * np.log(table[seen] / expected[seen])).sum()
    return float(np.sign(table[1, 1] - expected[1, 1]) * np.sqrt(max(0, ratio)))
