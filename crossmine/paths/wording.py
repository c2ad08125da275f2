"""Paths, their rows and their columns in plain words. Features make their phrases of these."""

from __future__ import annotations

import re
from datetime import datetime, timedelta
from functools import lru_cache

from crossmine.paths.path import Field, Hop, Lookups, Operator, Path, Test, Values, reaches
from crossmine.schema.graph import TIMES, Graph, Link

COMPARISONS = {">=": "is at least", "<": "is below", "<=": "is at most"}
OPPOSITES: dict[Operator, Operator] = {">=": "<", "<": ">="}
MAX_COMMENT = 60  # Characters. A longer one is a description, and cannot stand for a name.
MAX_LISTED, FIRST_LISTED = 12, 3  # Values. Of a longer list only the first few are shown.
MAX_DAYS = 700_000  # From 1970. Python's dates begin about so many days earlier, in the year 1.


def number(value: float) -> str:
    return f"{value:,.12g}"


def comparison(op: Operator, shown: str, negated: bool = False) -> str:
    """As in "is at least 5". An unknown value fails every comparison, so it passes a negation."""
    if op == "null":
        return "is known" if negated else "is missing"
    if op == "in":
        return f"is not {shown}" if negated else f"is {shown}"
    if negated:
        return f"{COMPARISONS[OPPOSITES[op]]} {shown} or unknown"
    return f"{COMPARISONS[op]} {shown}"


class Wording:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        # A loan's `date` is when the loan happened. A customer's `as_of` is no event of theirs.
        target = graph.tables[graph.target].name
        event = rf"({re.escape(target.rstrip('s'))}\w{{0,3}}_?)?(date|time|timestamp|at|on)"
        happened = re.fullmatch(event, graph.as_of or "", re.IGNORECASE)
        self.moment = f"the {target}" if happened and target[-1] != "s" else "the cut-off"

    def route(self, path: Path) -> str:
        """As a chain of tables, for reports on what was read."""
        links = [link for hop in path for link in (*hop.via, hop.link)]
        return " > ".join([self.graph.target, *map(self._link, links)])

    def row(self, path: Path) -> str:
        """As in "trans row of the account whose type is 'fee'"."""
        *before, last = path
        row = self._hop(last, plural=False, is_first=not before)
        return f"{row} of some {self.row(tuple(before))}" if before else row

    def rows(self, path: Path) -> str:
        """As in "the account's trans rows (whose type is 'fee')"."""
        *before, last = path
        rows = self._hop(last, plural=True, is_first=not before)
        which = "the latest" if before and before[-1].latest else "some"
        return f"{rows} of {which} {self.row(tuple(before))}" if before else rows

    def column(self, table: str, column: str) -> str:
        """The first clause of its comment, if that is short and tells it from the others."""
        columns = self.graph.tables[table].columns
        phrase = _phrase(columns[column].comment)
        namesakes = phrase and sum(_phrase(other.comment) == phrase for other in columns.values())
        return phrase if namesakes == 1 else column

    def field(self, table: str, field: Field) -> str:
        if field.column is None:
            rows = self._chain(field.via)
            return f"number of {rows} rows" if field.is_total else f"{rows} row"
        owner = reaches(table, field.via)
        words = " times ".join(self.column(owner, c) for c in (field.column, field.times) if c)
        if field.is_total:
            words = f"sum of {self._chain(field.via)} {words}"
        elif field.via:
            words = f"{self._chain(field.via)}'s {words}"
        if field.minus:
            target = self.graph.target
            return f"{words} less the {target}'s {self.column(target, field.minus)}"
        return f"time since {words}" if self._is_age(table, field) else words

    def test(self, table: str, test: Test) -> str:
        if same := test.field.same:
            own = self.graph.target
            return f"{self.field(table, test.field)} is the {own}'s {self.column(own, same)}"
        shown = self.constant(table, test.field, test.value)
        return f"{self.field(table, test.field)} {comparison(test.op, shown)}"

    def constant(
        self, table: str, field: Field, value: float | Values | None, is_span: bool = False
    ) -> str:
        """A value of a field, in its unit. With `is_span`, it is a sum or a spread of them."""
        if value is None:
            return ""
        if field.column is None:
            return _listed(value) if isinstance(value, tuple) else number(value)
        column = self.graph.tables[reaches(table, field.via)].columns[field.column]
        if isinstance(value, tuple):
            levels = (level for level, members in column.levels.items() if members == value)
            level = next(levels, None) if len(value) > 1 else None
            return f"a kind of {level!r}" if level else _listed(value)
        if column.type in TIMES and not self.graph.as_of and not is_span and abs(value) < MAX_DAYS:
            # The microseconds make up for rounding error, which could lose a whole second.
            moment = datetime(1970, 1, 1) + timedelta(days=value, microseconds=5)
            return moment.isoformat(" ", "seconds").removesuffix(" 00:00:00")
        return f"{number(value)} days" if column.type in (*TIMES, "interval") else number(value)

    def _hop(self, hop: Hop, plural: bool, is_first: bool) -> str:
        """The lookups of a path's first hop start from the target, and the others' from a row."""
        words = [f"{self._link(hop.link)} {'rows' if plural else 'row'}"]
        if hop.settled:
            words.insert(0, "settled")
        if not hop.link.columns:
            words.insert(0, "everyone's")
        elif hop.link not in self.graph.links[hop.link.source]:  # A pair of the target's keys.
            words.append(f"of the same {' and '.join(hop.link.source_columns)}")
        elif hop.via and plural and is_first:
            words.insert(0, f"the {self._chain(hop.via)}'s")
        elif hop.via:
            words.append(f"of {'the' if is_first else 'its'} {self._chain(hop.via)}")
        windows = [test.value for test in hop.tests if test.is_window]
        if ages := [age for age in (hop.within, *windows) if isinstance(age, float)]:
            words.append(
                f"in the {self.duration(min(ages)).removeprefix('1 ')} before {self.moment}"
            )
        tests = (test for test in hop.tests if not test.is_window)
        clauses = [f"whose {self.test(hop.link.table, test)}" for test in tests]
        if hop.but:
            clauses.append(f"whose {hop.link.columns[0]} is not {_listed(hop.but)}")
        clauses += [f"with some {self._hop(branch, False, False)}" for branch in hop.branches]
        if clauses:
            joined = " and ".join(clauses)
            words.append(joined if is_first and not plural else f"({joined})")
        return " ".join(words)

    def duration(self, age: float) -> str:
        if self.graph.cutoff_type not in TIMES:
            return f"{number(age)} time units"
        amount, unit = (age, "day") if age >= 1 else (age * 24, "hour")
        if amount < 1:
            amount, unit = amount * 60, "minute"
        return f"1 {unit}" if amount == 1 else f"{amount:,.4g} {unit}s"

    def _is_age(self, table: str, field: Field) -> bool:
        owner = self.graph.tables[reaches(table, field.via)]
        is_time = owner.columns[str(field.column)].type in TIMES
        return bool(self.graph.as_of) and (is_time or field.column in (owner.clock, owner.until))

    def _chain(self, via: Lookups) -> str:
        return "'s ".join(map(self._link, via))

    def _link(self, link: Link) -> str:
        """The table's name, with the foreign key where there are several to choose from."""
        rivals = [other for other in self.graph.links[link.source] if other.table == link.table]
        if len(rivals) < 2:
            return link.table
        columns = ", ".join(link.source_columns if link.up else link.columns)
        return f"{link.table}[{columns}]" if link.up else f"{link.table}[by {columns}]"


def _listed(values: Values) -> str:
    *some, last = (repr(value) if isinstance(value, str) else number(value) for value in values)
    if len(values) > MAX_LISTED:
        some, last = some[:FIRST_LISTED], f"{len(values) - FIRST_LISTED:,} others"
    return f"{', '.join(some)} or {last}" if some else last


@lru_cache(maxsize=50_000)
def _phrase(comment: str | None) -> str:
    clause = re.split(r"[:;(\n]|\. +(?=[A-Z])", comment or "")[0].strip(" .")
    if len(clause) > MAX_COMMENT:
        return ""
    clause = re.sub(r"^(?i:the|an?) ", "", clause)
    return clause[0].lower() + clause[1:] if clause[1:2].islower() else clause
