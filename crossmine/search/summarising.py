"""Computes features over a relation in SQL, and fetches one number for each target."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from crossmine.database import arrays
from crossmine.database.compose import Sql, commas, sql, statement
from crossmine.features.feature import Feature
from crossmine.features.rows import Rows
from crossmine.paths.comparison import compare
from crossmine.paths.path import Test
from crossmine.search.propagation import Propagator, Relation
from crossmine.search.summary import Summary

MAX_FEATURES = 300  # In one statement, so that the state of its aggregates fits in `work_mem`.


class Part(NamedTuple):
    """The rows that some features read. Picking them once is quicker than a FILTER for each."""

    window: Test | None
    latest_only: bool


def summarise(
    propagator: Propagator, relation: Relation, features: list[Feature], conditions: int
) -> Iterator[Summary]:
    parts: dict[Part, list[Feature]] = {}
    for feature in features:
        window = next((test for test in _added_tests(relation, feature) if test.is_window), None)
        parts.setdefault(Part(window, feature.latest_only), []).append(feature)
    for part, sharing in parts.items():
        for start in range(0, len(sharing), MAX_FEATURES):
            batch = sharing[start : start + MAX_FEATURES]
            shares = propagator.workers.rows(_query(relation, part, batch))
            sent_ids, *sent = zip(*shares, strict=True)
            ids = arrays.read_ints(*sent_ids)
            for feature, sent_numbers in zip(batch, sent, strict=True):
                numbers = np.full(propagator.size, 0.0 if feature.zero_without_rows else np.nan)
                numbers[ids] = arrays.read_floats(*sent_numbers)
                yield Summary(
                    feature,
                    relation.path,
                    conditions,
                    propagator.size,
                    numbers,
                    test=feature.counted,
                    scale=None if feature.is_exact(propagator.graph) else _scale(relation, feature),
                )


def _scale(relation: Relation, feature: Feature) -> float:
    return relation.profiles[feature.field.plain].scale if feature.field else 0.0


def _query(relation: Relation, part: Part, features: list[Feature]) -> Sql:
    source = sql("{} r", relation.table)
    if part.window:
        source = sql("{} WHERE {}", source, compare(sql("age"), "<=", part.window.value))
    elif part.latest_only:
        source = statement("summaries.latest_rows", relation=relation.table)
    columns, packed = [], []
    for place, feature in enumerate(features):
        tests = [test for test in _added_tests(relation, feature) if test != part.window]
        conditions = list(map(relation.passes, tests))
        rows = Rows(relation.value, lambda: sql("age"), conditions, grouped=bool(relation.path))
        columns.append(sql("{} AS f{}", feature.sql(rows), place))
        packed.append(arrays.floats(feature.filled(sql("f{}", place))))
    return statement(
        "summaries.features",
        ids=arrays.ints(sql("id")),
        packed=commas(packed),
        features=commas(columns),
        rows=source,
        group=sql("GROUP BY id" if relation.path else ""),
    )


def _added_tests(relation: Relation, feature: Feature) -> list[Test]:
    """The tests on the feature's path that the relation's rows have not passed already."""
    hops = zip(feature.path, relation.path, strict=True)
    return [test for ours, theirs in hops for test in ours.tests[len(theirs.tests) :]]
