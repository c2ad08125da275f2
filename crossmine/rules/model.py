"""A trained model, complete enough to write its views without the catalog or the learner."""

from __future__ import annotations

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from crossmine.rules.predicates import Events, Feature, Match, Predicate, reaches
from crossmine.rules.subjects import meanings
from crossmine.schema.graph import Graph
from crossmine.task import ROLES, ModelKind


class Term(Struct, frozen=True):
    """`slope * (feature - centre)`, with the feature kept within the range seen in training."""

    feature: Feature
    slope: float
    centre: float  # Also stands in for NULL.
    low: float
    high: float


class Rule(Struct, frozen=True, omit_defaults=True):
    predicates: tuple[Predicate, ...]
    label: str | None  # The class that it speaks for. None in a regression.
    coverage: float  # The share of training targets for which it holds.
    precision: float  # The share of those that have its class; in a regression, their mean label.
    probabilities: tuple[float, ...] = ()  # In a rule list: by class, when this rule decides.
    points: float = 0.0  # Otherwise: what it adds to its class's log-odds, or to the prediction.
    term: Term | None = None
    # For each predicate, the share of training targets that it alone keeps out of the rule.
    excluded: tuple[float, ...] = ()

    def features(self) -> list[Feature]:
        return [p.feature for p in self.predicates] + ([self.term.feature] if self.term else [])


class Model(Struct, frozen=True, omit_defaults=True):
    kind: ModelKind
    graph: Graph
    classes: tuple[str, ...]  # Of two, the second is the positive class.
    base: tuple[float, ...]  # With no rule holding: probabilities in a rule list, else points.
    rules: tuple[Rule, ...]
    costs: tuple[float, ...] = ()  # Of missing each class.

    def reported(self, scores: NDArray[np.float64]) -> NDArray[np.float64]:
        """What the view reports: one of each target's probabilities, or a regression's number."""
        if len(self.classes) <= 2:
            return scores[:, 1] if self.classes else scores
        return scores[np.arange(len(scores)), decide(scores, self.costs)]

    def features(self) -> list[Feature]:
        return list(dict.fromkeys(feature for rule in self.rules for feature in rule.features()))

    def columns(self) -> set[tuple[str, str]]:
        """The (table, column) pairs that its views read, other than through the task's SQL."""
        graph, features = self.graph, self.features()
        own = {*graph.key, graph.as_of, graph.label} & set(graph.tables[graph.target].columns)
        found: set[tuple[str, str | None]] = {(graph.target, column) for column in own}
        links = [link for feature in features for link in feature.links()]
        for link in links:
            table = graph.tables[link.table]
            links += [parent for parent in table.parents if parent not in links]
            found |= {(link.source, column) for column in link.source_columns}
            found |= {(link.table, column) for column in (*link.columns, table.clock, table.until)}
        for table_name, field in (
            pair for feature in features for pair in feature.fields(graph.target)
        ):
            found |= {(reaches(table_name, field.via), field.column), (graph.target, field.minus)}
        for source in (f.of.source for f in features if isinstance(f.of, Match)):
            if isinstance(source, Events):
                table_name = source.path[-1].link.table
                found |= {(reaches(table_name, f.via), f.column) for f in source.order}
        return {(table, column) for table, column in found if column is not None}

    def types(self, rule: Rule) -> list[str]:
        """Whether a rule's columns are given, controlled or observed, as far as the task says."""
        roles = {meaning.role for f in rule.features() for meaning in meanings(self.graph, f)}
        return [role for role in ROLES if role in roles]

    def undated(self, rule: Rule) -> list[str]:
        """The tables that a rule reads as they are today, not as they were at the cut-off."""
        tables = {link.table for feature in rule.features() for link in feature.links()}
        return sorted(t for t in tables if self.graph.as_of and not self.graph.tables[t].dated)


def decide(probabilities: NDArray[np.float64], costs: tuple[float, ...]) -> NDArray[np.intp]:
    """For each row of probabilities, the place of the class that it would cost most to miss."""
    return np.asarray((probabilities * (costs or 1)).argmax(axis=-1))
