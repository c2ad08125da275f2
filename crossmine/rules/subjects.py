"""Which columns a feature speaks of, and what the task says of them."""

from __future__ import annotations

from collections.abc import Iterable

from crossmine.rules.predicates import Feature, reaches
from crossmine.schema.graph import Graph, Meaning

Subject = tuple[str, str | None]  # A table, and a column or else None for its rows as such.


def subjects(graph: Graph, feature: Feature) -> list[Subject]:
    found: list[Subject] = []
    for start, field in feature.fields(graph.target):
        table = reaches(start, field.via)
        # A time that only says which rows are recent is not what the feature is about.
        if field == feature.field or field.column != graph.tables[table].clock:
            found.append((table, field.column))
        found += [(graph.target, field.minus)] if field.minus else []
    return list(dict.fromkeys(found)) or [(feature.path[-1].link.table, None)]


def meanings(graph: Graph, feature: Feature) -> list[Meaning]:
    return [
        (graph.tables[table].columns[column] if column else graph.tables[table]).meaning
        for table, column in subjects(graph, feature)
    ]


def spelled(graph: Graph, features: Iterable[Feature]) -> list[str]:
    """The features' subjects, as a task would name them."""
    found = (subject for feature in features for subject in subjects(graph, feature))
    return list(dict.fromkeys(f"{table}.{column}" if column else table for table, column in found))
