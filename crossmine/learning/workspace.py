"""The sample and search space that all of a task's fits share."""

from __future__ import annotations

import logging
from dataclasses import dataclass, replace

from crossmine.learning import audit
from crossmine.learning.fit import Fit
from crossmine.learning.learner import Learner
from crossmine.learning.miner import Miner
from crossmine.learning.propagation import TooManyRows
from crossmine.learning.regression import Regression
from crossmine.learning.rule_list import RuleList
from crossmine.learning.scorecard import Scorecard
from crossmine.learning.space import FEWEST_TARGETS, Space
from crossmine.learning.targets import Mask, Sampler, Targets
from crossmine.rules.version import Cut
from crossmine.schema.snapshot import widen
from crossmine.task import ModelKind, Task

progress = logging.getLogger("crossmine.progress")

LEARNERS: dict[ModelKind, type[Learner]] = {
    "rules": RuleList,
    "scorecard": Scorecard,
    "regression": Regression,
}


@dataclass
class Workspace:
    task: Task
    targets: Targets
    space: Space
    cuts: list[Cut]
    miners: list[Miner]

    def fit(self, kind: ModelKind, train: Mask, title: str = "Growing rules") -> Fit:
        grown = 0

        def tick() -> None:
            nonlocal grown
            grown += 1
            progress.info("%s: %d", title, grown)

        learner = LEARNERS[kind](self.space, self.targets, train, self.task)
        for miner in self.miners:
            learner.grower.offer(miner.mine(self.space, train, learner.curator.remarks))
        return replace(learner.fit(tick), remarks=learner.curator.remarks)


def prepare(sampler: Sampler, most: int) -> Workspace:
    """Sample the targets and build the search space, with fewer targets if it would be too big."""
    lanes, sources, task = sampler.lanes, sampler.sources, sampler.task
    miners = [Miner(sources, mining, task, sampler.classes) for mining in task.patterns]
    if task.learning.connections > 1:
        widen(lanes, sources, sum(sampler.counts))
    while True:
        try:
            with lanes.savepoint():
                targets = sampler.sample(most)
                progress.info("Propagating %s target IDs", f"{len(targets):,}")
                space = Space(lanes, sources, targets, task.learning)
                return Workspace(task, targets, space, audit.cuts(space, sources.reached), miners)
        except TooManyRows:
            most = max(len(targets) // 4, FEWEST_TARGETS * 3 // 4)
