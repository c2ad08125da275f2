"""Keeps the label, and all that it is computed from, out of the learner's sight."""

from __future__ import annotations

from crossmine.database.compose import sql, trusted
from crossmine.database.session import Session
from crossmine.schema.catalog import Entry, ForeignKey
from crossmine.schema.graph import TIMES, Graph, Skip
from crossmine.schema.lineage import Lineage, Read
from crossmine.schema.tables import Tables


class LabelGuard:
    def __init__(self, session: Session, target: Entry, label: str) -> None:
        self.session, self.target = session, target
        self.lineage = Lineage(session)
        self._derived: dict[tuple[Entry, str], set[Read]] = {}
        named = label in target.columns
        self.reads = self._reads(target, label) if named else self._trace(target, label)[0]
        self.values = {(read.table, read.column) for read in self.reads if read.as_value}
        # Every subquery of a view is matched on the target's key. That ties none to the label.
        own = {
            (r.table, r.column) for c in target.key for r in self._reads(target, c) if r.as_value
        }
        self.columns = {(read.table, read.column) for read in self.reads} - own | self.values

    def derive(self, entry: Entry, column: str, expression: str) -> tuple[set[Read], bool]:
        """What a column that the task adds reads, and whether it has a subquery."""
        traced = self._trace(entry, expression)
        self._derived[entry, column] = traced[0]
        return traced

    def hide(self, tables: Tables, graph: Graph) -> None:
        """Skip the columns, views and keys that would give the label away."""
        for entry in tables.entries:
            for name, column in entry.columns.items():
                if _touches(self._reads(entry, name), self.columns):
                    column.skipped = Skip.LABEL
            if self._picks_rows(entry, tables):
                tables.skip(entry, Skip.PICKED_BY_LABEL)
        for key in list(tables.keys):
            if self._reveals(key, graph.tables[tables.names[key.child]].dated):
                tables.skip_key(key, "the label is computed from this key")

    def _picks_rows(self, entry: Entry, tables: Tables) -> bool:
        """Whether `entry` is a view whose very rows tell of the label, as `bad_loans` would."""
        if entry is self.target or entry.kind not in "vm":
            return False
        # Any view may join on keys and compare times, as a label's subquery does too.
        keys, known = tables.catalog.foreign_keys, tables.entries
        neutral = {(k.child.root, column) for k in keys for column in k.columns}
        neutral |= {(k.parent.root, column) for k in keys for column in k.key}
        neutral |= {(e.root, n) for e in known for n, c in e.columns.items() if c.type in TIMES}
        return _touches(self.lineage.conditions(entry.oid), self.values | self.columns - neutral)

    def _reveals(self, key: ForeignKey, cut_by_time: bool) -> bool:
        """Whether following a foreign key would give the label away.

        It does if the label is made of the key's value. It also does if the label looks rows up
        by it ("has a row in `defaults`"), unless the cut-off hides the rows that the label sees.
        """
        is_target = key.child is self.target
        hidden = self.values if is_target or cut_by_time else self.columns
        return any(_touches(self._reads(key.child, column), hidden) for column in key.columns)

    def _trace(self, entry: Entry, expression: str) -> tuple[set[Read], bool]:
        with self.session.transaction(rollback=True):
            create = "CREATE TEMP VIEW crossmine_traced AS SELECT {} AS value FROM {}"
            self.session.run(sql(create, trusted(expression), entry.sql))
            oid = self.session.value(sql("SELECT 'pg_temp.crossmine_traced'::regclass::oid"))
            return self.lineage.reads(oid, "value"), self.lineage.has_subquery(oid)

    def _reads(self, entry: Entry, column: str) -> set[Read]:
        if (entry, column) in self._derived:
            return self._derived[entry, column]
        computed = entry.kind in "vm" or column in entry.generated
        if computed and not entry.columns[column].expression:
            return self.lineage.reads(entry.oid, column)
        return {Read(entry.root, column, as_value=True)}


def _touches(reads: set[Read], columns: set[tuple[int, str]]) -> bool:
    return any((read.table, read.column) in columns for read in reads)
