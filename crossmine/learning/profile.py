"""A glance at a sample of rows, to learn what sort of values each column holds."""

from __future__ import annotations

from dataclasses import dataclass

from crossmine.database.compose import Sql, commas, name, sql
from crossmine.database.session import Session
from crossmine.rules import values
from crossmine.rules.query import Row
from crossmine.schema.graph import Table

ROWS = 1_000
MAX_COLUMNS = 200  # In one statement.
FEW_VALUES = 12  # Up to this many, each value of a column gets aggregates of its own.
MAX_CODES = 64  # Up to this many, whole numbers may be codes as well as quantities.
FREE_TEXT_LENGTH = 80
UNIQUE = "its values hardly repeat, like an identifier's"


@dataclass(frozen=True)
class Profile:
    numeric: bool
    rows: int
    known: int
    distinct: int
    values: tuple[str | float, ...]  # All of them, if they are few.
    quantiles: tuple[float, ...]  # Of numbers: the 5th, 12th, 25th, 50th and 95th percentiles.
    whole: bool
    length: float  # Of text, on average.

    @property
    def skipped(self) -> str | None:
        """Why the column is no use as a predicate, if it is not."""
        if self.length > FREE_TEXT_LENGTH:
            return "free text"
        if not self.numeric and self.known >= 50 and self.distinct > 0.97 * self.known:
            return UNIQUE
        return None

    @property
    def codes(self) -> bool:
        return self.numeric and self.whole and 2 < self.distinct <= min(MAX_CODES, self.known / 5)

    @property
    def continuous(self) -> bool:
        return self.numeric and self.distinct > FEW_VALUES and not self.codes

    @property
    def scale(self) -> float:
        return max(map(abs, self.quantiles), default=0.0) or 1.0


def profile(session: Session, rows: Sql, columns: list[tuple[Sql, bool]]) -> list[Profile]:
    """Profile (column, is it numeric) pairs over `rows`. Only the summaries leave the server."""
    if not columns:
        return []
    number = (
        "count({0}), array_agg(DISTINCT {0}) FILTER (WHERE {0} IS NOT NULL),"
        " percentile_disc('{{.05, .125, .25, .5, .95}}'::float8[]) WITHIN GROUP (ORDER BY {0}),"
        " bool_and({0} = floor({0}))"
    )
    text = "count({0}), array_agg(DISTINCT {0}) FILTER (WHERE {0} IS NOT NULL), 0, avg(length({0}))"
    inner = commas(sql(number if numeric else text, value) for value, numeric in columns)
    aliases = commas(sql("n{0}, v{0}, q{0}, w{0}", i) for i in range(len(columns)))
    few = "n{0}, cardinality(v{0}), CASE WHEN cardinality(v{0}) <= {1} THEN v{0} END, q{0}, w{0}"
    outer = commas(sql(few, i, FEW_VALUES) for i in range(len(columns)))
    query = "SELECT total, {} FROM (SELECT count(*), {} FROM {}) p (total, {})"
    [(total, *facts)] = session.rows(sql(query, outer, inner, rows, aliases))
    profiles = []
    for i, (_, numeric) in enumerate(columns):
        known, distinct, few_values, quantiles, last = facts[5 * i : 5 * i + 5]
        whole, length = (bool(last), 0.0) if numeric else (False, float(last or 0))
        described = (tuple(few_values or ()), tuple(quantiles or ()), whole, length)
        profiles.append(Profile(numeric, total, known, distinct or 0, *described))
    return profiles


def of_texts(session: Session, table: Table) -> dict[str, Profile]:
    """Profiles of a table's own categories, over its first rows."""
    texts = [
        c for c, facts in table.columns.items() if facts.kind == "category" and not facts.skipped
    ]
    found: list[Profile] = []
    for start in range(0, len(texts), MAX_COLUMNS):
        columns = texts[start : start + MAX_COLUMNS]
        row = Row(table, "t", filtered=False)
        read = commas(map(row.column, columns))
        rows = sql("(SELECT {} FROM {} LIMIT {}) r", read, row.source(), ROWS)
        found += profile(
            session,
            rows,
            [(values.category(name(c), table.columns[c].type), False) for c in columns],
        )
    return dict(zip(texts, found, strict=True))
