"""Rules and bands in plain words."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from crossmine.features.feature import Feature
from crossmine.paths.wording import Wording
from crossmine.rules.rule import Predicate, Rule, Term
from crossmine.schema.graph import Graph


class Condition(NamedTuple):
    text: str
    feature: Feature
    predicate: Predicate | None = None  # If it is just one.


class English:
    def __init__(self, graph: Graph) -> None:
        self.wording = Wording(graph)

    def rule(self, rule: Rule) -> str:
        """What the registry calls its description."""
        premises = ", and ".join(self.premises(rule))
        return f"{premises}: {self.term(rule)}" if rule.term else premises

    def premises(self, rule: Rule) -> list[str]:
        """What it tests. A band that holds for every target just names its feature."""
        if rule.predicates:
            return [condition.text for condition in self._tested(rule.predicates)]
        return [self.feature(rule.features()[0]) if rule.band else "always"]

    def conditions(self, rule: Rule) -> list[Condition]:
        """Those that the rule tests, and then its term. A band's term joins its one condition."""
        if rule.band:
            return [Condition(self.rule(rule), rule.features()[0])]
        tested = self._tested(rule.predicates)
        return [*tested, Condition(self.term(rule), rule.term.feature)] if rule.term else tested

    def predicate(self, predicate: Predicate) -> str:
        feature = predicate.feature
        return feature.says(self.wording, predicate.op, predicate.value, predicate.negated)

    def feature(self, feature: Feature) -> str:
        return feature.words(self.wording)

    def term(self, rule: Rule) -> str:
        if not (term := rule.term):
            return ""
        if not rule.band:
            sign = "-" if term.centre >= 0 else "+"
            shifted = f"{self.feature(term.feature)} {sign} {abs(term.centre):.4g}"
            return f"{term.slope:+.3g} * ({shifted})"
        return f"from {self._end(rule, term, term.low)} to {self._end(rule, term, term.high)}"

    def band(self, rule: Rule) -> str:
        """A band and its points, as a cell of its feature's line: "14 to 60: -0.9 to +0.4"."""
        feature, term = rule.features()[0], rule.term
        shown = {p.op: feature.constant(self.wording, p.value) for p in rule.predicates}
        if term:
            low, high = (feature.constant(self.wording, end) for end in (term.low, term.high))
            ends = (points(rule.points_at(end)) for end in (term.low, term.high))
            return f"{low} to {high}: {' to '.join(ends)}"
        if "null" in shown:
            values = "known" if rule.predicates[0].negated else "missing"
        elif "in" in shown:
            values = shown["in"]
        elif len(shown) == 2:
            values = f"{shown['>=']} to {shown['<']}"
        else:
            values = f"under {shown['<']}" if "<" in shown else f"{shown['>=']} or more"
        return f"{values}: {points(rule.points)}"

    def _end(self, rule: Rule, term: Term, value: float) -> str:
        return f"{points(rule.points_at(value))} at {term.feature.constant(self.wording, value)}"

    def _tested(self, predicates: Iterable[Predicate]) -> list[Condition]:
        """A lower bound that is followed by an upper bound on the same feature makes a range."""
        found: list[Condition] = []
        lower: Predicate | None = None
        for predicate in predicates:
            feature, plain = predicate.feature, not predicate.negated
            if lower and lower.feature == feature and plain and predicate.op == "<":
                low, high = (feature.constant(self.wording, p.value) for p in (lower, predicate))
                text = f"{self.feature(feature)} is at least {low} and below {high}"
                found[-1] = Condition(text, feature)
            else:
                found.append(Condition(self.predicate(predicate), feature, predicate))
            lower = predicate if plain and predicate.op == ">=" else None
        return found


def points(value: float) -> str:
    """Log-odds need two decimals. A regression's points are of any size, and get three digits."""
    if abs(value) >= 100:
        return f"{value:+,.0f}"
    return f"{value:+.2f}" if 0.01 <= abs(value) < 10 else f"{value:+.3g}"
