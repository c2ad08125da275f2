"""Any folder of delimited files: a table for each file, with types and keys inferred."""

from __future__ import annotations

import pandas as pd

from crossmine.database.compose import name
from crossmine.database.session import Session
from crossmine.errors import InputError
from crossmine.loaders import dates, delimited, numbers
from crossmine.loaders.delimited import Sheet
from crossmine.loaders.files import File, Options
from crossmine.loaders.numbers import Numbers
from crossmine.loaders.store import NewTable, Reference, is_column_name
from crossmine.schema import guess
from crossmine.schema.catalog import Catalog

NEARLY_ALL = 0.9  # When this share of a column is numbers or dates, the rest is taken for mistakes.
BOOLEANS = (("true", "false"), ("t", "f"), ("yes", "no"))


def read(files: list[File], options: Options) -> list[NewTable]:
    tabular = [file for file in files if file.suffix in delimited.SUFFIXES]
    # Beside real tables, a .txt file is more often a README.
    tabular = [file for file in tabular if file.suffix != ".txt"] or tabular
    if not tabular:
        raise InputError(f"There are no {', '.join(delimited.SUFFIXES)} files there.")
    tables: dict[str, NewTable] = {}
    for file in tabular:
        table = typed(delimited.read(file, options), options, file.stem.lower())
        if tables.setdefault(table.name, table) is not table:
            raise InputError(f"{file} would make a second table {table.name}. Rename or move it.")
    known = {f"{table.name}.{column}" for table in tables.values() for column in table.types}
    if unknown := [column for column in options.text if column.lower() not in known]:
        raise InputError(f"--text: there is no column {unknown[0]}. Write it as table.column.")
    return list(tables.values())


def add_keys(session: Session, schema: str, tables: list[NewTable]) -> list[str]:
    """Find keys in the loaded rows. Returns the joins that were too inexact to declare."""
    catalog = Catalog(session, name(schema, tables[0].name))
    entries = [catalog.find(name(schema, table.name), "load") for table in tables]
    catalog.describe(entries)
    by_name = {table.name: table for table in tables}
    for entry in entries:
        entry.key = by_name[entry.name].key = guess.key(session, entry)
    doubts = []
    for join in guess.joins(session, entries):
        child, columns, parent, _ = join.key
        if join.contained == 1:
            by_name[child.name].references.append(Reference(columns, parent.name))
        else:
            doubts.append(
                f"{child.name}({', '.join(columns)}) is not declared to reference {parent.name}:"
                f" only {join.contained:.1%} of its values are there. `crossmine init` offers it."
            )
    return doubts


def typed(sheet: Sheet, options: Options, table: str) -> NewTable:
    """Names are put in lower case, as SQL does with names that are not quoted."""
    columns, types = {}, {}
    for header in sheet.cells.columns:
        if not is_column_name(column := header.lower()):
            raise InputError(
                f"{sheet.file}, line {sheet.first_line - 1}: PostgreSQL allows no column named"
                f" {header!r}. Shorten or change it."
            )
        as_text = f"{table}.{column}" in map(str.lower, options.text)
        try:
            columns[column], types[column] = (
                (sheet.cells[header], "text") if as_text else _typed(sheet, header, options)
            )
        except InputError as error:
            raise InputError(
                f"{error}\nTo keep the column as text, give --text '{table}.{column}'."
            ) from error
    if len(table.encode()) > 63:
        raise InputError(f"{sheet.file}: the name is too long for a table. The limit is 63 bytes.")
    return NewTable(
        table, pd.DataFrame(columns, index=sheet.cells.index), types, f"From {sheet.file}"
    )


def _typed(sheet: Sheet, column: str, options: Options) -> tuple[pd.Series, str]:
    cells = sheet.cells[column]
    if (values := numbers.present(cells)).empty:
        return cells, "text"
    head = values.iloc[:1000]
    if any(
        set(pair).issuperset(head.str.lower()) and values.str.lower().isin(pair).all()
        for pair in BOOLEANS
    ):
        return values.str.lower(), "boolean"
    if _mostly(dates.resemble(head)) and _mostly(dates.resemble(values)):
        own = options.date_format and not values.str.match(r"\d{4}-").all()
        return dates.read(sheet, column, (str(options.date_format),) if own else dates.FORMS)
    # Codes keep their leading zeros, telephone numbers their plus, and long codes all their digits.
    numeric = _mostly(numbers.resemble(head)) and _mostly(numbers.resemble(values))
    if numeric and not values.str.fullmatch(r"0\d+|\+\d{7,}|\d{19,}").any():
        return _sized(Numbers(sheet, options.decimal).read(column))
    return cells, "text"


def _mostly(matches: pd.Series) -> bool:
    """One stray value in a short column counts as a mistake too."""
    return bool(matches.mean() >= NEARLY_ALL or (len(matches) > 3 and (~matches).sum() == 1))


def _sized(values: pd.Series) -> tuple[pd.Series, str]:
    if not values.str.fullmatch(r"-?\d{1,18}(\.0*)?").all():
        return values, "numeric"
    whole = values.str.replace(r"\.0*$", "", regex=True)
    return whole, "integer" if whole.str.fullmatch(r"-?\d{1,9}").all() else "bigint"
