"""Writes the task file that `init` prints."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from crossmine.commands.drafting import clocks
from crossmine.commands.drafting.joins import missing_joins, missing_key
from crossmine.database.compose import sql
from crossmine.database.session import Session, blaming
from crossmine.schema.catalog import Catalog, Entry
from crossmine.schema.dates import Dates
from crossmine.schema.expressions import type_of
from crossmine.schema.graph import NUMBERS, TIMES, Skip
from crossmine.schema.guess import SAMPLE, Proposal
from crossmine.schema.sources import Sources, resolve
from crossmine.schema.times import toml
from crossmine.search import profiling
from crossmine.targets.rows import TargetRows
from crossmine.task import MAX_NAME_BYTES, Join, Task

MOST_CLASSES = 12  # Of a label that is a whole number: a rating out of ten, or a month.
SPLIT = re.compile(r"(cv_?)?(fold|split)", re.IGNORECASE)


def draft(session: Session, table: str, label: str, as_of: str | bool | None) -> str:
    catalog = Catalog(session, table)
    target, key = catalog.target, missing_key(session, catalog)
    proposals = missing_joins(session, catalog)
    splits = [column for column in target.columns if SPLIT.fullmatch(column) and column != label]
    spelled = sql("SELECT format('%I.%I', $1::text, $2::text)")
    task = Task(
        name=_model_name(target, label),
        table=session.value(spelled, target.schema, target.name),
        label=label,
        as_of=False,
        ignore=[f"{target.qualified}.{column}" for column in splits],
        keys={target.qualified: list(key)} if key else {},
        joins=[
            Join(k.child.qualified, list(k.columns), k.parent.qualified, list(k.key))
            for k, _ in proposals
        ],
    )
    timeless = resolve(session, task)
    dates = Dates(session, timeless.graph, {t: timeless.entries[t] for t in timeless.reached})
    events: list[str] = []
    if as_of is None:
        graph = timeless.graph
        hidden = {c for c, facts in timeless.target.columns.items() if facts.skipped == Skip.LABEL}
        touched = {str(f.column) for f in dates.last_touched() if f.table == graph.target}
        as_of = clocks.cutoff(session, target, hidden, touched)
        if not as_of:
            # Nothing says which of their rows came after the outcome, so the draft reads none.
            events = [
                table for table in timeless.reached[1:] if _has_events(timeless.entries[table])
            ]
    if as_of:
        numeric = type_of(session, target, str(as_of), "as_of") in NUMBERS
        times = dict(_numeric_times(session, dates) if numeric else _times(session, dates))
        # Their dates cannot be compared with a number, and so nothing would hide their later rows.
        events = [t for t, clock in times.items() if not clock and dates.arrivals[t].many]
        times = {table: clock for table, clock in times.items() if table not in events}
        task = Task.read(replace(task, as_of=as_of, times={**times}))
    task = replace(task, ignore=task.ignore + events)
    lines = Draft(session, task, resolve(session, task), proposals).lines(events)
    return "\n".join(lines) + "\n"


def _model_name(target: Entry, label: str) -> str:
    schema = "" if target.schema == "public" else target.schema
    words = re.sub(r"[\W_]+", "_", f"{schema} {target.name} {label}".lower()).strip("_")
    return (words or "model").encode()[:MAX_NAME_BYTES].decode(errors="ignore")


def _is_quantity(session: Session, sources: Sources) -> bool:
    """Whether the label is money, has fractions, or has too many values for classes."""
    graph, targets = sources.graph, TargetRows(sources.graph)
    if graph.label_type not in NUMBERS:
        return graph.label_type == "money"
    rows = targets.select(label=targets.label(regression=True))
    query = (
        "SELECT count(DISTINCT label), bool_or(label <> floor(label))"
        " FROM (SELECT label FROM {} r WHERE label IS NOT NULL LIMIT {}) head"
    )
    with blaming(f"label = {graph.label!r}"):
        [(values, has_fractions)] = session.rows(sql(query, rows, SAMPLE))
    return bool(values > MOST_CLASSES or (has_fractions and values > 2))


def _has_events(entry: Entry) -> bool:
    dates = clocks.candidates(entry, numeric=False)
    return not all(map(clocks.UNRELATED.search, dates))


def _times(session: Session, dates: Dates) -> Iterator[tuple[str, str | bool]]:
    """A table none of whose dates can be a clock gets no entry. Training finds the same."""
    no_clocks = dates.no_clocks(dates.last_touched(), dates.arrivals)
    for table, entry in list(dates.entries.items())[1:]:
        usable = [c for c in clocks.candidates(entry, False) if (table, c) not in no_clocks]
        if clock := clocks.clock(session, entry, [c for c in usable if c not in entry.unreadable]):
            yield table, clock


def _numeric_times(session: Session, dates: Dates) -> Iterator[tuple[str, str | bool]]:
    """A table that has dates, and no number that looks like a time, gets False."""
    for table, entry in list(dates.entries.items())[1:]:
        if clock := clocks.clock(session, entry, clocks.candidates(entry, numeric=True)):
            yield table, clock
        elif clocks.candidates(entry, numeric=False):
            yield table, False


class Draft:
    def __init__(self, session: Session, task: Task, sources: Sources, proposals: list[Proposal]):
        self.session, self.task, self.sources, self.proposals = session, task, sources, proposals
        self.graph = sources.graph

    def lines(self, events: list[str]) -> Iterator[str]:
        """`events` are the dated tables that are ignored, as the cut-off cannot cut them."""
        task = self.task
        yield from _comment("A draft. Check the guesses below, then run: crossmine train THIS_FILE")
        yield from (f"{key} = {toml(getattr(task, key))}" for key in ("name", "table", "label"))
        if _is_quantity(self.session, self.sources):
            yield 'model = "regression"  # for a quantity; "scorecard" is for classes'
        else:
            yield 'model = "scorecard"  # or "rules", for a list of rules; or "regression"'
        yield f"ignore = {_array(task.ignore)}  # tables, or table.column"
        yield ""
        yield from self._as_of(events)
        for table, key in task.keys.items():
            yield from (
                "",
                "[keys]  # guessed: the target has no primary key",
                f"{toml(table)} = {_array(key)}",
            )
        for join, proposal in zip(task.joins, self.proposals, strict=True):
            yield f"\n[[joins]]  # guessed: {proposal.contained:.0%} of its values are in the key"
            yield from (f"table = {toml(join.table)}", f"columns = {_array(join.columns)}")
            yield from (f"references = {toml(join.references)}", f"key = {_array(join.key or [])}")
        yield from self._joins()
        yield from self._columns()

    def _as_of(self, events: list[str]) -> Iterator[str]:
        graph, task = self.graph, self.task
        if not isinstance(task.as_of, str):
            if events:
                yield from _comment(
                    f"CHECK: {graph.target} has no column for the time of the prediction, so the"
                    f" dated tables ({', '.join(events)}) are in `ignore`: their rows may come"
                    " after"
                    " the outcome. To use them, run init again with --as-of \"DATE '2020-01-01'\","
                    " or with --as-of false if time does not matter."
                )
            yield "as_of = false"
            return
        yield from _comment(
            "CHECK: the time of the prediction. Each target sees only earlier rows."
        )
        yield f"as_of = {toml(task.as_of)}{self._others(self.sources.target, task.as_of)}"
        yield "# horizon = 90  # days until the label is settled; later targets are not trained on"
        if task.times:
            yield "\n[times]  # CHECK: when each table's rows became known; false if timeless"
        for table, clock in task.times.items():
            shown = toml(clock) if isinstance(clock, str) else "false"
            yield f"{toml(table)} = {shown}{self._others(self.sources.entries[table], clock)}"
        if events:
            yield from _comment(
                f"CHECK: the dated tables ({', '.join(events)}) are in `ignore`, as their dates"
                " cannot be compared with a cut-off that is a number."
            )
        for found in self.sources.rewritten:
            yield from _comment(f"{found} is left out: {found.evidence}.")

    def _others(self, entry: Entry, chosen: object) -> str:
        found = clocks.candidates(entry, numeric=self.graph.cutoff_type not in TIMES)
        others = [toml(column) for column in found if column != chosen]
        return f"  # or {', '.join(others)}" if others else ""

    def _joins(self) -> Iterator[str]:
        links = [
            link for table in self.sources.reached for link in self.graph.links[table] if link.up
        ]
        yield "\n# Joins" if links else "\n# No joins were found. Declare them under [[joins]]."
        for link in links:
            ends = (
                f"{link.source}({', '.join(link.source_columns)})",
                f"{link.table}({', '.join(link.columns)})",
            )
            yield from _comment(" -> ".join(ends), indent=2)
        for subject, reason in self.sources.skipped.items():
            yield from _comment(f"skipped {subject}: {reason}", indent=2)

    def _columns(self) -> Iterator[str]:
        yield "\n# Columns"
        for table in self.sources.reached:
            roles: dict[str, list[str]] = {}
            useless = self._useless(table)
            for column, facts in self.graph.tables[table].columns.items():
                cause = facts.skipped or useless.get(column)
                role = f"skipped ({cause.reason})" if cause else str(facts.kind)
                if not facts.expression:
                    roles.setdefault(role, []).append(column)
            yield from _comment(table, indent=2)
            for role, columns in sorted(roles.items()):
                yield from _comment(f"{role}: {', '.join(columns)}", indent=4)

    def _useless(self, table: str) -> dict[str, Skip | None]:
        """Text columns that training is likely to skip."""
        texts = profiling.of_texts(self.session, self.graph.tables[table])
        return {column: seen.skipped for column, seen in texts.items()}


def _array(texts: Iterable[str]) -> str:
    return f"[{', '.join(map(toml, texts))}]"


def _comment(text: str, indent: int = 0) -> list[str]:
    """A name with a line break in it must not end the comment."""
    printable = "".join(c if c.isprintable() else " " for c in text)
    prefix = "# " + " " * indent
    hanging = f"{prefix}  " if indent else prefix
    return textwrap.wrap(printable, 100, initial_indent=prefix, subsequent_indent=hanging)
