"""Sets up the transaction in which learning happens, with its sample and search space."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace

from crossmine.database.compose import commas, sql
from crossmine.database.lanes import Lanes
from crossmine.database.session import Session, blaming
from crossmine.errors import CrossMineError, DatabaseError
from crossmine.learning import audit
from crossmine.learning.fit import Fit
from crossmine.learning.learner import Learner
from crossmine.learning.propagation import TooManyRows
from crossmine.learning.regression import Regression
from crossmine.learning.rule_list import RuleList
from crossmine.learning.scorecard import Scorecard
from crossmine.learning.space import FEWEST_TARGETS, Space
from crossmine.learning.targets import Mask, Sampler, Targets
from crossmine.rules.version import Cut
from crossmine.schema.sources import Sources
from crossmine.task import ModelKind, Task

progress = logging.getLogger("crossmine.progress")

TWO_LANES_FROM = 1_000  # Targets. With fewer, statements are too short to share.
LEARNERS: dict[ModelKind, type[Learner]] = {
    "rules": RuleList,
    "scorecard": Scorecard,
    "regression": Regression,
}
SETTINGS = {
    "jit": "off",  # It takes longer to compile these statements than to run them.
    "work_mem": "32MB",
    "row_security": "off",  # A policy that hides rows must be an error, not a smaller table.
    "plan_cache_mode": "force_generic_plan",
    "max_parallel_workers_per_gather": "0",
    "idle_in_transaction_session_timeout": "0",  # One lane waits while the other works.
    # Keys and labels are turned into text, which must not depend on who is training.
    "DateStyle": "ISO, YMD",
    "IntervalStyle": "postgres",
    "extra_float_digits": "1",
}
# The first cannot change once a pooled connection has used it; the second is not on every system.
OPTIONAL_SETTINGS = {"temp_buffers": "128MB", "client_connection_check_interval": "1s"}


@dataclass
class Workspace:
    task: Task
    targets: Targets
    space: Space
    cuts: list[Cut]

    def fit(self, kind: ModelKind, train: Mask, title: str = "Growing rules") -> Fit:
        grown = 0

        def tick() -> None:
            nonlocal grown
            grown += 1
            progress.info("%s: %d", title, grown)

        learner = LEARNERS[kind](self.space, self.targets, train, self.task)
        return replace(learner.fit(tick), remarks=learner.curator.remarks)


@contextmanager
def snapshot(session: Session, sources: Sources) -> Iterator[Lanes]:
    """One view of the data from start to end. Nothing made inside it is kept."""
    if session.value(sql("SELECT pg_is_in_recovery()")):
        raise CrossMineError(
            "This server is a standby, which can score but not train. Use the primary."
        )
    with session.transaction(rollback=True), closing(Lanes(session)) as lanes:
        session.run(
            sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SET LOCAL lock_timeout = '10min'")
        )
        _set_up(session, sources)
        yield lanes


def prepare(sampler: Sampler, most: int) -> Workspace:
    """Sample the targets and build the search space, with fewer targets if it would be too big."""
    lanes, sources, task = sampler.lanes, sampler.sources, sampler.task
    # A snapshot does not reach other servers, which a view may read too.
    plain = all(sources.entries[table].kind in "rp" for table in sources.reached)
    if task.learning.connections > 1 and plain and sum(sampler.counts) >= TWO_LANES_FROM:
        lanes.open(lambda second: _join(second, sources))
    while True:
        try:
            with lanes.savepoint():
                targets = sampler.sample(most)
                progress.info("Propagating %s target IDs", f"{len(targets):,}")
                space = Space(lanes, sources, targets, task.learning)
                return Workspace(task, targets, space, audit.cuts(space, sources.reached))
        except TooManyRows:
            most = max(len(targets) // 4, FEWEST_TARGETS * 3 // 4)


def _join(second: Session, sources: Sources) -> None:
    # It must not wait long behind a writer that waits for the first lane, which waits for it.
    second.run(sql("SET LOCAL lock_timeout = '500ms'"))
    _set_up(second, sources)


def _set_up(session: Session, sources: Sources) -> None:
    # Before the snapshot is taken: to an older one, a reloaded table looks empty.
    if tables := [e.sql for t in sources.reached if (e := sources.entries[t]).lockable]:
        session.run(sql("LOCK TABLE {} IN ACCESS SHARE MODE", commas(tables)))
    # Behind a pool, an earlier client may have left statements under the names that we use.
    session.run(sql("DEALLOCATE ALL"))
    session.configure(**SETTINGS)
    with blaming("time_zone"):
        session.configure(TimeZone=sources.graph.time_zone)
    for setting, value in OPTIONAL_SETTINGS.items():
        with suppress(DatabaseError), session.transaction():
            session.configure(**{setting: value})
