"""Revises a finished set of rules: strikes some out, or picks a coherent few."""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable

import numpy as np

from crossmine.learning.fit import Fitted
from crossmine.learning.guide import Guide
from crossmine.learning.space import Space
from crossmine.learning.targets import Floats, Mask
from crossmine.rules.english import English
from crossmine.rules.predicates import reaches

ALIKE = 0.9  # Two rules are near-duplicates if this share of their targets is common to both.
AS_GOOD = 0.7  # Of the best rule's gain. Among such rules, the most coherent is taken.
SUBSUMED = 2  # Counts against a rule as much as this many new terms.
THRESHOLD = re.compile(r"\b(at least|at most|below) -?[\d.:,%e+-]*[\d%]")


class Curator:
    def __init__(self, space: Space, guide: Guide, train: Mask) -> None:
        self.space, self.guide, self.knowledge, self.train = space, guide, guide.knowledge, train
        self.remarks: list[str] = []

    def shorten(self, rules: list[Fitted], loss: Callable[[list[Fitted]], float]) -> list[Fitted]:
        """For a rule list. Identical and subsumed rules explain nothing more, so they go first."""
        kept = self._unstruck(rules)
        if not self.knowledge.coherent:
            return kept
        full, offered = loss(kept), len(kept)
        allowed = full + (1 - self.knowledge.explained) * (loss([]) - full)

        def worth(rule: Fitted) -> float:
            others = [other for other in kept if other is not rule]
            return (loss(others) - full) / (1 + self._strangeness(rule, others))

        for rule in sorted(kept, key=worth):
            if loss(others := [other for other in kept if other is not rule]) <= allowed:
                kept = others
        self._remark(len(kept), offered)
        return kept

    def refit(self, base: Floats, rules: list[Fitted]) -> tuple[Floats, list[Fitted]]:
        """For rules with points. Those kept get the points that best stand in for all of them."""
        offered = self._unstruck(rules)
        if len(offered) == len(rules) and not self.knowledge.coherent:
            return base, rules
        base, refitted = base.copy(), []
        for output in sorted({rule.label for rule in rules}):
            wanted = sum(r.contribution() for r in rules if r.label == output)
            points = np.asarray(wanted)[self.train]
            kept = [rule for rule in offered if rule.label == output]
            kept = self._pick(kept, points) if self.knowledge.coherent else kept
            weights, left = self._weigh(kept, points)
            base[output] += left.mean()
            refitted += [
                r.scaled(w) for r, w in zip(kept, weights.tolist(), strict=True) if w > 1e-6
            ]
        if self.knowledge.coherent:
            self._remark(len(refitted), len(offered))
        return base, refitted

    def _unstruck(self, rules: list[Fitted]) -> list[Fitted]:
        """A rule is known by its words, less its thresholds, which move as the data does."""
        english, kept = English(self.space.graph), rules
        for text in self.knowledge.strike:
            wanted, before = _plain(text).removeprefix("if "), len(kept)

            def reads_so(rule: Fitted, wanted: str = wanted) -> bool:
                predicates = self.space.pool.predicates(rule.rule.choices)
                parts = [_plain(english.predicate(predicate)) for predicate in predicates]
                return len(" and ".join(parts)) == len(wanted) and all(p in wanted for p in parts)

            kept = [rule for rule in kept if not reads_so(rule)]
            outcome = "Struck out" if len(kept) < before else "Not struck out, as no rule reads so"
            self.remarks.append(f"{outcome}: {text}")
        return kept

    def _pick(self, offered: list[Fitted], points: Floats) -> list[Fitted]:
        """Add the rule that explains most of what is left, or one as good and more coherent."""
        kept: list[Fitted] = []
        left = points
        while offered and left.var() > (1 - self.knowledge.explained) * points.var():
            columns = self._columns(offered)
            columns -= columns.mean(axis=0)
            gains = (left @ columns).clip(0) ** 2 / ((columns**2).sum(axis=0) + 1e-12)
            good = [
                i for i in np.argsort(-gains, kind="stable") if gains[i] >= AS_GOOD * gains.max()
            ]
            kept.append(
                best := min((offered[i] for i in good), key=lambda r: self._strangeness(r, kept))
            )
            offered = [rule for rule in offered if not self._alike(rule, best)]
            left = self._weigh(kept, points)[1]
        return kept

    def _weigh(self, rules: list[Fitted], points: Floats) -> tuple[Floats, Floats]:
        """Least squares in which no rule may change its sign. Returns the residuals too."""
        from scipy.optimize import nnls

        if not rules:
            return np.empty(0), points
        columns = self._columns(rules)
        basis, triangle = np.linalg.qr(columns - columns.mean(axis=0))
        weights, _ = nnls(triangle, basis.T @ (points - points.mean()), maxiter=100 * len(rules))
        return weights, points - columns @ weights

    def _columns(self, rules: list[Fitted]) -> Floats:
        return np.column_stack([rule.contribution()[self.train] for rule in rules])

    def _alike(self, one: Fitted, other: Fitted) -> bool:
        ours, theirs = one.rule.holds[self.train], other.rule.holds[self.train]
        same_line = (one.line and one.line.feature) == (other.line and other.line.feature)
        return same_line and bool((ours & theirs).sum() >= ALIKE * (ours | theirs).sum())

    def _strangeness(self, rule: Fitted, others: list[Fitted]) -> int:
        """What a reader of the others must take in. A rule's complement brings nothing new."""
        features, holds = rule.features(), rule.rule.holds & self.train
        unfamiliar = len(features) - len(self.guide.preferred(features))
        subsumed = any(
            (other.label, other.points > 0) == (rule.label, rule.points > 0)
            and not (holds & ~other.rule.holds).any()
            for other in others
        )
        new = self._terms(rule).difference(*map(self._terms, others))
        return len(new) + unfamiliar * bool(self.knowledge.prefer) + SUBSUMED * subsumed

    def _terms(self, rule: Fitted) -> set[Hashable]:
        """Its features, its columns' groups, and the depths at which it reads hierarchies."""
        terms: set[Hashable] = set(rule.features())
        for id in rule.features():
            terms.update(meaning.group for meaning in self.guide.meanings(id) if meaning.group)
            entry = self.space.pool.entries[id]
            if entry.test and entry.test.field.column and isinstance(entry.test.value, tuple):
                start = self.space.reach.table(entry.feature.path)
                table = self.space.graph.tables[reaches(start, entry.test.field.via)]
                if levels := table.columns[entry.test.field.column].levels.values():
                    terms.add(("depth", sum(set(entry.test.value) < set(v) for v in levels)))
        return terms

    def _remark(self, kept: int, offered: int) -> None:
        self.remarks.append(f"A coherent model: {kept} of {offered} rules were kept.")


def _plain(text: str) -> str:
    return " ".join(THRESHOLD.sub(r"\1", text).replace(",", "").split())
