"""One retraining of one model, from the task in the registry to a row in its table `run`."""

from __future__ import annotations

import logging
from contextlib import suppress
from typing import Literal

from msgspec import Struct, field
from msgspec.structs import replace

from crossmine.commands import training
from crossmine.commands.retraining import verdict
from crossmine.commands.retraining.judges import Judges
from crossmine.database.compose import sql, statement
from crossmine.database.session import Session
from crossmine.database.workers import Workers
from crossmine.errors import CrossMineError
from crossmine.rules.version import Version
from crossmine.schema.snapshot import snapshot
from crossmine.schema.sources import Sources, resolve
from crossmine.serving import publish
from crossmine.serving.bind import bind
from crossmine.serving.guards import check_rights
from crossmine.serving.registry import Registry, as_json
from crossmine.targets.sampler import Sampler

Decision = Literal["promoted", "rejected", "kept", "failed"]

log = logging.getLogger("crossmine.retraining")


class Run(Struct):
    model: str
    champion: int | None = None
    challenger: int | None = None
    decision: Decision = "failed"
    reason: str = ""
    counts: dict[str, object] = field(default_factory=dict)
    figures: dict[str, dict[str, float]] = field(default_factory=dict)


def retrain(conninfo: str, model: str) -> Run:
    """Never raises for a failure, so that one model cannot stop the others."""
    job = Job(model)
    try:
        with Session(conninfo) as session:
            job.perform(Registry(session))
    except BaseException as error:
        if not isinstance(error, CrossMineError | KeyboardInterrupt):
            log.exception("Retraining %s failed", model)
        job.fail(conninfo, "interrupted" if isinstance(error, KeyboardInterrupt) else str(error))
        if not isinstance(error, Exception):
            raise
    return job.run


class Job:
    def __init__(self, model: str) -> None:
        self.run = Run(model)
        self.id: int | None = None
        self.damaged = False  # Whether the data seems incomplete, and so unfit to be scored.
        self.done: str | None = None  # What was decided, once that is on record.

    def perform(self, registry: Registry) -> None:
        """The row is written first, so that even a run that is killed leaves one."""
        session, run = registry.session, self.run
        champion = registry.version(run.model)
        run.champion = champion.version if champion.view else None
        self.id = session.value(registry.statement("start_run"), run.model, run.champion)
        if not champion.view:
            self._decide("kept", "the model is not being served; `crossmine promote` serves it")
            self._record(registry)
            return
        bind(session, champion)
        sources = resolve(session, champion.task)
        check_rights(champion.task, (sources.entries[table] for table in sources.reached))
        with snapshot(session, sources) as workers:
            challenger = self._contest(registry, workers, sources, champion)
        served = publish.patiently(
            session, lambda: self._conclude(registry, sources, champion, challenger)
        )
        self.done = f"{run.decision} ({run.reason})"
        if not self.damaged:
            publish.settle(registry, served)

    def fail(self, conninfo: str, reason: str) -> None:
        """On a new connection, as losing the old one may be what went wrong."""
        if not self.done:
            self.run.challenger = None
        self._decide("failed", f"{self.done}, but then: {reason}" if self.done else reason)
        if self.id is not None:
            with suppress(CrossMineError), Session(conninfo) as session:
                self._record(Registry(session))

    def _contest(
        self, registry: Registry, workers: Workers, sources: Sources, champion: Version
    ) -> Version | None:
        session, task, run = registry.session, champion.task, self.run
        for table in sorted({link.table for f in champion.model.features() for link in f.links()}):
            entry = sources.entries.get(table)
            if entry and not session.rows(sql("SELECT FROM {} LIMIT 1", entry.sql)):
                self._distrust(f"{entry.qualified} has no rows")
                return None
        regression, limits = not champion.model.classes, task.retraining
        positive = None if regression else champion.model.classes[-1]
        sampler = Sampler(session, sources, task, positive=positive)
        run.counts = {"labelled": sampler.labelled, "fingerprint": sampler.fingerprint}
        judged = statement("retraining.judged_before", schema=registry.schema)
        if sampler.fingerprint == champion.history.fingerprint or session.value(
            judged, run.model, sampler.fingerprint
        ):
            self._decide(
                "kept", "nothing new to judge by: no labelled row has been added or changed"
            )
            return None
        judges = Judges(sampler, champion)
        run.counts |= {
            "unseen": judges.unseen,
            "judged": judges.count,
            "relabelled": judges.relabelled,
        }
        if judges.relabelled > limits.max_relabelled:
            changed = (
                f"{judges.relabelled:.0%} of the labels that version {champion.version} learned"
                " from have changed"
            )
            self._decide("rejected", f"{changed}. If that is intended, run `crossmine train`")
            return None
        if judges.count < limits.min_rows or (len(judges.classes) < 2 and not regression):
            needed = f"{2 * limits.min_rows} are needed"
            if not regression:
                needed += ", of more than one class"
            self._decide(
                "kept",
                f"nothing new to judge by: {judges.unseen} labelled rows are new, and {needed}",
            )
            return None
        sampler.exclude(sql("crossmine_judge"))
        challenger = training.learn(workers, sampler)
        if shrunk := "; ".join(verdict.emptied(champion.counts, challenger.counts)):
            self._distrust(shrunk)
            return None
        old, new = judges.figures(champion.model), judges.figures(challenger.model)
        run.figures = {"champion": old, "challenger": new}
        challenger = replace(
            challenger, history=replace(challenger.history, debt=verdict.debt(champion, old, new))
        )
        if found := list(
            verdict.objections(champion, challenger, old, new, judges.chance(regression))
        ):
            self._decide("rejected", "; ".join(found))
        else:
            measure = "rmse" if regression else "auc"
            self._decide(
                "promoted",
                f"{measure} {new[measure]:.3f} against {old[measure]:.3f} on {judges.count:,} rows",
            )
        return challenger

    def _conclude(
        self, registry: Registry, sources: Sources, champion: Version, challenger: Version | None
    ) -> Version:
        """Store, promote and record in one transaction. Returns the version now served."""
        run, served = self.run, champion
        registry.lock(run.model)
        current = registry.version(run.model)
        if not current.view or (current.version, current.trained_at) != (
            champion.version,
            champion.trained_at,
        ):
            self._decide("kept", "another job or person changed the served version meanwhile")
            served = current
        elif challenger:
            stored = registry.add(challenger)
            run.challenger = stored.version
            if run.decision == "promoted":
                served = publish.swap(registry, stored, sources.entries)
        self._record(registry)
        return served

    def _distrust(self, reason: str) -> None:
        self.damaged = True
        self._decide("rejected", f"the data seems incomplete: {reason}")

    def _decide(self, decision: Decision, reason: str) -> None:
        self.run.decision, self.run.reason = decision, reason

    def _record(self, registry: Registry) -> None:
        run = self.run
        facts = (
            run.decision,
            run.reason,
            run.challenger,
            as_json(run.counts),
            as_json(run.figures),
        )
        registry.session.run(registry.statement("finish_run"), self.id, *facts)
