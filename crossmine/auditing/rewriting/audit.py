"""A rewritten value is explained by what happened after the cut-off, and a fixed one is not.

A fixed column can drive what happens next, as a loan's size does its repayments. The youngest
targets tell the two apart: they have their fixed values already, with no future to explain them.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np
from msgspec.structs import replace

from crossmine.auditing.rewriting.histories import History, history
from crossmine.auditing.rewriting.probes import probes
from crossmine.auditing.rewriting.trial import (
    FEWEST_EXCEPTIONS,
    Explained,
    Rows,
    explained,
    may_be_a_total,
)
from crossmine.database import arrays
from crossmine.database.arrays import Floats, Ints
from crossmine.database.compose import Sql, array, commas, literal, sql, statement
from crossmine.features.feature import Feature
from crossmine.paths.path import Lookups, is_dated
from crossmine.paths.wording import Wording
from crossmine.rules.rule import Predicate
from crossmine.schema.graph import TIMES, Column, Graph, Rewritten, Subject, spelling
from crossmine.scoring.indexes import Indexes
from crossmine.scoring.readings import Readings
from crossmine.search.space import Space
from crossmine.targets.parents import Parent, identities
from crossmine.targets.sample import Sample
from crossmine.targets.sampler import Sampler, first_targets

FEWEST_OWNERS, MOST_OWNERS = 80, 1_000  # With fewer, chance alone could explain so much.
ENOUGH_OWNERS = 250  # However long their histories are.
FEWEST_YOUNG = 30
# Of the share that is explained on the older rows. A rewritten value is about as well explained on
# the young ones, and a fixed one no better than by the past.
YOUNG_SHARE = 1 / 4
YOUNG = 0.25  # A young target has had at most this share of the usual target's future.
MAX_HISTORIES = 6  # The nearest.
LEAST_ROWS = 25_000  # Source rows that a history may always read: some hundredths of a second.
ROW_SHARE = 0.1  # Of the rows that the search has read, if that is more.

AUDITED, YOUNGEST = sql("crossmine_audited"), sql("crossmine_youngest")  # Temp tables.
PRESENT = "crossmine_present"  # A column that stands in for the cut-off.


class Audit:
    """All of a task's fits share it. It can only take values away, so it flatters none."""

    def __init__(self, sampler: Sampler, sample: Sample, space: Space) -> None:
        self.sampler, self.sample, self.space = sampler, sample.head(sample.searched), space
        self.session, self.sources, self.graph = sampler.session, sampler.sources, space.graph
        self._seen: set[Feature] = set()  # Probes.
        self._tested: set[Feature] = set()  # Those of them that had later events to be tested by.

    def rewritten(self, features: Iterable[Feature], named: Sequence[Predicate]) -> list[Rewritten]:
        """Among what the features read. `named` has the values of categories that matter."""
        if not self.graph.as_of:
            return []
        suspects = {p: s for p, s in probes(self.graph, features).items() if p not in self._seen}
        found: dict[Subject, Rewritten] = {}
        for past, owners in self._histories if suspects else ():
            if concerned := {p: s for p, s in suspects.items() if past.concerns(p)}:
                for each in self._explained(past, owners, concerned, named):
                    subject = suspects[each.probe]
                    found.setdefault(subject, self._finding(subject, each))
        self._seen |= set(suspects)
        # The columns of a table whose rows come and go only seem to be rewritten.
        return [f for f in found.values() if f.column is None or (f.table, None) not in found]

    def untested(self, features: Iterable[Feature]) -> list[str]:
        """What the features read as it is today, with no later events to test it by."""
        read = probes(self.graph, features) if self.graph.as_of else {}
        undated = (probe for probe in read if not is_dated(self.graph, probe.path))
        return sorted({spelling(read[probe]) for probe in undated if probe not in self._tested})

    @cached_property
    def _histories(self) -> list[tuple[History, Ints]]:
        """Those that can tell, each with one searched target for each of its owners."""
        ways: list[Lookups] = [(), *(via for via in self.space.plan[()] if via[-1].up)]
        if not (self.sample.times < self.sampler.present).any():
            return []
        everyone = self._owners(first_targets(len(self.sample)), ways)
        budget = max(LEAST_ROWS, ROW_SHARE * sum(map(self.space.rows, self.space.paths)))
        found: list[tuple[History, Ints]] = []
        for way, owners in zip(ways, everyone, strict=True):
            if len(owners) >= FEWEST_OWNERS and len(found) < MAX_HISTORIES:
                past = history(self.space, way, self.sample.classes)
                affordable = np.clip(int(budget / past.rows), ENOUGH_OWNERS, MOST_OWNERS)
                if past.summaries or past.dates:
                    found.append((past, owners[:affordable]))
        return found

    def _explained(
        self, past: History, ids: Ints, suspects: dict[Feature, Subject], named: Sequence[Predicate]
    ) -> list[Explained]:
        if not any(may_be_a_total(self.graph, *suspect) for suspect in suspects.items()):
            past = past.without_details()
        rows = self._read(past, [*suspects], named, ids, young=np.zeros(0, int))
        if rows.with_future(past).sum() >= FEWEST_EXCEPTIONS:
            self._tested |= set(suspects)
        if not (found := explained(self.graph, past, suspects, rows)):
            return []
        [young] = self._owners(self._youngest, [past.owner])
        if len(young) < FEWEST_YOUNG:
            return found
        suspects = {each.probe: suspects[each.probe] for each in found}
        rows = self._read(past, [*suspects], named, ids, young[: len(ids) // 2])
        if (waiting := rows.young & ~rows.with_future(past)).sum() >= FEWEST_YOUNG:
            rows.young = waiting
        again = explained(self.graph, past, suspects, rows)
        fixed = {each.probe for each in again}
        fixed -= {each.probe for each in again if each.young_share >= each.share * YOUNG_SHARE}
        return [each for each in found if each.probe not in fixed]

    def _owners(self, targets: Sql, ways: list[Lookups]) -> list[Ints]:
        """For each way, the ID of the first target that leads to each row at its end."""
        own = Parent((), self.graph.key)
        parents = [Parent(way[:-1], way[-1].source_columns) if way else own for way in ways]
        found = identities(self.session, self.sources, targets, parents)
        return [np.sort(np.unique(hashes, return_index=True)[1]) for hashes in found]

    @cached_property
    def _youngest(self) -> Sql:
        """A temp table of the latest targets, labelled or not."""
        targets, present, time = (
            self.sampler.targets,
            self.sampler.present,
            self.sampler.labels.time(),
        )
        since = present - YOUNG * (present - float(np.median(self.sample.times)))
        is_young = sql("{} > {}", time, literal(since))
        rows = targets.select(is_young, time=time, key_hash=targets.key_hash())
        self.session.run(statement("audit.youngest", rows=rows, most=MOST_OWNERS // 2))
        return YOUNGEST

    def _read(
        self,
        past: History,
        tried: list[Feature],
        named: Sequence[Predicate],
        old: Ints,
        young: Ints,
    ) -> Rows:
        workers, size = self.space.propagator.workers, len(old) + len(young)
        key = commas(self.sampler.targets.key)

        def chosen(table: Sql, ids: Ints, first: int) -> Sql:
            listed = literal(array(ids.tolist()))
            return statement("audit.chosen", table=table, ids=listed, first=first, key=key)

        targets, times = chosen(first_targets(len(self.sample)), old, 0), self.sample.times[old]
        if len(young):
            targets = sql("{} UNION ALL {}", targets, chosen(YOUNGEST, young, len(old)))
            times = np.append(times, self._youngest_times[young])
        then = Readings([*tried, *past.summaries], named, size)
        now = Readings([*past.summaries, *past.dates], (), size)
        with workers.savepoint(rollback=True):
            workers.deal(AUDITED, sql("({})", targets), size)
            then.read(workers, Indexes(self.graph, self.sources.entries), AUDITED)
            now.read(workers, Indexes(self._today, self.sources.entries), AUDITED)
        weights = self.sample.weights[old]
        weights = np.append(weights / weights.mean(), np.ones(len(young)))
        outcomes = [outcome[old] for outcome in self.sample.outcomes().values()]
        is_young = np.arange(size) >= len(old)
        return Rows(
            then.numbers, now.numbers, self._now - times, weights, outcomes, ~is_young, is_young
        )

    @cached_property
    def _youngest_times(self) -> Floats:
        query = sql("SELECT {} FROM (TABLE {} ORDER BY id) y", arrays.floats(sql("time")), YOUNGEST)
        return arrays.read_floats(self.session.value(query))

    @property
    def _now(self) -> float:
        """Just after the present, so that the last events are seen."""
        return self.sampler.present + 1

    @cached_property
    def _today(self) -> Graph:
        """The graph in which every target's cut-off is the present."""
        graph, now = self.graph, literal(self._now)
        column = Column("float8", expression=now)
        if graph.cutoff_type in TIMES:
            column = Column("timestamptz", expression=sql("to_timestamp({} * 86400)", now))
        target = graph.tables[graph.target]
        target = replace(target, columns=target.columns | {PRESENT: column})
        return replace(graph, tables=graph.tables | {graph.target: target}, as_of=PRESENT)

    def _finding(self, subject: Subject, found: Explained) -> Rewritten:
        table, column = subject
        what = "it" if column else "which rows it has"
        evidence = (
            f"what came after the cut-off explains {found.share:.0%} of {what}, beyond what came"
            f" before; above all {found.best.words(Wording(self._today))}, as of today"
        )
        return Rewritten(
            table, column, evidence.replace("before the cut-off, as of today", "up to today")
        )
