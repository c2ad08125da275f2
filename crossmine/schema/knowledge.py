"""Marks the graph's tables and columns with what the task's [knowledge] says of them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from msgspec.structs import replace

from crossmine.database.compose import name, sql
from crossmine.database.session import blaming
from crossmine.errors import InputError
from crossmine.schema import times
from crossmine.schema.graph import NUMBERS, TIMES, Column, Graph, Table
from crossmine.task import Hierarchy, Lookup

if TYPE_CHECKING:
    from crossmine.schema.sources import Resolver

FORBIDDEN = "forbidden by the task"
MAX_MEMBERS = 100_000  # In one hierarchy, a value counting once for each level above it.
Levels = dict[str, list[str | float]]


def derive(resolver: Resolver) -> None:
    """Add the columns that the task computes, each from the row of one table."""
    for spelled, expression in resolver.task.knowledge.derived.items():
        setting = f"[knowledge.derived] {spelled}"
        entry, column = resolver.split(spelled, setting)
        if column in entry.columns or not 0 < len(column.encode()) <= 63:
            raise InputError(f"{setting}: write table.name, with a new name of up to 63 bytes.")
        type = resolver.type_of(expression, setting, entry)
        reads, nested = resolver.guard.derive(entry, column, expression)
        if nested and resolver.task.as_of:
            raise InputError(
                f"{setting}: a subquery would see rows from after the cut-off. Compute it from"
                f" the row of {entry.qualified} alone."
            )
        inputs = tuple(sorted({read.column for read in reads if read.table == entry.root}))
        entry.columns[column] = derived = Column(type, expression=expression, inputs=inputs)
        if not derived.kind:
            raise InputError(f"{setting}: type {type} is not supported. Cast it.")


def annotate(resolver: Resolver) -> None:
    knowledge = resolver.task.knowledge
    for table in resolver.graph.tables.values():
        _skip_untimely(resolver.graph, table)
    for attribute, lists in (("role", knowledge.roles), ("group", knowledge.groups)):
        said = [(spelled, label) for label, members in lists.items() for spelled in members]
        if twice := [s for s, label in said if dict(said)[s] != label]:
            raise InputError(f"[knowledge]: {twice[0]} cannot have more than one {attribute}.")
        # What is said of a column overrides what is said of its table.
        for spelled, label in sorted(said, key=lambda pair: not resolver.is_table(pair[0])):
            for subject in _subjects(resolver, [spelled], label):
                subject.meaning = replace(subject.meaning, **{attribute: label})
    for subject in _subjects(resolver, knowledge.prefer, "prefer"):
        subject.meaning = replace(subject.meaning, preferred=True)
    for subject in _subjects(resolver, knowledge.forbid, "forbid"):
        if isinstance(subject, Column) and not subject.skipped:
            subject.skipped = FORBIDDEN
    for direction, setting in ((1, "increasing"), (-1, "decreasing")):
        for spelled in getattr(knowledge, setting):
            column = resolver.column(spelled, f"[knowledge] {setting}")
            if column.kind != "number" or column.meaning.direction == -direction:
                raise InputError(f"[knowledge]: {spelled} must be a number, with one direction.")
            column.meaning = replace(column.meaning, direction=direction)
    for hierarchy in knowledge.hierarchies:
        _add_levels(resolver, hierarchy)


def _subjects(resolver: Resolver, listed: Iterable[str], key: str) -> Iterator[Table | Column]:
    for spelled in listed:
        if resolver.is_table(spelled):
            table = resolver.graph.tables[resolver.names[resolver.table(spelled, key)]]
            yield table
            yield from table.columns.values()
        else:
            yield resolver.column(spelled, f"[knowledge] {key}")


def _skip_untimely(graph: Graph, table: Table) -> None:
    """A derived column is unknown until the dates that it reads have passed. Some never tell."""
    for column in table.columns.values() if graph.as_of else ():
        for date in (table.columns[c] for c in column.inputs if table.columns[c].type in TIMES):
            if date.skipped == times.REWRITTEN or graph.cutoff_type not in TIMES:
                column.skipped = "it reads a date that the cut-off cannot hide"


def _add_levels(resolver: Resolver, hierarchy: Hierarchy) -> None:
    setting = f"[[knowledge.hierarchies]] {hierarchy.column}"
    column = resolver.column(hierarchy.column, setting)
    if column.skipped or not (column.kind == "category" or column.type in NUMBERS):
        why = column.skipped or f"of type {column.type}"
        raise InputError(f"{setting}: rules do not test this column's values, as it is {why}.")
    levels = _look_up(resolver, hierarchy.lookup, setting) if hierarchy.lookup else hierarchy.levels
    members = 0
    for level in levels:
        below = _below(levels, level, setting)
        if (members := members + len(below)) > MAX_MEMBERS:
            raise InputError(f"{setting}: its levels have over {MAX_MEMBERS:,} members in all.")
        # A row may hold the name of a level too, as a product may be filed under "drinks".
        column.levels[level] = tuple(sorted(set(_typed([level, *below], column))))
    if not any(len(values) > 1 for values in column.levels.values()):
        raise InputError(f"{setting}: no level has several values of type {column.type}.")


def _below(levels: Levels, top: str, setting: str) -> list[str | float]:
    found = list(dict.fromkeys(levels[top]))
    seen = set(found)
    for member in found:
        if member == top:
            raise InputError(f"{setting}: {top!r} is among its own members.")
        fresh = [m for m in levels.get(str(member), ()) if m not in seen]
        seen.update(fresh)
        found += fresh
    return found


def _typed(members: list[str | float], column: Column) -> Iterator[str | float]:
    """As rules compare them: floats for a number, and otherwise text."""
    for member in members:
        if column.kind == "category":
            text = member if isinstance(member, str) else f"{member:.15g}"
            yield text.lower() if column.type == "citext" else text
        elif not isinstance(member, str) or member.lstrip("-").replace(".", "", 1).isdecimal():
            yield float(member)


def _look_up(resolver: Resolver, lookup: Lookup, setting: str) -> Levels:
    entry = resolver.catalog.find(lookup.table, setting)
    value, parent = name("child", lookup.value), name("child", lookup.parent)
    rows = sql("{} child", entry.sql)
    if lookup.key:
        above = "{} JOIN {} above ON {} = {}"
        rows = sql(above, rows, entry.sql, name("above", lookup.key), parent)
        parent = name("above", lookup.value)
    query = (
        "SELECT DISTINCT {0}::text, {1}::text FROM {2} WHERE {0}::text <> {1}::text"
        " ORDER BY 1, 2 LIMIT {3}"
    )
    levels: Levels = {}
    with blaming(setting):
        for level, member in resolver.session.rows(
            sql(query, parent, value, rows, MAX_MEMBERS + 1)
        ):
            levels.setdefault(level, []).append(member)
    return levels
