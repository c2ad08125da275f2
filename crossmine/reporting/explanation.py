"""Why one target gets its score: the rules that hold, its values, and the rows behind them."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from itertools import groupby
from typing import Any

from msgspec import Struct

from crossmine.database.compose import Sql, all_of, commas, literal, sql
from crossmine.database.session import Session, blaming
from crossmine.errors import InputError
from crossmine.rules.english import English
from crossmine.rules.predicates import Feature, Field, Match, Predicate, Test, narrowed
from crossmine.rules.query import Query, Row, Scope, clock_of
from crossmine.rules.version import Version
from crossmine.serving import score_view
from crossmine.serving.bind import bind
from crossmine.serving.indexes import Indexes
from crossmine.serving.rule_view import RuleView

SHOWN_ROWS = 5


class Evidence(Struct, frozen=True):
    """The source rows behind a condition: how many there are, and the most telling of them."""

    table: str
    count: int
    rows: list[dict[str, Any]]


class Condition(Struct, frozen=True):
    text: str
    measure: str  # What `value` is of.
    value: float | str | None
    evidence: Evidence | None


class Reason(Struct, frozen=True):
    rule: int
    label: str | None
    points: float | None  # With its linear term, if it has one. None in a rule list.
    counts: bool  # False for a rule of a list that holds, but that an earlier one forestalls.
    conditions: list[Condition]


class Explanation(Struct, frozen=True):
    name: str
    version: int
    key: dict[str, str]
    prediction: str | float
    probabilities: dict[str, float]
    base: dict[str, float]  # The points before any rule, by class.
    reasons: list[Reason]


def explain(session: Session, version: Version, values: Sequence[object]) -> list[Explanation]:
    """`values` are keys, one after another. A composite key takes several."""
    key = version.model.graph.key
    values = _flat(values)
    if not values or len(values) % len(key):
        raise InputError(f"Give a value for each of {', '.join(key)}, for each target.")
    indexes = Indexes(version.model.graph, bind(session, version))
    with session.transaction():
        session.run(sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY"))
        session.configure(jit="off", TimeZone=version.task.time_zone)
        starts = range(0, len(values), len(key))
        keys = (dict(zip(key, map(str, values[i:]), strict=False)) for i in starts)
        return [Explainer(session, version, indexes, k).explanation() for k in keys]


def _flat(given: object) -> list[object]:
    """A composite key may come as a tuple, and several keys as a list."""
    return (
        [v for part in given for v in _flat(part)] if isinstance(given, tuple | list) else [given]
    )


class Explainer:
    def __init__(self, session: Session, version: Version, indexes: Indexes, key: dict[str, str]):
        self.session, self.version, self.indexes, self.key = session, version, indexes, key
        self.model, self.graph = version.model, version.model.graph
        self.evidence = cache(self._evidence)

    def explanation(self) -> Explanation:
        model, number = self.model, self.version.version
        rules = sql("({})", RuleView(model, self.indexes, self._only).query())
        query = sql("SELECT to_jsonb(s) FROM ({}) s", score_view.scores(model, rules, number))
        named = ", ".join(f"{column} = {value!r}" for column, value in self.key.items())
        with blaming(named):
            if not (score := self.session.value(query)):
                raise InputError(f"{self.version.task.table} has no row with {named}.")
        evidence = RuleView(model, self.indexes, self._only).evidence()
        found = self.session.rows(
            sql(
                "SELECT rule, condition_text, actual_value FROM ({}) e"
                " ORDER BY rule, condition_number",
                score_view.explanations(model, evidence, number),
            )
        )
        reasons = [
            self._reason(rule, [row[1:] for row in rows], rule in score["rules"])
            for rule, rows in groupby(found, key=lambda row: row[0])
        ]
        base = dict(zip(model.classes or [""], model.base, strict=True))
        return Explanation(
            self.version.task.name,
            number,
            self.key,
            score["prediction"],
            score.get("probabilities", {}),
            {} if model.kind == "rules" else base,
            sorted(reasons, key=lambda reason: -abs(reason.points or 0)),
        )

    def _only(self, target: Row) -> Sql:
        return all_of(target.same(column, literal(value)) for column, value in self.key.items())

    def _reason(self, number: int, found: list[tuple[Any, ...]], counts: bool) -> Reason:
        rule, english = self.model.rules[number - 1], English(self.graph)
        points = None if self.model.kind == "rules" else rule.points
        if term := rule.term:
            value = term.centre if found[-1][1] is None else found[-1][1]
            points = rule.points + term.slope * (min(max(value, term.low), term.high) - term.centre)
        witnesses = [*map(_witnesses, rule.predicates), *rule.features()[len(rule.predicates) :]]
        conditions = [
            Condition(text, english.feature(feature), value, self.evidence(rows))
            for (text, value), feature, rows in zip(found, rule.features(), witnesses, strict=True)
        ]
        return Reason(number, rule.label, points, counts, conditions)

    def _evidence(self, feature: Feature) -> Evidence | None:
        """The rows that a feature sums up or looks up. The target's own row needs no showing."""
        scope, row = Scope.of_target(self.graph)
        query, target, of, path = Query(scope), row, feature.field, feature.path
        query.where.append(only := self._only(target))
        self.indexes.cluster.from_some_targets(scope, target, only)
        if isinstance(feature.of, Match):  # The rows that were searched.
            path, of = next(feature.of.source.parts())
        if path:
            for hop in path:
                row = query.hop(row, hop)
            link = path[-1].link
            fields = [c.field for c in path[-1].where if isinstance(c, Test)] + ([of] if of else [])
        elif of and of.via:
            row, link, fields = query.lookup(row, of.via), of.via[-1], [Field(of.column)]
            query.where.append(sql("{} IS NOT NULL", row.column(link.columns[0])))
        else:
            return None
        clock = clock_of(self.graph, link)
        key = [Field(column) for column in self.indexes.entries[link.table].key or link.columns]
        shown = {
            f"{f.via[-1].table}.{f.column}" if f.via else f.column: self._shown(query, row, f)
            for f in (*key, *([clock] if clock else ()), *fields)
            if f.column
        }
        order = [query.value(row, clock)] if clock else []
        if path and isinstance(feature.of, Field) and feature.aggregate in ("min", "max"):
            form = "{}" if feature.aggregate == "min" else "{} DESC NULLS LAST"
            order.insert(0, sql(form, query.value(row, feature.of)))
        select = sql(
            "SELECT count(*) OVER (), {} {} ORDER BY {} LIMIT {}",
            commas(sql("to_jsonb({})", value) for value in shown.values()),
            query.clauses(target.source),
            commas([*order, *(sql("{}", i + 2) for i in range(len(key)))]),
            1 if feature.aggregate == "latest" else SHOWN_ROWS,
        )
        found = self.session.rows(scope.placer.complete(select))
        rows = [dict(zip(shown, values, strict=True)) for _, *values in found]
        return Evidence(link.table, found[0][0], rows) if found else None

    def _shown(self, query: Query, row: Row, of: Field) -> Sql:
        """A column as the table has it, unless the cut-off hid it from the rule."""
        owner, column = query.lookup(row, of.via), str(of.column)
        value, facts = owner.column(column), owner.table.columns[column]
        if facts.kind == "time" or facts.inputs:
            seen = query.value(row, Field(of.column, of.via))
            return sql("CASE WHEN {} IS NOT NULL THEN {} END", seen, value)
        return value


def _witnesses(predicate: Predicate) -> Feature:
    """The feature over just the rows that make a predicate true, where only some of them do."""
    feature, of = predicate.feature, predicate.feature.of
    if isinstance(of, Test) and feature.aggregate == "avg":
        return Feature(narrowed(feature.path, of), "count")
    some = (feature.aggregate, predicate.op) in (("max", ">="), ("min", "<"))
    if some and isinstance(of, Field) and not predicate.negated:
        test = Test(of, predicate.op, predicate.value)
        return Feature(narrowed(feature.path, test), feature.aggregate, of)
    return feature
