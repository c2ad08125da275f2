"""Checks a task against the catalog, and turns the two into a join graph."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from msgspec.structs import replace

from crossmine.database.compose import Sql, all_of, name, names, sql, trusted
from crossmine.database.session import Session, blaming
from crossmine.errors import InputError
from crossmine.schema import guess, knowledge, times
from crossmine.schema.catalog import Catalog, Entry, ForeignKey, one_of, suggestion
from crossmine.schema.graph import NUMBERS, TIMES, Column, Graph, Link, Table
from crossmine.schema.label import LabelGuard
from crossmine.task import Join, Task, TimeRule

MAX_TABLES = 500
MAX_COLUMNS = 20_000
AS_OF = "crossmine_as_of"  # The name of a cut-off that the task gives as SQL.
KEY, IGNORED = "a key", "ignored by the task"


@dataclass
class Sources:
    """What a task may read."""

    graph: Graph
    entries: dict[str, Entry]  # The catalog's facts, by the graph's table names.
    reached: list[str]  # The tables that the links lead to, nearest first.
    skipped: dict[str, str] = field(default_factory=dict)  # Tables and joins, with the reason.

    @property
    def target(self) -> Entry:
        return self.entries[self.graph.target]


def resolve(session: Session, task: Task) -> Sources:
    resolver = Resolver(session, task)
    resolver.set_times()
    return resolver.finish()


class Resolver:
    """Construction follows the joins and applies `ignore`; the rest is in two more steps."""

    def __init__(self, session: Session, task: Task) -> None:
        self.session, self.task = session, task
        self.catalog = Catalog(session, task.table)
        self.target = self.catalog.target
        self.skipped: dict[str, str] = {}
        self.keys = self._foreign_keys()
        self.known = connected(self.target, self.keys)
        self.ignored = {self.table(n, "ignore") for n in task.ignore if self.is_table(n)}
        self._describe()
        bare = Counter(entry.name for entry in self.known)
        self.names = {e: e.name if bare[e.name] == 1 else e.qualified for e in self.known}
        self.keys = [key for key in self.keys if key.child in self.names]
        self.label_type = self.type_of(task.label, "label", self.target)
        self.guard = LabelGuard(session, self.target, task.label)
        knowledge.derive(self)
        self._mark_columns()
        self.graph = self._graph()

    def set_times(self) -> None:
        reached = {self.names[entry] for entry in self._reached()}
        if self.task.as_of is None:
            times.require_no_times(self.graph, reached)
        elif self.task.as_of:
            times.set_clocks(self.graph, reached, self._time_entries())
            times.skip_overwritten(
                self.session, self.graph, {self.names[e]: e for e in self._reached()}
            )

    def finish(self) -> Sources:
        graph = self.graph
        for entry in self.known:
            self.guard.hide_columns(entry)
            if self.guard.selects_rows_of(entry, self.known, self.catalog.foreign_keys):
                self._skip(entry, "a view that picks its rows by the label")
        for key in list(self.keys):
            if self.guard.reveals(key, graph.tables[self.names[key.child]].dated):
                self.skipped[self._describe_key(key)] = "the label is computed from this key"
                self.keys.remove(key)
        knowledge.annotate(self)
        reached = self._reached()
        graph.links = self._links(k for k in self.keys if {k.child, k.parent} <= set(reached))
        entries = {self.names[entry]: entry for entry in self.known}
        nearest = [self.names[entry] for entry in reached]
        return Sources(graph, entries, nearest, self.skipped)

    def _foreign_keys(self) -> list[ForeignKey]:
        """The catalog's, with the task's own keys and joins added."""
        declared = {self.catalog.find(t, "[keys]"): key for t, key in self.task.keys.items()}
        self.catalog.describe(declared)
        for entry, key in declared.items():
            if repeated := self._repeated(entry, key, "[keys]"):
                raise InputError(
                    f"[keys]: ({', '.join(key)}) is not a key of {entry.qualified}, because"
                    f" {repeated} is repeated or has a NULL."
                )
            entry.key = tuple(key)
            entry.unique.append(entry.key)
        keys = dict.fromkeys([*self.catalog.foreign_keys, *map(self._join, self.task.joins)])
        return sorted(keys, key=lambda k: (k.child.qualified, k.columns, k.parent.qualified))

    def _join(self, join: Join) -> ForeignKey:
        child, parent = (self.catalog.find(t, "[[joins]]") for t in (join.table, join.references))
        self.catalog.describe([child, parent])
        key = join.key or parent.key or join.columns
        setting = f"[[joins]] from {join.table} to {join.references}"
        if len(key) != len(join.columns):
            raise InputError(f"{setting}: {join.columns} cannot match {list(key)}. Give `key`.")
        for column in join.columns:
            child.column(column, setting)
        if not (parent.is_unique(key) or self._repeated(parent, key, setting)):
            parent.unique.append(tuple(key))
        pairs = sorted(zip(join.columns, key, strict=True))
        on = all_of(sql("{} = {}", name("c", ours), name("p", theirs)) for ours, theirs in pairs)
        with blaming(setting):
            none = "(SELECT {} FROM {} LIMIT 0)"  # Citus could not join the tables themselves.
            c, p = sql(none, names(join.columns), child.sql), sql(none, names(key), parent.sql)
            self.session.run(sql("SELECT FROM {} c JOIN {} p ON {}", c, p, on))
        ours, theirs = zip(*pairs, strict=True)
        return ForeignKey(child, ours, parent, theirs)

    def _repeated(self, entry: Entry, key: Iterable[str], setting: str) -> str | None:
        """A value that keeps `key` from being a key of the table, if there is one."""
        for column in key:
            entry.column(column, setting)
        with blaming(setting):
            return guess.repeated(self.session, entry, tuple(key))

    def _describe(self) -> None:
        if (count := len(self._reached())) > MAX_TABLES:
            raise InputError(
                f"{count} tables can be reached from {self.target.qualified}, and the limit is"
                f" {MAX_TABLES}. Put some in `ignore`."
            )
        self.catalog.describe(self.known)
        if not self.target.readable:
            raise InputError(f"This role cannot read {self.target.qualified}. Grant it SELECT.")
        if self.target in self.ignored:
            raise InputError(f"ignore: {self.target.qualified} is the target table.")
        if not self.target.key:
            raise InputError(
                f"{self.target.qualified} has no primary key. Name the columns that tell its rows"
                f' apart:\n    [keys]\n    {times.toml(self.target.qualified)} = ["..."]'
            )
        if (count := sum(len(entry.columns) for entry in self._reached())) > MAX_COLUMNS:
            raise InputError(
                f"The tables in reach have {count} columns, and the limit is {MAX_COLUMNS}."
                " Put some tables in `ignore`."
            )

    def _mark_columns(self) -> None:
        joined = [(k.child, k.columns) for k in self.keys] + [(k.parent, k.key) for k in self.keys]
        # The rest of a composite key, such as a word or a year, is data, except in the target.
        whole = [(e, key) for e in self.known for key in e.unique if len(key) == 1]
        for entry, columns in (*joined, *whole, (self.target, self.target.key)):
            for column in columns:
                if entry.columns[column].kind != "time" and self._identifies(entry, column, joined):
                    entry.columns[column].skipped = KEY
        for spelled in self.task.known_ahead:
            self.column(spelled, "known_ahead").known_ahead = True
        splits = (self.task.evaluation.fold_column, self.task.evaluation.group)
        for split in splits:
            if split in self.target.columns:
                self.target.columns[split].skipped = "it says which rows are held out"
        for spelled in self.task.ignore:
            if not self.is_table(spelled):
                self.column(spelled, "ignore").skipped = IGNORED
        for entry in self.known:
            if not entry.readable:
                self._skip(entry, "no SELECT privilege")
            elif entry in self.ignored:
                self._skip(entry, IGNORED)
        self.keys = [key for key in self.keys if self._usable(key)]

    def _identifies(
        self, entry: Entry, column: str, joined: list[tuple[Entry, tuple[str, ...]]]
    ) -> bool:
        """A unique text column of a lookup table, such as a category's name, is worth keeping."""
        is_key = column in entry.key or any(e is entry and column in c for e, c in joined)
        return is_key or entry is self.target or entry.columns[column].kind != "category"

    def _usable(self, key: ForeignKey) -> bool:
        if key.child.unreadable & set(key.columns) or key.parent.unreadable & set(key.key):
            return False
        return not any(key.child.columns[column].skipped == IGNORED for column in key.columns)

    def _graph(self) -> Graph:
        tables = {self.names[e]: Table(e.schema, e.name, e.columns, e.comment) for e in self.known}
        for spelled, condition in self.task.filters.items():
            entry = self.table(spelled, "[filters]")
            self._check_condition(entry, condition, f"[filters] {spelled}")
            tables[self.names[entry]].filter = condition
        if self.task.where:
            self._check_condition(self.target, self.task.where, "where")
        target, zone = self.names[self.target], self.task.time_zone
        return Graph(
            tables,
            self._links(self.keys),
            target,
            self.target.key,
            self.task.label,
            self.label_type,
            self._as_of(),
            zone,
        )

    def _links(self, keys: Iterable[ForeignKey]) -> dict[str, list[Link]]:
        links: dict[str, list[Link]] = {table: [] for table in self.names.values()}
        for child, columns, parent, key in keys:
            below, above = self.names[child], self.names[parent]
            links[below].append(Link(below, columns, above, key, not parent.is_unique(key), True))
            links[above].append(
                Link(above, key, below, columns, not child.is_unique(columns), False)
            )
        return links

    def _as_of(self) -> str | None:
        if not isinstance(as_of := self.task.as_of, str):
            return None
        if (type := self.type_of(as_of, "as_of", self.target)) not in (*TIMES, *NUMBERS):
            raise InputError(
                f"as_of = {as_of!r} is of type {type}. It must be a date, a timestamp or a number:"
                " cast it, as in \"DATE '2020-01-01'\"."
            )
        column = as_of if as_of in self.target.columns else AS_OF
        self.target.columns.setdefault(column, Column(type, expression=as_of))
        return column

    def _time_entries(self) -> dict[str, times.Setting]:
        entries: dict[str, times.Setting] = {}
        for spelled, entry in self.task.times.items():
            if isinstance(entry, TimeRule) and entry.parent:
                entry = replace(entry, parent=self.names[self.table(entry.parent, "[times]")])
            entries[self.names[self.table(spelled, "[times]")]] = entry
        return entries

    def type_of(self, text: str, setting: str, entry: Entry) -> str:
        """The type of a column of a table, or of SQL over its row."""
        if text in entry.columns:
            return entry.columns[text].type
        query = (
            "SELECT pg_typeof(coalesce((SELECT {0} FROM {1} WHERE ({0}) IS NULL LIMIT 0), NULL))"
        )
        typed = sql(query, trusted(text), entry.sql)
        try:
            with blaming(f"{setting} = {text!r}"):
                return str(
                    self.session.value(
                        sql("SELECT typname::text FROM pg_type WHERE oid = ({})", typed)
                    )
                )
        except InputError as error:
            raise InputError(f"{error}.{suggestion(text, entry.columns)}") from error

    def _check_condition(self, entry: Entry, condition: str, setting: str) -> None:
        with blaming(f"{setting} = {condition!r}"):
            self.session.rows(sql("SELECT FROM {} WHERE {} LIMIT 0", entry.sql, trusted(condition)))

    def _reached(self) -> list[Entry]:
        open_keys = [key for key in self.keys if not {key.child, key.parent} & self.ignored]
        return connected(self.target, open_keys)

    def _skip(self, entry: Entry, reason: str) -> None:
        self.ignored.add(entry)
        self.skipped[self.names[entry]] = reason

    def is_table(self, spelled: str) -> bool:
        return any(spelled in entry.spellings for entry in self.known)

    def table(self, spelled: str, setting: str) -> Entry:
        return one_of(self.known, spelled, setting, f"joined to {self.target.qualified}")

    def column(self, spelled: str, setting: str) -> Column:
        entry, column = self.split(spelled, setting)
        return entry.column(column, setting)

    def split(self, spelled: str, setting: str) -> tuple[Entry, str]:
        """Names may hold dots themselves, so each dot is tried as the divider."""
        splits = [(spelled[:i], spelled[i + 1 :]) for i, c in enumerate(spelled) if c == "."]
        table, column = next((s for s in splits if self.is_table(s[0])), (spelled, ""))
        if not column and spelled in self.target.columns:
            raise InputError(f"{setting}: write {self.names[self.target]}.{spelled} for a column.")
        entry = self.table(table, setting)
        unquoted = {name(known): known for known in entry.columns}.get(Sql(column), column)
        return entry, unquoted

    def _describe_key(self, key: ForeignKey) -> str:
        return f"{self.names[key.child]}({', '.join(key.columns)}) -> {self.names[key.parent]}"


def connected(start: Entry, keys: list[ForeignKey]) -> list[Entry]:
    """The tables that `keys` join to `start`, nearest first."""
    neighbours: dict[Entry, list[Entry]] = {}
    for key in keys:
        neighbours.setdefault(key.child, []).append(key.parent)
        neighbours.setdefault(key.parent, []).append(key.child)
    found, seen = [start], {start}
    for entry in found:
        fresh = [e for e in dict.fromkeys(neighbours.get(entry, ())) if e not in seen]
        seen.update(fresh)
        found += fresh
    return found
