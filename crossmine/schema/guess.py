"""Proposes keys and joins for tables that declare none, from their names and their values."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from crossmine.database.compose import Sql, all_of, name, names, sql
from crossmine.database.session import Session
from crossmine.schema.catalog import IDENTIFIER_NAME, Entry, ForeignKey
from crossmine.schema.graph import TEXTS, TIMES, WHOLE_NUMBERS, Column

SAMPLE = 100_000  # Rows that are enough for a guess.
CONTAINED = 0.9  # The share of a column's values that must be among the key's.
# So many different text values, all among a key's, suggest a join whatever the name.
DISTINCTIVE = 10
GENERIC = ("id", "key", "code", "no", "number", "name")
SELF = re.compile(r"(parent|manager|supervisor|boss|reportsto|referrer|referredby)(id)?")


class Proposal(NamedTuple):
    key: ForeignKey
    contained: float  # The share of the child's values that the parent has.


def repeated(
    session: Session, entry: Entry, columns: tuple[str, ...], rows: int | None = None
) -> str | None:
    """A value that keeps the columns from being a key of the table, if there is one."""
    if entry.is_unique(columns) and entry.required.issuperset(columns):
        return None
    query = (
        "SELECT ROW({0})::text FROM {1} GROUP BY {0} HAVING count(*) > 1 OR num_nulls({0}) > 0"
        " LIMIT 1"
    )
    value: str | None = session.value(sql(query, names(columns), _head(entry, columns, rows)))
    return value


def key(session: Session, entry: Entry, rows: int | None = None) -> tuple[str, ...]:
    """A column named as the table's identifier, or else its first few columns, if unique."""
    usable = [
        c for c, facts in entry.columns.items() if _family(facts) and c not in entry.unreadable
    ]
    own = [(c,) for c in usable if _plain(c) in _names_for(entry) - _stems(entry) | {"id"}]
    leading = [tuple(usable[:count]) for count in range(1, min(3, len(usable)) + 1)]
    identifiers = tuple(c for c in usable if IDENTIFIER_NAME.search(c))
    times = [c for c in usable if entry.columns[c].type in TIMES]
    snapshots = [(*identifiers[:1], time) for time in times[:2] if identifiers]
    # A quantity can be unique by chance.
    plausible = (
        columns
        for columns in leading
        if len(columns) == 1
        or all(c in identifiers or _family(entry.columns[c]) != "number" for c in columns)
    )
    tried = dict.fromkeys([*own, *plausible, *filter(None, [identifiers[:4]]), *snapshots])
    return next((columns for columns in tried if not repeated(session, entry, columns, rows)), ())


def joins(
    session: Session,
    entries: list[Entry],
    declared: Sequence[ForeignKey] = (),
    rows: int | None = None,
) -> list[Proposal]:
    """At most one parent for any columns, and one direction for any pair of keys."""
    taken = {(key.child, column) for key in declared for column in key.columns}
    linked = {(key.parent, key.child) for key in declared}
    found: dict[tuple[Entry, frozenset[str]], Proposal] = {}
    for by_name in (True,) if declared else (True, False):
        for candidate in _named(entries) if by_name else _textual(entries):
            slot = (candidate.child, frozenset(candidate.columns))
            mirror = found.get((candidate.parent, frozenset(candidate.key)))
            if slot in found or (mirror and mirror.key.parent is candidate.child):
                continue
            if (candidate.child, candidate.parent) in linked or taken.issuperset(
                (candidate.child, c) for c in candidate.columns
            ):
                continue
            values, share = _containment(session, candidate, rows)
            if share >= CONTAINED if by_name else (share == 1 and values >= DISTINCTIVE):
                found[slot] = Proposal(candidate, share)
    return list(found.values())


def _named(entries: list[Entry]) -> list[ForeignKey]:
    """Columns whose names point at another table's key. Those that name the table come first."""
    ranked = []
    for child in entries:
        for parent in (entry for entry in entries if entry.key):
            for rank, columns in _matches(child, parent):
                pairs = zip(columns, parent.key, strict=True)
                if all(_comparable(child, ours, parent, theirs) for ours, theirs in pairs):
                    ranked.append((rank, ForeignKey(child, columns, parent, parent.key)))
    return [key for _, key in sorted(ranked, key=lambda pair: pair[0])]


def _matches(child: Entry, parent: Entry) -> Iterator[tuple[int, tuple[str, ...]]]:
    spelled = {_plain(column): column for column in child.columns}
    if len(parent.key) > 1:
        if child is not parent and all(_plain(column) in spelled for column in parent.key):
            yield 1, tuple(spelled[_plain(column)] for column in parent.key)
        return
    key, pointers = _plain(parent.key[0]), _names_for(parent)
    for plain, column in spelled.items():
        if child is parent and (column,) == parent.key:
            continue
        bare = re.sub(r"\d", "", plain)
        if bare in pointers or (child is parent and SELF.fullmatch(bare)):
            yield 0, (column,)
        elif (column,) == child.key:
            continue  # Two tables with keys of one name: either could be the parent.
        elif bare.endswith(tuple(pointers - _stems(parent))) or (
            key not in GENERIC and plain == key
        ):
            yield 2, (column,)


def _textual(entries: list[Entry]) -> Iterator[ForeignKey]:
    """Any text column against any text key. Small integers would match by chance."""
    parents = [
        e for e in entries if len(e.key) == 1 and _family(e.columns[e.key[0]]) in ("text", "uuid")
    ]
    for child in entries:
        for column in (c for c in child.columns if (c,) != child.key):
            for parent in parents:
                if _comparable(child, column, parent, parent.key[0]):
                    yield ForeignKey(child, (column,), parent, parent.key)


def _containment(session: Session, key: ForeignKey, rows: int | None) -> tuple[int, float]:
    """The number of different values in the child, and the share of them in the parent."""
    same = all_of(
        sql("{} = {}", name("c", ours), name("p", theirs))
        for ours, theirs in zip(key.columns, key.key, strict=True)
    )
    query = (
        "SELECT count(*), count({0}) FROM (SELECT DISTINCT {1} FROM {2} WHERE num_nulls({1}) = 0) c"
        " LEFT JOIN {3} p ON {4}"
    )
    parts = (
        name("p", key.key[0]),
        names(key.columns),
        _head(key.child, key.columns, rows),
        key.parent.sql,
        same,
    )
    [(values, matched)] = session.rows(sql(query, *parts))
    return values, matched / values if values else 0.0


def _head(entry: Entry, columns: tuple[str, ...], rows: int | None) -> Sql:
    limit = sql(" LIMIT {}", rows) if rows else sql("")
    return sql("(SELECT {} FROM {}{}) head", names(columns), entry.sql, limit)


def _comparable(child: Entry, column: str, parent: Entry, key: str) -> bool:
    family = _family(child.columns[column])
    return (
        bool(family) and family == _family(parent.columns[key]) and column not in child.unreadable
    )


def _family(column: Column) -> str | None:
    """Columns of one family can be joined. Those of none make no keys."""
    if column.type in WHOLE_NUMBERS:
        return "number"
    return (
        "text" if column.type in TEXTS else column.type if column.type in ("uuid", *TIMES) else None
    )


def _stems(entry: Entry) -> set[str]:
    """The table's name, and its singular."""
    table = _plain(re.sub(r"(?i)^(dim|tbl|fact|stg)_", "", entry.name))
    return {
        table,
        re.sub("ies$", "y", table),
        table.removesuffix("s"),
        table.removesuffix("es"),
    } - {""}


def _names_for(entry: Entry) -> set[str]:
    """What a column that identifies the table's rows may be called."""
    endings = {"", *GENERIC[:-1], *(_plain(column) for column in entry.key[:1])}
    return {stem + ending for stem in _stems(entry) for ending in endings}


def _plain(text: str) -> str:
    return re.sub(r"[\W_]", "", text.lower())
