"""What the learners of the three kinds of model start from."""

from __future__ import annotations

from abc import ABC, abstractmethod

import numpy as np

from crossmine.errors import InputError
from crossmine.learning.curation import Curator
from crossmine.learning.fit import Fit, Tick
from crossmine.learning.grower import Grower
from crossmine.learning.guide import Guide
from crossmine.learning.space import Space
from crossmine.learning.targets import Mask, Targets
from crossmine.task import Task


class Learner(ABC):
    """One for each fit. It may look at the labels of the rows in `train` only."""

    max_rules: int
    max_predicates: int
    max_active: int

    def __init__(self, space: Space, targets: Targets, train: Mask, task: Task) -> None:
        self.space, self.targets, self.train = space, targets, train
        self.settings = settings = task.learning
        self.guide = Guide(space.graph, space.pool, task.knowledge)
        if self.guide.directs and len(targets.classes) > 2:
            raise InputError("[knowledge]: a direction needs two classes, or a regression.")
        active = self.max_active if settings.max_active is None else settings.max_active
        self.grower = Grower(
            space, self.guide, settings.max_predicates or self.max_predicates, active
        )
        self.curator = Curator(space, self.guide, train)
        self.random = np.random.default_rng(settings.seed)

    @abstractmethod
    def fit(self, tick: Tick) -> Fit:
        """Calls `tick` for each rule that it grows."""
