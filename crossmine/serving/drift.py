"""How a model's rules and scores stand now against training time."""

from __future__ import annotations

import math
from collections.abc import Iterable

from msgspec import Struct

from crossmine.database.compose import (
    Sql,
    array,
    commas,
    literal,
    sql,
    statement,
    trusted,
)
from crossmine.rules.version import Version
from crossmine.serving.objects import Names
from crossmine.serving.registry import Registry
from crossmine.targets.rows import TargetRows

EMPTY_SHARE = 1e-4  # Added to each bin, since an empty one would make the index infinite.


class Figure(Struct, frozen=True):
    """A row of the drift view."""

    measure: str  # "coverage" or "precision" of a rule; or "score", the share of targets in a bin.
    rule: int | None
    low: float | None
    high: float | None
    at_training: float
    now: float | None


class Drift(Struct, frozen=True):
    name: str
    version: int
    stability_index: float  # Of the scores. Above 0.25 is commonly taken for a large shift.
    figures: list[Figure]


def query(version: Version, places: Names) -> Sql:
    model, graph = version.model, version.model.graph
    targets = TargetRows(graph)
    label = targets.label(regression=not model.classes)
    if version.task.where:  # It may guard the label's SQL, as against a division by zero.
        label = sql("CASE WHEN {} THEN {} END", trusted(version.task.where), label)
    classes = sql("ARRAY[{}]::text[]", commas(literal(rule.label) for rule in model.rules))
    outcome = sql("(t.label = ({})[r.rule])::int::float8", classes)
    return statement(
        "drift.view",
        labels=targets.select(label=label),
        outcome=outcome if model.classes else sql("t.label"),
        reasons=places.stable("reasons").sql,
        same=targets.matches(targets.row("r"), alias="t"),
        scores=places.stable("scores").sql,
        score=sql("probability" if model.classes else "prediction"),
        edges=_array(version.history.scores),
        shares=_array(version.history.shares),
        coverages=_array(rule.coverage for rule in model.rules),
        precisions=_array(rule.precision for rule in model.rules),
    )


def read(registry: Registry, model: str) -> Drift:
    version, session = registry.served(model), registry.session
    view = Names(session.schema, model).stable("drift").sql
    with session.transaction():
        session.configure(jit="off")
        rows = session.rows(sql("SELECT * FROM {} ORDER BY rule, measure, low NULLS FIRST", view))
    figures = [Figure(*row) for row in rows]
    bins = (figure for figure in figures if figure.measure == "score")
    shares = [(bin.at_training + EMPTY_SHARE, (bin.now or 0) + EMPTY_SHARE) for bin in bins]
    index = sum((now - then) * math.log(now / then) for then, now in shares)
    return Drift(model, version.version, index, figures)


def _array(numbers: Iterable[float]) -> Sql:
    return sql("{}::float8[]", literal(array(numbers)))
