"""Picks the labelled targets to learn from, and numbers them from zero."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from crossmine.database.compose import Sql, all_of, commas, literal, name, sql, statement, trusted
from crossmine.database.lanes import Lanes
from crossmine.database.session import Record, blaming
from crossmine.errors import InputError
from crossmine.rules import values
from crossmine.schema.graph import NUMBERS, TIMES
from crossmine.schema.sources import Sources
from crossmine.task import Task

Mask = NDArray[np.bool_]
Floats = NDArray[np.float64]

MAX_CLASSES = 500
NEGATIVE = ("false", "f", "no", "n", "0", "-1")


@dataclass
class Targets:
    """The sample. Each array has an entry for each ID."""

    classes: tuple[str, ...]  # Empty in a regression. Of two, the second is the positive class.
    counts: tuple[int, ...]  # The labelled targets of each class, sampled or not.
    labels: NDArray[np.intp]  # Indexes into `classes`.
    numbers: Floats  # A regression's labels.
    weights: Floats  # How many labelled targets each one stands for.
    parts: Floats  # For evaluation: its fold, group or time.
    rates: tuple[float, ...]  # The chance that a target of each class had of being sampled.
    unsettled: int  # Labelled targets left out because of the horizon.

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def rate(self) -> float:
        return len(self) / sum(self.counts)


def key_columns(sources: Sources) -> list[Sql]:
    """The names of the target's key columns in `crossmine_target`."""
    return [name(f"key_{i}") for i in range(len(sources.graph.key))]


class Sampler:
    """Counts the classes at construction. `sample` then fills the table `crossmine_target`."""

    def __init__(
        self,
        lanes: Lanes,
        sources: Sources,
        task: Task,
        *,
        part: str | None = None,
        positive: str | None = None,
    ) -> None:
        """`part` is what evaluation splits by. `positive` yields to the task's."""
        self.lanes, self.sources, self.task, self.part = lanes, sources, task, part
        self.session = lanes.session
        self.regression = task.model == "regression"
        self.group = sql("''::text" if self.regression else "label")
        self.unsettled = 0
        with blaming("In `label`, `where` or `as_of`"):
            self.rows = self._labelled()
            counts, self.fingerprint = self._count()
        if not counts:
            raise InputError(self._why_empty())
        if len(counts) == 1 and not self.regression:
            raise InputError(
                f"The label {task.label!r} has one class only, {next(iter(counts))!r}, in the rows"
                f" of {sources.target.qualified} to train"
                f" on{' that have a cut-off' * bool(task.as_of)}."
            )
        self.classes = () if self.regression else _ordered(counts, task, positive)
        self.counts = tuple(counts[c] for c in self.classes) or (sum(counts.values()),)

    def sample(self, most: int) -> Targets:
        """All targets if there are few. Otherwise the common classes are thinned."""
        counts = np.array(self.counts)
        rates = np.minimum(1, _quota(counts, most) / np.maximum(1, counts))
        key = commas(key_columns(self.sources))
        parts = self.rates(dict(zip(self.classes or [""], rates.tolist(), strict=True)))
        parts |= {"rows": self.rows, "key": key}
        self.session.run(statement("targets.sample", **parts))
        self.lanes.share(sql("crossmine_target"))
        self.lanes.everywhere(sql("ANALYZE crossmine_target (id, {})", key))
        numbers = sql("array_agg(label ORDER BY id)" if self.regression else "NULL")
        describe = statement("targets.describe", numbers=numbers, part=self._part())
        [(classes, numbers_, parts_)] = self.session.rows(describe)
        labels = np.array(classes, dtype=np.intp) - 1
        weights = (counts / np.maximum(1, np.bincount(labels, minlength=len(counts))))[labels]
        numbers_, parts_ = np.array(numbers_ or (), float), np.array(parts_, float)
        return Targets(
            self.classes,
            self.counts,
            labels,
            numbers_,
            weights,
            parts_,
            tuple(rates.tolist()),
            self.unsettled,
        )

    def rates(self, rates: dict[str, float]) -> dict[str, Sql]:
        """SQL for a row's class's place among `rates`, and for its rate. Other classes have 1."""
        place = sql("array_position(ARRAY[{}], {})", commas(map(literal, rates)), self.group)
        rate = sql("coalesce((ARRAY[{}])[{}], 1)", commas(map(literal, rates.values())), place)
        return {"class": place, "rate": rate}

    def exclude(self, table: Sql) -> None:
        """Leave out the targets whose `key_hash` is in a table. The classes stay as they are."""
        listed = sql("(SELECT key_hash FROM {} OFFSET 0)", table)  # Which Citus can send on.
        found = sql("EXISTS (SELECT FROM {} x WHERE x.key_hash = r.key_hash)", listed)
        self.rows = sql("(SELECT * FROM {} r WHERE NOT {})", self.rows, found)
        left, _ = self._count()
        self.counts = tuple(left.get(label, 0) for label in self.classes or [""])

    def hashes(self) -> tuple[bytes, bytes]:
        """The sampled targets' keys and labels, as 64-bit hashes."""
        [(keys, labels)] = self.session.rows(statement("targets.hashes"))
        return keys, labels

    def _labelled(self) -> Sql:
        sources, task, target = self.sources, self.task, self.sources.target
        graph, key = sources.graph, commas(map(name, sources.graph.key))
        if self.regression and graph.label_type not in (*NUMBERS, "money"):
            raise InputError(f"A regression needs a numeric label, not {graph.label_type}.")
        label = values.label(graph, self.regression)
        conditions = [sql("({}) IS NOT NULL", label)]
        if task.where:
            conditions.append(trusted(task.where))
        cutoff = sql("NULL::int")
        if isinstance(task.as_of, str):
            cutoff = values.of_target(graph, task.as_of)
            time = values.number(cutoff, str(sources.graph.cutoff_type))
            conditions.append(sql("{} IS NOT NULL", time))
            if task.horizon:
                settled = sql("{} <= {}", time, literal(self._present() - task.horizon))
                count = "SELECT count(*) FROM {} WHERE {} AND NOT {}"
                self.unsettled = self.session.value(
                    sql(count, target.sql, all_of(conditions), settled)
                )
                conditions.append(settled)
        columns = [
            *(
                sql("{} AS {}", name(c), k)
                for c, k in zip(sources.graph.key, key_columns(sources), strict=True)
            ),
            sql("{} AS label", label),
            sql("{} AS cutoff", cutoff),
            sql("{} AS part", values.of_target(graph, self.part) if self.part else sql("0")),
            sql("{} AS key_hash", values.hashed(sql("ROW({})", key))),
            sql("{} AS label_hash", values.hashed(label)),
            statement(
                "targets.draw", key_hash=values.hashed(sql("ROW({})", key)), seed=task.learning.seed
            ),
        ]
        return sql("(SELECT {} FROM {} WHERE {})", commas(columns), target.sql, all_of(conditions))

    def _present(self) -> float:
        """The time up to which outcomes can be known: the newest event in the data, or else now.

        Cut-offs count as events only where no other table has any, since a snapshot for today
        says nothing of how far the data reaches.
        """
        graph, entries = self.sources.graph, self.sources.entries

        def span(table: str, column: str) -> Record:
            facts = graph.tables[table].columns[column]
            time = values.number(
                trusted(facts.expression) if facts.expression else name(column), facts.type
            )
            return self.session.rows(
                sql("SELECT min({0}), max({0}) FROM {1}", time, entries[table].sql)
            )[0]

        first, last = span(graph.target, str(graph.as_of))
        clocks = ((table, graph.tables[table].clock) for table in self.sources.reached[1:])
        events = (span(table, clock)[1] for table, clock in clocks if clock)
        present = max(
            (time for time in events if time is not None and time >= (first or 0)),
            default=last or 0,
        )
        now = self.session.value(sql("SELECT date_part('epoch', now()) / 86400"))
        return float(min(present, now) if graph.cutoff_type in TIMES else present)

    def _count(self) -> tuple[dict[str, int], str]:
        """The size of each class, and a digest of all keys and labels."""
        query = statement("targets.classes", rows=self.rows, group=self.group, most=MAX_CLASSES + 1)
        rows = self.session.rows(query)
        counts = {label: count for label, count, _ in rows}
        fingerprint = f"{sum(counts.values())}:{sum(int(digest) for *_, digest in rows) % 2**64:x}"
        if len(counts) > MAX_CLASSES:
            raise InputError(
                f"The label {self.task.label!r} has more than {MAX_CLASSES} classes. Group its"
                ' values, or set model = "regression" if it is a quantity.'
            )
        return counts, fingerprint

    def _part(self) -> Sql:
        if self.task.evaluation.latest and self.part:
            return values.number(sql("part"), str(self.sources.graph.cutoff_type))
        return sql("CASE WHEN part IS NOT NULL THEN dense_rank() OVER (ORDER BY part) END")

    def _why_empty(self) -> str:
        table = self.sources.target.qualified
        if self.unsettled:
            return f"All {self.unsettled} labelled rows of {table} are within the `horizon`."
        needs = ["a label", *["a cut-off"] * bool(self.task.as_of)]
        passes = " and passes `where`" if self.task.where else ""
        return (
            f"There is nothing to learn from: no row of {table} has {' and '.join(needs)}{passes}."
        )


def _quota(counts: NDArray[np.int_], most: int) -> float:
    """The cap on each class at which the sample has `most` targets."""
    for place, count in enumerate(ordered := np.sort(counts)):
        cap = (most - ordered[:place].sum()) / (len(counts) - place)
        if count > cap:
            return float(cap)
    return float(counts.max())


def _ordered(counts: dict[str, int], task: Task, positive: str | None) -> tuple[str, ...]:
    """The classes, with the positive one last if there are two."""
    if task.positive is not None:
        positive = task.positive if isinstance(task.positive, str) else str(task.positive).lower()
    for setting, named in (
        ("positive", [positive] * (task.positive is not None)),
        ("[costs]", task.costs),
    ):
        if unknown := [c for c in named if c not in counts]:
            known = ", ".join(map(repr, sorted(counts)[:10]))
            raise InputError(f"{setting}: the label has no class {unknown[0]!r}. It has {known}.")
    if len(counts) > 2 and (task.positive is not None or task.threshold):
        raise InputError(f"`positive` and `threshold` need two classes, not {len(counts)}.")
    if len(counts) != 2:
        return tuple(sorted(counts))
    return tuple(
        sorted(counts, key=lambda c: (c == positive, c.lower() not in NEGATIVE, -counts[c], c))
    )
