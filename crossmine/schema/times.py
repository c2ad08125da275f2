"""Decides how each table is cut at a target's cut-off, and refuses where that is unclear."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator

from msgspec.structs import replace

from crossmine.database.compose import name as quoted
from crossmine.database.compose import sql
from crossmine.database.session import Session
from crossmine.errors import InputError
from crossmine.schema.catalog import Entry, suggestion
from crossmine.schema.graph import NUMBERS, TIMES, Graph, Link, Skip, Table
from crossmine.schema.guess import SAMPLE
from crossmine.schema.tables import Tables
from crossmine.task import Task, TimeRule

Setting = str | bool | TimeRule  # An entry of [times].
LISTED = 6  # Columns in a message: about one line of them.
OVERWRITTEN = re.compile(r"updat|modif|chang|edited|(^|_)(last|latest)", re.IGNORECASE)


def toml(text: str) -> str:
    """A TOML string, which serves as a key too."""
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")


def time_columns(table: Table) -> list[str]:
    return [n for n, c in table.columns.items() if c.type in TIMES and not c.known_ahead]


def set_times(session: Session, tables: Tables, task: Task, graph: Graph) -> None:
    reached = {tables.names[entry]: entry for entry in tables.reached()}
    if task.as_of is None:
        _require_no_times(graph, set(reached))
    elif task.as_of:
        _set_clocks(graph, set(reached), _settings(tables, task))
        _skip_overwritten(session, graph, reached)


def _settings(tables: Tables, task: Task) -> dict[str, Setting]:
    """The task's [times], by the graph's names for the tables."""
    settings: dict[str, Setting] = {}
    for spelled, setting in task.times.items():
        if isinstance(setting, TimeRule) and setting.parent:
            setting = replace(setting, parent=tables.name(setting.parent, "[times]"))
        settings[tables.name(spelled, "[times]")] = setting
    return settings


def _require_no_times(graph: Graph, reached: set[str]) -> None:
    """For a task that says nothing of `as_of`."""
    dated = [f"{t}.{c}" for t in sorted(reached) for c in time_columns(graph.tables[t])]
    if dated:
        own = time_columns(graph.tables[graph.target])
        example = toml(own[0] if own else "DATE '2020-01-01'")
        listed = ", ".join(dated if len(dated) <= LISTED else [*dated[:LISTED], "..."])
        raise InputError(
            f"These tables have dates ({listed}), so the"
            " model could learn from the future. Add one of these lines to the task:\n"
            f"    as_of = {example}  # when each {graph.target} row is predicted\n"
            "    as_of = false  # time does not matter"
        )


def _set_clocks(graph: Graph, reached: set[str], entries: dict[str, Setting]) -> None:
    """Give the reached tables their clocks, and the parents that can hide their rows."""
    undecided: list[str] = []
    done: set[str] = set()

    def settle(name: str) -> bool:
        """Returns whether rows of the table can be hidden."""
        table = graph.tables[name]
        if name not in done:
            done.add(name)
            entry = entries.get(name, graph.as_of if name == graph.target else None)
            found = time_columns(table)
            if isinstance(entry, TimeRule) and entry.parent:
                table.parents, table.follows_parent = (_parent(graph, name, entry.parent),), True
                if not settle(entry.parent) or table.parents[0].table == name:
                    raise InputError(f"[times] {name}: its parent {entry.parent} has no time.")
            elif isinstance(entry, TimeRule):
                table.clock, table.until = entry.start, entry.end
            elif isinstance(entry, str):
                table.clock = entry
            elif entry is None and len(found) == 1 and graph.cutoff_type in TIMES:
                table.clock, table.inferred = found[0], True
            elif entry is None and found:
                undecided.append(name)
            if not table.follows_parent:
                table.parents = tuple(up for up in _owners(graph, name) if settle(up.table))
            _check_types(graph, name)
        return bool(table.clock or table.parents)

    for name in sorted(reached):
        settle(name)
    if undecided:
        raise InputError(_ask(graph, undecided))


def _skip_overwritten(session: Session, graph: Graph, entries: dict[str, Entry]) -> None:
    """Set aside dates that are rewritten as time goes by, such as `updated_at` or `last_login`.

    Such a date is unknown exactly when the row will change again, which tells the future. One that
    can never be NULL, yet follows its row's own time, must have been rewritten too.
    """
    for name, entry in entries.items():
        table = graph.tables[name]
        for column in time_columns(table):
            if column in (table.clock, table.until) or table.columns[column].skipped:
                continue
            if OVERWRITTEN.search(column) or _follows_clock(session, table, entry, column):
                table.columns[column].skipped = Skip.REWRITTEN


def _follows_clock(session: Session, table: Table, entry: Entry, column: str) -> bool:
    if column not in entry.required or not table.clock or table.columns[table.clock].expression:
        return False
    if table.columns[table.clock].type not in TIMES:
        return False
    later = (
        "SELECT FROM (SELECT {0}, {1} FROM {2} LIMIT {3}) head WHERE {0}::date > {1}::date LIMIT 1"
    )
    return bool(session.rows(sql(later, quoted(column), quoted(table.clock), entry.sql, SAMPLE)))


def _owners(graph: Graph, name: str) -> Iterator[Link]:
    """The tables that a row hangs off. One that points back is not among them.

    A customer with a `last_order_id` does not hang off that order, and hiding the customer
    whenever the order is in the future would tell the future.
    """
    for link in graph.links[name]:
        if link.up and name not in _ancestors(graph, link.table):
            yield link


def _ancestors(graph: Graph, name: str) -> list[str]:
    found = [name]
    for table in found:
        found += {link.table for link in graph.links[table] if link.up} - set(found)
    return found


def _parent(graph: Graph, name: str, parent: str) -> Link:
    links = [link for link in graph.links[name] if link.table == parent and not link.many]
    if len(links) != 1:
        raise InputError(
            f"[times] {name}: it needs exactly one foreign key to its parent {parent}, and has"
            f" {len(links)}. Put the others' columns in `ignore`, or declare one under [[joins]]."
        )
    return links[0]


def _check_types(graph: Graph, name: str) -> None:
    table = graph.tables[name]
    allowed = TIMES if graph.cutoff_type in TIMES else NUMBERS
    for column in filter(None, (table.clock, table.until)):
        if column not in table.columns:
            hint = suggestion(column, table.columns)
            raise InputError(f"[times]: {name} has no column {column!r}.{hint}")
        if (type := table.columns[column].type) not in allowed:
            raise InputError(
                f"[times]: {name}.{column} is of type {type}, which cannot be compared with"
                f" `as_of`, of type {graph.cutoff_type}. Both must be dates, or both numbers."
            )


def _ask(graph: Graph, tables: list[str]) -> str:
    comparable = graph.cutoff_type in TIMES
    lines = []
    for name in tables:
        found = time_columns(graph.tables[name])
        choice = toml(found[0]) if comparable else "false"
        lines.append(f"    {toml(name)} = {choice}  # it has {', '.join(found)}")
    cause = "several time columns" if comparable else "dates, but `as_of` is a number"
    return (
        f"These tables have {cause}. Under [times], name the column that says when a row became"
        " known, or write false for a table that is timeless:\n    [times]\n" + "\n".join(lines)
    )
