"""A sample of the labelled targets, as the learners see it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from crossmine.database.arrays import Floats, Ints


@dataclass
class Sample:
    """Each array has an entry for each target ID.

    Targets are sampled by stratum: a class, or in a regression a range of the label. The search
    sees the first `searched` of them. Any longer run from the start is a sample too, with more of
    the common strata, and a model's numbers are fitted on one such.
    """

    classes: tuple[str, ...]  # Empty in a regression. Of two, the second is the positive class.
    sizes: tuple[int, ...]  # The labelled targets of each stratum, sampled or not.
    searched: int
    strata: Ints  # Indexes into `sizes`.
    labels: Floats  # An index into `classes`, or a regression's number.
    times: Floats  # Its cut-off, as a number. NaN if the task has none.
    parts: Floats  # For evaluation: its fold or group.

    def __len__(self) -> int:
        return len(self.strata)

    def head(self, count: int) -> Sample:
        arrays = {
            name: getattr(self, name)[:count] for name in ("strata", "labels", "times", "parts")
        }
        return replace(self, **arrays)

    @cached_property
    def weights(self) -> Floats:
        """How many labelled targets each one stands for."""
        sampled = np.bincount(self.strata, minlength=len(self.sizes))
        return np.asarray(np.array(self.sizes) / np.maximum(1, sampled), float)[self.strata]
