"""The scorecard: rules whose points add up to the log-odds of each class."""

from __future__ import annotations

import numpy as np

from crossmine.learning.boosting import Boosting
from crossmine.learning.fit import Fit, Fitted
from crossmine.learning.targets import Floats, Mask


class Scorecard(Boosting):
    def start(self, rows: Mask) -> Floats:
        return self._anchored(np.log(self._counts(rows)))

    def gradients(self, points: Floats) -> tuple[Floats, Floats]:
        shares = softmax(points)
        truth = self.targets.labels == np.arange(len(points))[:, None]
        return truth - shares, shares * (1 - shares)

    def losses(self, points: Floats, rows: Mask) -> Floats:
        shares = softmax(points)[self.targets.labels[rows], np.arange(points.shape[1])]
        return -np.log(shares + 1e-300)

    def finish(self, base: Floats, rules: list[Fitted]) -> Fit:
        """Set the base so that the mean probability of each class is its share of all targets."""
        gained, weights = self.points(np.zeros_like(base), rules), self.targets.weights
        wanted = self._counts(self.train)
        for _ in range(30):
            expected = softmax(base[:, None] + gained[:, self.train]).sum(axis=1)
            base = base + (correction := np.log(wanted / (expected + 1e-9)))
            if np.ptp(correction) < 1e-4:
                break
        # Sampling by class shifts each class's log-odds by a constant, and changes nothing else.
        thinned = np.ones(len(base))
        thinned[self.targets.labels] = weights
        base = self._anchored(base + np.log(thinned))
        return Fit(tuple(base.tolist()), rules, softmax(base[:, None] + gained).T)

    def _counts(self, rows: Mask) -> Floats:
        counts = np.bincount(self.targets.labels[rows], minlength=len(self.targets.classes))
        return np.maximum(counts, 0.1)  # A fold may lack a rare class.

    @staticmethod
    def _anchored(base: Floats) -> Floats:
        """Only differences matter. With the first class at zero, two classes need one sum."""
        return np.asarray(base - base[0], float)


def softmax(points: Floats) -> Floats:
    odds = np.exp(points - points.max(axis=0))
    return np.asarray(odds / odds.sum(axis=0), float)
