"""Which tables and columns a model's scores depend on most."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator

from crossmine.features.feature import Feature
from crossmine.features.subjects import subjects
from crossmine.rules.model import Model
from crossmine.rules.rule import Rule
from crossmine.schema.graph import Subject


def importance(model: Model) -> tuple[dict[str, float], dict[str, float]]:
    """Shares that add up to one: by table, and by column. The largest come first."""
    weights: dict[Subject, float] = defaultdict(float)
    for entry in model.entries():
        for feature, sway in _sways(model, list(entry.values())):
            for subject in (used := subjects(model.graph, feature)):
                weights[subject] += sway / len(used)
    tables: dict[str, float] = defaultdict(float)
    for (table, _), weight in weights.items():
        tables[table] += weight
    columns = {f"{t}.{c}" if c else f"{t} (rows)": weight for (t, c), weight in weights.items()}
    return _shares(tables), _shares(columns)


def _sways(model: Model, entry: list[Rule]) -> Iterator[tuple[Feature, float]]:
    """About how much each feature of an entry makes scores vary from one target to another."""
    rule = entry[0]
    if rule.band:
        mean = sum(band.coverage * band.points for band in entry)
        between = sum(band.coverage * band.points**2 for band in entry) - mean**2
        within = sum(_line_variance(band) for band in entry)
        yield rule.features()[0], math.sqrt(max(0, between) + within)
        return
    effect = abs(rule.points)
    if rule.probabilities:
        effect = max(abs(p - base) for p, base in zip(rule.probabilities, model.base, strict=True))
    sway = effect * math.sqrt(max(0, rule.coverage * (1 - rule.coverage)))
    for predicate, share in zip(rule.predicates, rule.excluded, strict=True):
        yield predicate.feature, sway * share / (sum(rule.excluded) or 1)
    if rule.term:
        yield rule.term.feature, math.sqrt(_line_variance(rule))


def _line_variance(rule: Rule) -> float:
    """That of its term, taking the range of a feature's values for four standard deviations."""
    term = rule.term
    return rule.coverage * (term.slope * (term.high - term.low) / 4) ** 2 if term else 0.0


def _shares(weights: dict[str, float]) -> dict[str, float]:
    total = sum(weights.values()) or 1
    return {key: weights[key] / total for key in sorted(weights, key=lambda key: -weights[key])}
