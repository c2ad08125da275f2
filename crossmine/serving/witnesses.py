"""Keeps hashes of a few rows' columns from one run to the next. A change proves a rewrite.

The first run's are kept as well as the last one's, since rare changes add up only over time.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from crossmine.database import arrays
from crossmine.database.arrays import Ints, Mask
from crossmine.database.compose import Sql, array, commas, literal, name, sql, statement
from crossmine.database.session import Session
from crossmine.rules.model import Model
from crossmine.rules.version import Version
from crossmine.schema import values
from crossmine.schema.graph import TIMES, Rewritten, Skip
from crossmine.schema.sources import Sources
from crossmine.serving.registry import Registry
from crossmine.targets.sampler import Sampler

ROWS = 500  # Of a table's newest rows, which change most, and as many of any age.
ANY_AGE_BYTES = 300_000  # Of pages to take the latter from.
MAX_COLUMNS = 300  # Of one table.
CHANGED = 0.005  # Of the rows. A column is not given up for a few mistakes that were put right.


class Witnesses(NamedTuple):
    table: str
    columns: list[str]
    hashes: Ints  # A row of the source rows' identities, and then one for each column. NULL is 0.


def call(sampler: Sampler, model: Model) -> list[Witnesses]:
    """Some rows of each table that the model reads. Without cut-offs, a change does no harm."""
    session, sources, graph, found = sampler.session, sampler.sources, sampler.sources.graph, []
    read = {graph.target} | {link.table for f in model.features() for link in f.links()}
    for table in sorted(read & set(sources.reached)) if graph.as_of else ():
        facts, entry = graph.tables[table], sources.entries[table]
        if not (columns := _columns(sources, table)):
            continue
        time, has_come = sql("NULL::float8"), sql("true")
        if facts.clock:  # A row whose time is after tomorrow may still change.
            clock = facts.columns[facts.clock]
            time = values.number(clock.sql(facts.clock), clock.type)
            has_come = sql("{} <= {}", time, literal(sampler.present + 1))
        rows = statement(
            "witnesses.choose",
            hashes=_hashes(sources, table, columns),
            newest=entry.sample(),
            any_age=entry.sample(ANY_AGE_BYTES),
            time=time,
            has_come=has_come,
            most=ROWS,
        )
        found.append(Witnesses(table, columns, _read(session, rows, len(columns))))
    return found


def keep(registry: Registry, version: Version, called: list[Witnesses]) -> None:
    session, schema, owner = registry.session, registry.schema, (version.task.name, version.since)
    session.run(statement("witnesses.forget", schema=schema), *owner)
    for table, columns, hashes in called:
        packed = hashes.astype(">i4").tobytes()
        session.run(statement("witnesses.keep", schema=schema), *owner, table, columns, packed)


def changed(registry: Registry, sources: Sources, version: Version) -> list[Rewritten]:
    """The columns that have changed in the rows that earlier runs kept."""
    session, found = registry.session, {}
    kept: dict[str, list[tuple[str, Witnesses]]] = {}
    query = statement("witnesses.kept", schema=registry.schema)
    for table, columns, packed, day in session.rows(query, version.task.name, version.since):
        hashes = np.frombuffer(packed, ">i4").astype(int).reshape(1 + len(columns), -1)
        kept.setdefault(table, []).append((day, Witnesses(table, columns, hashes)))
    for table in (table for table in sources.reached if table in kept):
        columns = _columns(sources, table)
        wanted = array(np.unique(np.concatenate([w.hashes[0] for _, w in kept[table]])).tolist())
        rows = sql(
            "SELECT {} FROM {} WHERE {} = ANY ({}::int[])",
            _hashes(sources, table, columns),
            sources.entries[table].sql,
            _identity(sources, table),
            literal(wanted),
        )
        now = _read(session, rows, len(columns))
        for day, then in kept[table]:
            for column in (column for column in then.columns if column in columns):
                is_date = sources.graph.tables[table].columns[column].type in TIMES
                before, after = (
                    then.hashes[[0, 1 + then.columns.index(column)]],
                    now[[0, 1 + columns.index(column)]],
                )
                differs = _differs(before, after, is_date)
                if differs.any() and differs.mean() >= CHANGED:
                    evidence = (
                        f"it has changed in {differs.sum()} of {len(differs)} rows since {day}"
                    )
                    found[table, column] = Rewritten(table, column, evidence, witnessed=True)
    return list(found.values())


def _differs(before: Ints, after: Ints, is_date: bool) -> Mask:
    """For each row that is still there, whether no row of its identity has its value now."""
    is_there = np.isin(before[0], after[0])
    is_same = np.isin(before[0] << 32 ^ before[1], after[0] << 32 ^ after[1])
    if is_date:  # One that is set later is hidden until then, and so does no harm.
        is_same |= before[1] == 0
    is_blank = not after[1].any()  # That is a load gone wrong, not a row's own change.
    return np.asarray((~is_same & (not is_blank))[is_there])


def _columns(sources: Sources, table: str) -> list[str]:
    facts, identity = sources.graph.tables[table], _identifying(sources, table)
    return [
        column
        for column, found in facts.columns.items()
        if not found.skipped or (column == facts.clock and found.skipped == Skip.LABEL)
        if identity and column not in (*identity, facts.until)
        if not found.fixed and not found.expression
    ][:MAX_COLUMNS]


def _identifying(sources: Sources, table: str) -> list[str]:
    """A rebuilt table may number its rows anew, so a row must have the same parents too."""
    graph, entry = sources.graph, sources.entries[table]
    parents = [column for link in graph.links[table] if link.up for column in link.source_columns]
    clock = graph.tables[table].clock
    own_time = [clock] if clock and (table == graph.target or not entry.key) else []
    columns = dict.fromkeys([*entry.key, *sorted(parents), *own_time])
    return [column for column in columns if column not in entry.unreadable]


def _identity(sources: Sources, table: str) -> Sql:
    facts = sources.graph.tables[table].columns
    return _short(sql("ROW({})", commas(facts[c].sql(c) for c in _identifying(sources, table))))


def _hashes(sources: Sources, table: str, columns: list[str]) -> Sql:
    """Of values as rules see them, so that a change of type alone changes none."""
    hashes = [_identity(sources, table)]
    for column in columns:
        facts = sources.graph.tables[table].columns[column]
        if facts.kind == "category":
            value = values.category(name(column), facts.type)
        else:  # Fewer digits, as a sum that is worked out anew may differ in its last.
            number = values.number(name(column), facts.type)
            value = number if facts.kind == "time" else sql("({})::float4", number)
        hashes.append(sql("coalesce({}, 0)", _short(value)))
    return commas(hashes)


def _short(value: Sql) -> Sql:
    return sql("({} >> 32)::int", values.hashed(value))


def _read(session: Session, rows: Sql, columns: int) -> Ints:
    names = [sql("hash_{}", place) for place in range(1 + columns)]
    packed = commas(map(arrays.ints, names))
    [sent] = session.rows(sql("SELECT {} FROM ({}) r ({})", packed, rows, commas(names)))
    return np.array([arrays.read_ints(hashes) for hashes in sent])
