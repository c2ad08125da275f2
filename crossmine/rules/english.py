"""Rules in plain words."""

from __future__ import annotations

import re
from datetime import datetime, timedelta
from functools import lru_cache

from crossmine.rules import notation
from crossmine.rules.model import Rule, Term
from crossmine.rules.predicates import (
    Constant,
    Events,
    Feature,
    Field,
    Has,
    Hop,
    Lookups,
    Match,
    Operator,
    Path,
    Predicate,
    Test,
    Text,
    narrowed,
    reaches,
)
from crossmine.schema.graph import TIMES, Graph, Link

AGGREGATES = {
    "sum": "total",
    "avg": "average",
    "min": "lowest",
    "max": "highest",
    "spread": "spread of",
    "distinct": "number of different values of",
    "latest": "latest",
}
COMPARISONS = {">=": "is at least", "<": "is below", "<=": "is at most"}
MAX_COMMENT = 60  # Characters. A longer one is a description, and cannot stand for a name.
OPPOSITES: dict[Operator, Operator] = {">=": "<", "<": ">="}


def number(value: float) -> str:
    return f"{value:,.12g}"


@lru_cache(maxsize=50_000)
def _phrase(comment: str | None) -> str:
    clause = re.split(r"[:;(\n]|\. +(?=[A-Z])", comment or "")[0].strip(" .")
    if len(clause) > MAX_COMMENT:
        return ""
    clause = re.sub(r"^(?i:the|an?) ", "", clause)
    return clause[0].lower() + clause[1:] if clause[1:2].islower() else clause


class English:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.unit = " days" if graph.cutoff_type in TIMES else ""
        # A loan's `date` is when the loan happened. A customer's `as_of` is no event of theirs.
        target = graph.tables[graph.target].name
        event = rf"({re.escape(target.rstrip('s'))}\w{{0,3}}_?)?(date|time|timestamp|at|on)"
        happened = re.fullmatch(event, graph.as_of or "", re.IGNORECASE)
        self.moment = f"the {target}" if happened and target[-1] != "s" else "the cut-off"

    def rule(self, rule: Rule) -> str:
        conditions = ", and ".join(map(self.predicate, rule.predicates)) or "always"
        return f"{conditions}: {self.term(rule.term)}" if rule.term else conditions

    def conditions(self, rule: Rule) -> list[str]:
        """Words for each of a rule's features."""
        return [
            *map(self.predicate, rule.predicates),
            *([self.term(rule.term)] if rule.term else ()),
        ]

    def term(self, term: Term) -> str:
        sign = "-" if term.centre >= 0 else "+"
        return f"{term.slope:+.3g} * ({self.feature(term.feature)} {sign} {abs(term.centre):.4g})"

    def predicate(self, predicate: Predicate) -> str:
        feature, op, value = predicate.feature, predicate.op, predicate.value
        kind, path, negated = feature.aggregate, feature.path, predicate.negated
        if isinstance(feature.of, Match):
            return self._match(feature.of, negated)
        if kind == "count" and value == 1:
            return f"there is {'no' if negated == (op == '>=') else 'some'} {self._rows(path)}"
        if (kind, op) in (("max", ">="), ("min", "<")) and isinstance(feature.of, Field):
            rows = self._rows(narrowed(path, Test(feature.of, op, value)))
            return f"there is {'no' if negated else 'some'} {rows}"
        if kind == "latest" and isinstance(feature.of, Test):
            verb = "is not" if negated == (op == ">=") else "is"
            test = self._test(path[-1].link.table, feature.of)
            return f"the latest {self._rows(path)} {verb} one whose {test}"
        table = path[-1].link.table if path else self.graph.target
        field = feature.of if isinstance(feature.of, Field) and kind != "distinct" else None
        if isinstance(feature.of, Test) and isinstance(value, float):
            return f"{self.feature(feature)} {self._is(op, f'{number(value * 100)}%', negated)}"
        spread = kind in ("spread", "sum")
        return f"{self.feature(feature)} {self._compared(table, field, op, value, negated, spread)}"

    def feature(self, feature: Feature) -> str:
        path, of = feature.path, feature.of
        if isinstance(of, Match):
            return f"the presence (1 or 0) of {notation.written(of.source, of.pattern)!r}"
        if of is None:
            return f"the number of {self._rows(path, plural=True)}"
        if isinstance(of, Test):
            test = self._test(path[-1].link.table, of)
            return f"among {self._rows(path, plural=True)}, the share whose {test}"
        if not path:
            return self._field(self.graph.target, of)
        field = self._field(path[-1].link.table, of)
        return f"the {AGGREGATES[feature.aggregate]} {field} among {self._rows(path, plural=True)}"

    def path(self, path: Path) -> str:
        """As a chain of tables, for reports on what was read."""
        links = [link for hop in path for link in (*hop.via, hop.link)]
        return " > ".join([self.graph.target, *map(self._link, links)])

    def column(self, table: str, column: str) -> str:
        """The first clause of its comment, if that is short and tells it from the others."""
        columns = self.graph.tables[table].columns
        phrase = _phrase(columns[column].comment)
        twins = phrase and sum(_phrase(other.comment) == phrase for other in columns.values())
        return phrase if twins == 1 else column

    def _level(self, table: str, field: Field, values: tuple[str | float, ...]) -> str | None:
        levels = self.graph.tables[reaches(table, field.via)].columns[str(field.column)].levels
        return next((level for level, members in levels.items() if members == values), None)

    def _match(self, match: Match, negated: bool) -> str:
        source, shown = match.source, notation.written(match.source, match.pattern)
        if isinstance(source, Text):
            verb = "does not contain" if negated else "contains"
            return f"{self.column(self.graph.target, source.column)} {verb} {shown!r}"
        what = f"the fragment {shown}"
        if isinstance(source, Events):
            what = f"the {'sequence' if source.gaps else 'unbroken sequence'} [{shown}]"
        return f"{self._rows(source.path, plural=True)} {'do not ' * negated}contain {what}"

    def _rows(self, path: Path, plural: bool = False) -> str:
        *before, last = path
        rows = self._hop(last, plural, own=not before)
        return f"{rows} of some {self._rows(tuple(before))}" if before else rows

    def _hop(self, hop: Hop, plural: bool, own: bool) -> str:
        words = [f"{self._link(hop.link)} row{'s' * plural}"]
        if hop.via and plural and own:
            words.insert(0, f"the {self._chain(hop.via)}'s")
        elif hop.via:
            words.append(f"of {'the' if own else 'its'} {self._chain(hop.via)}")
        ages = [hop.within] if hop.within else []
        clauses = []
        for condition in hop.where:
            if isinstance(condition, Has):
                clauses.append(f"with some {self._hop(condition.hop, plural=False, own=False)}")
            elif condition.op == "<=" and isinstance(condition.value, float):
                ages.append(condition.value)
            else:
                clauses.append(f"whose {self._test(hop.link.table, condition)}")
        if ages:
            words.append(f"in the {self._duration(min(ages))} before {self.moment}")
        if clauses:
            words.append(
                " and ".join(clauses) if own and not plural else f"({' and '.join(clauses)})"
            )
        return " ".join(words)

    def _duration(self, age: float) -> str:
        if not self.unit:
            return f"{number(age)} time units"
        amount, unit = (age, "day") if age >= 1 else (age * 24, "hour")
        if amount < 1:
            amount, unit = amount * 60, "minute"
        return unit if amount == 1 else f"{amount:,.4g} {unit}s"

    def _test(self, table: str, test: Test) -> str:
        compared = self._compared(table, test.field, test.op, test.value)
        return f"{self._field(table, test.field)} {compared}"

    def _field(self, table: str, field: Field) -> str:
        if field.column is None:
            return f"{self._chain(field.via)} row"
        words = self.column(reaches(table, field.via), field.column)
        words = f"{self._chain(field.via)}'s {words}" if field.via else words
        if field.minus:
            target = self.graph.target
            return f"{words} less the {target}'s {self.column(target, field.minus)}"
        return f"time since {words}" if self._is_age(table, field) else words

    def _compared(
        self,
        table: str,
        field: Field | None,
        op: Operator,
        value: Constant,
        negated: bool = False,
        spread: bool = False,
    ) -> str:
        if isinstance(value, tuple):
            if field and len(value) > 1 and (level := self._level(table, field, value)):
                return f"is {'not ' * negated}a kind of {level!r}"
            *some, last = (repr(v) if isinstance(v, str) else number(v) for v in value)
            listed = f"{', '.join(some)} or {last}" if some else last
            return f"is not {listed}" if negated else f"is {listed}"
        if value is None:
            return "is known" if negated else "is missing"
        shown = number(value)
        if field and field.column:
            type = self.graph.tables[reaches(table, field.via)].columns[field.column].type
            if type in TIMES and not self.graph.as_of and not spread and abs(value) < 700_000:
                moment = datetime(1970, 1, 1) + timedelta(days=value, microseconds=5)
                shown = moment.isoformat(" ", "seconds").removesuffix(" 00:00:00")
            elif type in (*TIMES, "interval"):
                shown += " days"
        return self._is(op, shown, negated)

    def _is(self, op: Operator, shown: str, negated: bool) -> str:
        if negated:
            return f"{COMPARISONS[OPPOSITES[op]]} {shown} or unknown"
        return f"{COMPARISONS[op]} {shown}"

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
