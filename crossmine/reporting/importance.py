"""Which tables and columns a model's scores depend on most."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator

from crossmine.rules.model import Model, Rule
from crossmine.rules.subjects import Subject, subjects


def importance(model: Model) -> tuple[dict[str, float], dict[str, float]]:
    """Shares that add up to one: by table, and by column. The largest come first."""
    weights: dict[Subject, float] = defaultdict(float)
    for rule in model.rules:
        for feature, sway in zip(rule.features(), _sways(model, rule), strict=True):
            for subject in (used := subjects(model.graph, feature)):
                weights[subject] += sway / len(used)
    tables: dict[str, float] = defaultdict(float)
    for (table, _), weight in weights.items():
        tables[table] += weight
    columns = {f"{t}.{c}" if c else f"{t} (rows)": weight for (t, c), weight in weights.items()}
    return _shares(tables), _shares(columns)


def _sways(model: Model, rule: Rule) -> Iterator[float]:
    """About how much each of a rule's features makes scores vary from one target to another."""
    effect = abs(rule.points)
    if rule.probabilities:
        effect = max(abs(p - base) for p, base in zip(rule.probabilities, model.base, strict=True))
    sway = effect * math.sqrt(max(0, rule.coverage * (1 - rule.coverage)))
    yield from (sway * share / (sum(rule.excluded) or 1) for share in rule.excluded)
    if term := rule.term:  # A range is about four standard deviations.
        yield abs(term.slope) * (term.high - term.low) / 4 * math.sqrt(rule.coverage)


def _shares(weights: dict[str, float]) -> dict[str, float]:
    total = sum(weights.values()) or 1
    return {key: weights[key] / total for key in sorted(weights, key=lambda key: -weights[key])}
