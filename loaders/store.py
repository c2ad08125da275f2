"""Puts tables into a schema with COPY. Used in one transaction, a failure changes nothing."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from crossmine.database.compose import Sql, commas, join, literal, name, names, sql, statement
from crossmine.database.session import Session, blaming
from crossmine.errors import DatabaseError, InputError
from crossmine.serving.objects import own_schemas

COPY_ROWS = 100_000  # Rows turned into text at a time, which bounds the memory that takes.
HAS_DEPENDENTS = "2BP01"
SYSTEM_COLUMNS = ("ctid", "xmin", "xmax", "cmin", "cmax", "tableoid")


class Reference(NamedTuple):
    columns: tuple[str, ...]
    table: str


@dataclass
class NewTable:
    name: str
    rows: pd.DataFrame  # Each value as PostgreSQL would write it.
    types: dict[str, str]  # Ours, never the user's.
    comment: str
    comments: dict[str, str] = field(default_factory=dict)
    key: tuple[str, ...] = ()
    references: list[Reference] = field(default_factory=list)
    clock: str | None = None  # Added to the foreign keys' indexes, for looking back in time.
    notes: list[str] = field(default_factory=list)


class Store:
    def __init__(self, session: Session, schema: str) -> None:
        if not 0 < len(schema.encode()) <= 63 or schema.startswith("pg_"):
            raise InputError(f"--schema {schema!r}: give 1 to 63 bytes that do not start with pg_.")
        if schema in own_schemas(session.schema):
            raise InputError(f"Schema {schema} is CrossMine's own. Give another --schema.")
        self.session, self.schema = session, schema

    def check_free(self, replace: bool) -> None:
        if self._relations() and not replace:
            raise InputError(
                f"Schema {self.schema} already has tables. Replace them (--replace), or name"
                " another schema."
            )

    def fill(self, tables: list[NewTable]) -> None:
        """Replace the schema's tables with these, as yet without keys."""
        self.session.configure(DateStyle="ISO, YMD", maintenance_work_mem="256MB")
        if not self.session.rows(sql("SELECT FROM pg_namespace WHERE nspname = $1"), self.schema):
            self.session.run(sql("CREATE SCHEMA {}", name(self.schema)))
        kept = self._clear(tables)
        for table in tables:
            place = name(self.schema, table.name)
            if table.name not in kept:
                columns = commas(
                    sql("{} {}", name(c), Sql(type)) for c, type in table.types.items()
                )
                self.session.run(sql("CREATE TABLE {} ({})", place, columns))
            with blaming(f"Loading {table.name}"):
                self.session.copy(sql("COPY {} FROM STDIN (FORMAT csv)", place), _csv(table))

    def finish(self, tables: list[NewTable]) -> None:
        """Add keys, indexes and comments. After the rows, that is much quicker."""
        for step in (self._describe, self._link):
            for table in tables:
                with blaming(f"Loading {table.name}"):
                    self.session.run(join(";\n", step(table, name(self.schema, table.name))))

    def _describe(self, table: NewTable, place: Sql) -> Iterator[Sql]:
        if table.key:
            yield sql("ALTER TABLE {} ADD PRIMARY KEY ({})", place, names(table.key))
        yield sql("COMMENT ON TABLE {} IS {}", place, literal(table.comment))
        for column, comment in table.comments.items():
            yield sql("COMMENT ON COLUMN {}.{} IS {}", place, name(column), literal(comment))
        yield sql("ANALYZE {}", place)

    def _link(self, table: NewTable, place: Sql) -> Iterator[Sql]:
        for columns, parent in table.references:
            if set(table.key[: len(columns)]) != set(columns):
                indexed = names([*columns, *filter(None, [table.clock])])
                yield sql("CREATE INDEX ON {} ({})", place, indexed)
            add = "ALTER TABLE {} ADD FOREIGN KEY ({}) REFERENCES {}"
            yield sql(add, place, names(columns), name(self.schema, parent))

    def _relations(self) -> dict[str, str]:
        return dict(self.session.rows(statement("load.relations"), self.schema))

    def _clear(self, tables: list[NewTable]) -> set[str]:
        """Drop what the schema holds. Returns the tables that were emptied instead.

        That is done when views elsewhere read them, if their columns stay the same.
        """
        relations = self._relations()
        try:
            with self.session.transaction():
                self._drop(relations)
            return set()
        except DatabaseError as error:
            if error.code != HAS_DEPENDENTS:
                raise
        kept = {t.name for t in tables if self._shape(t.name) == list(t.types.items())}
        try:
            for (undo,) in self.session.rows(
                statement("load.constraints"), self.schema, list(kept)
            ):
                self.session.run(Sql(undo))
            self._drop(
                {relation: kind for relation, kind in relations.items() if relation not in kept}
            )
        except DatabaseError as error:
            if error.code != HAS_DEPENDENTS:
                raise
            raise InputError(
                f"Schema {self.schema} cannot be replaced, as other objects use it: {error}\nDrop"
                " those, or for a model's views run `crossmine detach NAME`."
            ) from error
        self.session.run(
            sql("TRUNCATE {}", commas(name(self.schema, table) for table in sorted(kept)))
        )
        return kept

    def _shape(self, table: str) -> list[tuple[str, ...]]:
        return self.session.rows(statement("load.shape"), name(self.schema, table))

    def _drop(self, relations: dict[str, str]) -> None:
        kinds = {
            "v": sql("VIEW"),
            "m": sql("MATERIALIZED VIEW"),
            "f": sql("FOREIGN TABLE"),
            "rp": sql("TABLE"),
        }
        for letters, kind in kinds.items():
            if group := [
                name(self.schema, r) for r, letter in relations.items() if letter in letters
            ]:
                self.session.run(sql("DROP {} {}", kind, commas(group)))


def is_column_name(text: str) -> bool:
    return 0 < len(text.encode()) <= 63 and text not in SYSTEM_COLUMNS


def _csv(table: NewTable) -> Iterator[bytes]:
    rows = pa.Table.from_pandas(table.rows[list(table.types)], preserve_index=False)
    for batch in rows.to_batches(COPY_ROWS):
        sink = pa.BufferOutputStream()
        pyarrow.csv.write_csv(batch, sink, pyarrow.csv.WriteOptions(include_header=False))
        yield sink.getvalue().to_pybytes()
