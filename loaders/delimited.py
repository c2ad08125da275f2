"""Reads a delimited file, as people save one, into columns of text."""

from __future__ import annotations

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from crossmine.errors import InputError
from crossmine.loaders.files import File, Options

SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".asc")
SEPARATORS = "\t;|,"  # Where several fit, the one least likely to occur in values comes first.
HEAD = 200  # Rows that are looked at to find the separator and the header.
MAX_COLUMNS = 1_600  # PostgreSQL's limit for a table.
DATA = re.compile(r"[-+]?[\d.,:/ -]*\d[\d.,:/ -]*")
TOTAL = re.compile(r"(grand |sub)?(totals?|sum):?|\(?\d+ rows?( affected)?\)?", re.IGNORECASE)


@dataclass
class Sheet:
    """A file's cells, trimmed. Empty ones are missing. The index counts rows from the header."""

    file: File
    cells: pd.DataFrame
    separator: str
    body: str
    first_line: int

    def error(self, row: int, problem: str) -> InputError:
        """Lines are counted only now: a quoted value may span several."""
        lines = (line for line, cells in _rows(self.body, self.separator) if cells)
        line = next(islice(lines, row, None), 1) + self.first_line - 1
        return InputError(f"{self.file}, line {line}: {problem}")

    def refuse(self, column: str, wrong: pd.Series, problem: str) -> None:
        """Raise for the first wrong value of a column, if there is one."""
        if wrong.any():
            row = int(wrong[wrong].index[0])
            value = self.cells[column][row]
            raise self.error(
                row, f"{column} is {'empty' if pd.isna(value) else repr(value)}, {problem}"
            )


def read(file: File, options: Options) -> Sheet:
    text = file.text(options.encoding).rstrip("\x1a")
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    separator = _separator(text)
    line, header = _header(file, text, separator)
    *_, body = f"{text}\n".split("\n", line)
    sheet = Sheet(file, pd.DataFrame(), separator, body, first_line=line + 1)
    cells = _parse(sheet, len(header)).apply(lambda column: column.str.strip())
    cells = cells.where(cells != "").dropna(how="all")
    # Files that were joined end to end repeat their header.
    suspects = cells[cells.iloc[:, 0] == header[0]]
    sheet.cells = cells.drop(suspects.index[(suspects.fillna("") == header).all(axis=1)])
    _name_columns(sheet, header, line)
    if len(sheet.cells) and TOTAL.fullmatch(sheet.cells.iloc[-1].dropna().iloc[0]):
        raise sheet.error(sheet.cells.index[-1], "this looks like a total, not a row. Delete it.")
    return sheet


def _rows(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    """Each row, with the line on which it starts."""
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    reader, line = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True), 1
    for cells in reader:
        yield line, cells
        line = reader.line_num + 1


def _head(text: str, separator: str) -> list[tuple[int, list[str]]]:
    rows = (
        (line, [cell.strip() for cell in cells])
        for line, cells in _rows(text[:2_000_000], separator)
    )
    return list(islice(((line, cells) for line, cells in rows if any(cells)), HEAD))


def _separator(text: str) -> str:
    if declared := re.match(r'"?sep=(.)"?\n', text):  # As Excel writes it.
        return declared[1]

    def regularity(separator: str) -> int:
        widths = Counter(len(cells) for _, cells in _head(text, separator) if len(cells) > 1)
        return max(widths.values(), default=0)

    best = max(SEPARATORS, key=regularity)
    return best if regularity(best) * 3 > len(_head(text, best)) else "\x1f"


def _header(file: File, text: str, separator: str) -> tuple[int, list[str]]:
    """The header's last line and its cells. Titles above it fill half the columns at most."""
    rows = [row for row in _head(text, separator) if not row[1][0].startswith(("sep=", "# "))]
    if not rows:
        raise InputError(f"{file} is empty. It needs a header line at least.")
    filled = Counter(sum(map(bool, cells)) for _, cells in rows)
    usual = max(
        width
        for width, count in filled.items()
        if count * 10 >= len(rows) or count == max(filled.values())
    )
    line, header = next(row for row in rows if sum(map(bool, row[1])) * 2 > usual)
    named = [cell for cell in header if cell]
    if DATA.fullmatch(named[0]) or sum(bool(DATA.fullmatch(cell)) for cell in named) * 4 > 3 * len(
        named
    ):
        raise InputError(
            f"{file}, line {line}: this looks like data. Add a header line with the columns' names."
        )
    if len(header) > MAX_COLUMNS:
        raise InputError(f"{file} has {len(header)} columns, and a table can have {MAX_COLUMNS}.")
    return line + sum(cell.count("\n") for cell in header), header


def _parse(sheet: Sheet, width: int) -> pd.DataFrame:
    names = [str(place) for place in range(width)]
    # pyarrow is far quicker, but takes only regular files.
    irregular = f'{sheet.separator} "' in sheet.body or sheet.body.count('"') % 2
    if sheet.body.strip() and not irregular:
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(sheet.body.encode()),
                pyarrow.csv.ReadOptions(column_names=names),
                pyarrow.csv.ParseOptions(delimiter=sheet.separator, newlines_in_values=True),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
            )
        except pa.ArrowInvalid:
            pass
        else:
            return table.to_pandas(types_mapper={pa.string(): pd.StringDtype()}.get)  # type: ignore[no-any-return]
    return pd.DataFrame(list(_checked_rows(sheet, width)), columns=names, dtype=pd.StringDtype())


def _checked_rows(sheet: Sheet, width: int) -> Iterator[list[str]]:
    rows = (cells for _, cells in _rows(f"{sheet.body}\0", sheet.separator) if cells)
    for row, cells in enumerate(rows):
        if cells == ["\0"]:  # Marks the end, where an open quote would have swallowed it.
            return
        if cells[-1].endswith("\0"):
            raise sheet.error(row, "a quote is opened and never closed.")
        filled = any(cell.strip() for cell in cells)
        if any(cell.strip() for cell in cells[width:]) or (filled and len(cells) < width):
            raise sheet.error(row, f"{len(cells)} values, where the header has {width} columns.")
        yield cells[:width] if filled else [""] * width


def _name_columns(sheet: Sheet, header: list[str], line: int) -> None:
    """A column may go unnamed only if it is empty, or is the row number that pandas and R add."""
    cells, names = sheet.cells, [" ".join(name.split()) for name in header]
    for place, name in enumerate(names):
        column = cells[str(place)].dropna()
        numbering = place == 0 and column.is_unique and column.str.isdecimal().all()
        if not name and len(column) and not numbering:
            raise InputError(f"{sheet.file}, line {line}: column {place + 1} has no name.")
        if name and name.lower() in map(str.lower, names[:place]):
            raise InputError(f"{sheet.file}, line {line}: two columns are named {name!r}.")
    cells.columns = pd.Index(names)
    sheet.cells = cells.loc[:, [bool(name) for name in names]]
