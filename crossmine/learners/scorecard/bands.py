"""Turns fitted regressors into a model's rules. A feature's steps and ramps add up to its bands."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from msgspec.structs import replace

from crossmine.database.arrays import Floats
from crossmine.features.feature import Feature
from crossmine.learners.regressors import Ramp, Regressor
from crossmine.learners.scorecard.fit import Effects
from crossmine.paths.path import Values
from crossmine.rules.rule import Predicate, Rule, Term
from crossmine.scoring.readings import Readings

MAX_SETS = 6  # Bands of a category, which must fit on a line or two.
# Of the span of a feature's points. A difference this small says nothing to a reader.
SLIGHT = 0.03


def rules_needed(entry: list[Regressor]) -> int:
    """At most how many columns of a view an entry's rules and terms will take."""
    if len(entry) == 1 and entry[0].predicates:
        return 1
    if _listed(entry):
        return MAX_SETS + 1
    # A step adds an edge, and a ramp two edges and two terms. Missing values may have a band too.
    return 2 + sum(1 if regressor.predicates else 4 for regressor in entry)


class Bands:
    """Points are only known up to a constant here. The base points are set afterwards."""

    def __init__(self, readings: Readings, weights: Floats) -> None:
        """`weights` are 0 for the targets that are not trained on."""
        self.readings, self.weights = readings, weights

    def entries(self, effects: Effects) -> dict[Hashable, list[Rule]]:
        """The rules of each entry. Those that make the scores vary most come first."""
        grouped: dict[Hashable, Effects] = {}
        for regressor, points in effects.items():
            grouped.setdefault(regressor.entry, {})[regressor] = points
        spreads = {entry: self._spread(own) for entry, own in grouped.items()}
        ordered = sorted(grouped, key=lambda entry: -spreads[entry])
        return {entry: self._rules(grouped[entry]) for entry in ordered}

    def _rules(self, effects: Effects) -> list[Rule]:
        [(first, points), *others] = effects.items()
        if first.predicates and not others:
            return [Rule(first.predicates, points=points)]
        feature = first.features()[0]
        if values := _listed(list(effects)):
            return self._sets(feature, effects, values)
        # The bands are centred, so that their points say how a target differs from the average
        # one, and a value that is missing for the first time counts for nothing.
        points_each = _points(effects, self.readings)
        mean = float(np.average(points_each, weights=self.weights))
        bands = list(self._ranges(feature, effects))
        missing = Rule((Predicate(feature, "null"),), points=_points_at(feature, effects, np.nan))
        stands_out = abs(missing.points - mean) > SLIGHT * np.ptp(points_each)
        if stands_out and self._weight(missing.predicates):
            known = (Predicate(feature, "null", negated=True),)
            bands = [*(replace(b, predicates=b.predicates or known) for b in bands), missing]
        return [replace(band, points=band.points - mean, band=True) for band in bands]

    def _ranges(self, feature: Feature, effects: Effects) -> Iterator[Rule]:
        ramps = {ramp: points for ramp, points in effects.items() if isinstance(ramp, Ramp)}
        least = min((ramp.low for ramp in ramps), default=np.inf)
        greatest = max((ramp.high for ramp in ramps), default=-np.inf)
        numbers = self.readings.numbers[feature]
        for low, high in pairwise(self._bounds(numbers, effects)):
            limits = [Predicate(feature, ">=", low), Predicate(feature, "<", high)]
            predicates = tuple(
                p for p, at in zip(limits, (low, high), strict=True) if np.isfinite(at)
            )
            inside = (numbers >= low) & (numbers < high) & (self.weights > 0)
            start, end = max(low, least), min(high, greatest)
            values = numbers[inside].clip(start, end) if start < end else numbers[inside]
            centre = float(np.average(values, weights=self.weights[inside]))
            centre = min(max(centre, float(values.min())), float(values.max()))  # Rounding error.
            rising = (r for r in ramps if r.low <= start < end <= r.high)
            slope = sum(ramps[ramp] / (ramp.high - ramp.low) for ramp in rising)
            # A band of a single value, such as a count of 0, has no use for a line.
            term = Term(feature, slope, centre, start, end) if slope and np.ptp(values) else None
            yield Rule(predicates, points=_points_at(feature, effects, centre), term=term)

    def _bounds(self, numbers: Floats, effects: Effects) -> list[float]:
        """The regressors' edges, but for those that would leave a band with no training target."""
        seen = numbers[self.weights > 0]
        bounds = [-np.inf]
        for edge in sorted({edge for regressor in effects for edge in regressor.edges}):
            if ((seen >= bounds[-1]) & (seen < edge)).any() and (seen >= edge).any():
                bounds.append(edge)
        return [*bounds, np.inf]

    def _sets(self, feature: Feature, effects: Effects, values: Values) -> list[Rule]:
        """A category's values, in a few sets with like points. All other values get none."""
        sets = [ValueSet(0.0, np.inf, ())]  # The other values, into which those near 0 merge.
        for value in values:
            points = sum(p for r, p in effects.items() if value in _listed([r]))
            sets.append(
                ValueSet(points, self._weight([Predicate(feature, "in", (value,))]), (value,))
            )
        sets.sort(key=lambda each: each.points)
        slight = SLIGHT * (sets[-1].points - sets[0].points)
        while pairs := [
            place
            for place, (lower, higher) in enumerate(pairwise(sets))
            if len(sets) > MAX_SETS + 1 or higher.points - lower.points <= slight
        ]:
            place = min(pairs, key=lambda place: sets[place].cost(sets[place + 1]))
            sets[place : place + 2] = [sets[place].merged(sets[place + 1])]
        bands = [
            Rule((Predicate(feature, "in", each.values),), points=each.points, band=True)
            for each in sets
            if 0 < each.weight < np.inf
        ]
        missing = (
            Rule(r.predicates, points=p, band=True) for r, p in effects.items() if not _listed([r])
        )
        return [*bands, *missing]

    def _weight(self, predicates: tuple[Predicate, ...] | list[Predicate]) -> float:
        return float(self.weights @ self.readings.holds(predicates))

    def _spread(self, effects: Effects) -> float:
        return float(np.cov(_points(effects, self.readings), aweights=self.weights, bias=True))


@dataclass
class ValueSet:
    points: float
    weight: float  # Of its targets. It is infinite for the set of all other values.
    values: Values

    def cost(self, other: ValueSet) -> float:
        """The squared error that merging the two would add, as in Ward's clustering."""
        lighter, heavier = sorted((self.weight, other.weight))
        reduced = lighter / (1 + lighter / heavier) if heavier else 0
        return reduced * (self.points - other.points) ** 2

    def merged(self, other: ValueSet) -> ValueSet:
        heavier, lighter = sorted((self, other), key=lambda each: -each.weight)
        weight = self.weight + other.weight
        pull = lighter.weight / weight if weight else 0
        points = heavier.points + pull * (lighter.points - heavier.points)
        return ValueSet(points, weight, tuple(sorted((*self.values, *other.values))))


def _listed(regressors: list[Regressor]) -> Values:
    """The values of a category that any of them tests for."""
    sets = (p.value for regressor in regressors for p in regressor.predicates)
    return tuple(
        sorted({value for values in sets if isinstance(values, tuple) for value in values})
    )


def _points(effects: Effects, readings: Readings) -> Floats:
    columns = (points * regressor.column(readings) for regressor, points in effects.items())
    return sum(columns, np.zeros(readings.size))


def _points_at(feature: Feature, effects: Effects, value: float) -> float:
    one_target = Readings([feature], [], size=1)
    one_target.numbers[feature][0] = value
    return float(_points(effects, one_target)[0])
