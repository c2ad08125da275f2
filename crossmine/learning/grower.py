"""Grows one rule at a time, a predicate at a time. Every kind of model gets its rules here."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from crossmine.learning.candidates import Choice
from crossmine.learning.gain import LEADERS, PRICE, Objective, Scorer
from crossmine.learning.guide import Guide
from crossmine.learning.propagation import Relation
from crossmine.learning.space import Space
from crossmine.learning.targets import Mask
from crossmine.rules.predicates import Field, Has, Lookups, Path, Test, narrowed

BEAM = 2  # Row constraints whose continuations are looked into, at each survey.
PROMISING = 0.4  # The share of the best gain that earns a constraint its place in the beam.
PATIENCE = 2  # Surveys. A branch of the graph whose continuations never lead is then left alone.
FAMILIAR = 0.7  # The share of the best gain with which a preferred column is chosen instead.
ROWS_PER_ACTIVATION = 20_000  # A large active relation uses up more of the budget.
REFINED_ROWS = 1_500  # About how many values are tried as thresholds in one step.
Activation = tuple[Path, Lookups]


@dataclass(frozen=True)
class Grown:
    """A rule's predicates, in the order in which they were chosen."""

    choices: tuple[Choice, ...]
    holds: Mask

    @classmethod
    def of(cls, choices: Iterable[Choice]) -> Grown:
        choices = tuple(choices)
        return cls(choices, np.logical_and.reduce([choice.holds for choice in choices]))

    def features(self) -> list[int]:
        return [choice.feature for choice in self.choices]


class Grower:
    """One for each fit: the relations that one fold's labels made active are hidden from others."""

    def __init__(self, space: Space, guide: Guide, max_predicates: int, max_active: int) -> None:
        self.space, self.pool, self.guide = space, space.pool, guide
        self.max_predicates, self.activations_left = max_predicates, float(max_active)
        self._open = guide.allowed(space.base)
        self._active: set[Activation] = set()
        self._barren: Counter[Path] = Counter()  # Surveys in a row that a branch did not improve.

    def offer(self, features: list[int]) -> None:
        """Add features that were found with this fit's labels."""
        self._open += self.guide.allowed(features)

    def steps(
        self, objective: Objective, shortlist: list[int] | None = None, refine_above: float = 0
    ) -> Iterator[Choice]:
        """A rule's predicates, one at a time. Each step surveys all features, or a shortlist.

        A step that gains over `refine_above` on the grid goes on to try every threshold.
        """
        room, chosen = self.max_predicates, list[Choice]()
        while room > 0 and objective.ceiling() >= objective.min_gain:
            scorer = Scorer(self.pool, objective)
            features = self.survey(scorer) if shortlist is None else shortlist
            features = [id for id in features if self.pool.entries[id].size <= room]
            best = self._guided(scorer, features, chosen, refine_above)
            if not best or best.gain < objective.min_gain or best.gain <= 0:
                return
            yield best
            chosen.append(best)
            room -= self.pool.entries[best.feature].size
            objective = objective.within(best.holds)

    def finish(self, choices: Iterable[Choice], rows: Mask) -> Grown | None:
        """The rule, without the predicates that others imply, as later and narrower ones do."""
        kept = list(choices)
        if not kept or self.guide.missing((whole := Grown.of(kept)).features()):
            return None
        for choice in whole.choices:
            if rest := [other for other in kept if other is not choice]:
                shorter = Grown.of(rest)
                needed = (shorter.holds & ~whole.holds & rows).any()
                kept = kept if needed or self.guide.missing(shorter.features()) else rest
        return Grown.of(kept)

    def survey(self, scorer: Scorer) -> list[int]:
        """The leading features, including the continuations of the leading row constraints."""
        leaders = scorer.survey(self._mask(self._open))
        objective, best = scorer.objective, next(iter(leaders.values()), 0)
        floor = max(objective.min_gain, PROMISING * best)
        promising = (
            id
            for id, gain in leaders.items()
            if gain >= floor and self._barren[self._branch(id)] < PATIENCE
        )
        # A continuation must pay for its extra condition, so there must be that much left to gain.
        room = objective.ceiling() - best > PRICE * objective.min_gain
        if room and (opened := self._widen(scorer, promising)):
            continued = scorer.survey(self._mask(opened))
            self._barren.update(set(map(self._branch, opened)))
            for id in (id for id, gain in continued.items() if gain > best):
                del self._barren[self._branch(id)]
            leaders |= continued
        # What the task requires or prefers gets a hearing, however far behind it is.
        required = (self.guide.having(kind, self._open) for kind in self.guide.knowledge.require)
        for favoured in filter(None, (*required, self.guide.preferred(self._open))):
            leaders |= scorer.survey(self._mask(favoured))
        return sorted(leaders, key=lambda id: -leaders[id])

    def explore(self, objective: Objective) -> bool:
        """Make relations active though their constraints gain nothing alone.

        Two conditions may matter only on the same row. Returns whether anything new is in reach.
        """
        scorer, entries = Scorer(self.pool, objective), self.pool.entries
        counted = [id for id in self._open if entries[id].test and entries[id].dense]
        leaders = list(scorer.survey(self._mask(self._open)))
        return bool(self._widen(scorer, counted) + self._widen(scorer, leaders))

    def _guided(
        self, scorer: Scorer, features: list[int], chosen: list[Choice], refine_above: float
    ) -> Choice | None:
        """The best step that the task allows. A rule starts with the columns that it must have."""
        if missing := self.guide.missing([choice.feature for choice in chosen]):
            features = self.guide.having(missing[0], features)

        def best_of(features: list[int]) -> Choice | None:
            while best := self._step(scorer, features, refine_above):
                if not self.guide.directs or self.guide.permits(
                    [*chosen, best], scorer.objective.effect(best.holds)
                ):
                    break
                features = [id for id in features if id not in (best.feature, *best.members)]
            return best

        best, preferred = best_of(features), self.guide.preferred(features)
        if best and preferred and best.feature not in preferred and (rival := best_of(preferred)):
            enough = max(scorer.objective.min_gain, FAMILIAR * best.gain)
            return rival if rival.gain >= enough else best
        return best

    def _step(self, scorer: Scorer, features: list[int], refine_above: float) -> Choice | None:
        if not (best := scorer.best(features)):
            return None
        rivals: list[Choice | None] = [best]
        if len(family := self.pool.entries[best.feature].family) > LEADERS:
            family = [id for id in features if self.pool.entries[id].family is family]
        if len(family) > 2:
            rivals.append(scorer.union(best, family))
        if best.gain > refine_above:
            rows = int(np.count_nonzero(scorer.objective.positive | scorer.objective.negative))
            dense = [id for id in features if self.pool.entries[id].dense]
            rivals.append(scorer.exact(dense[: min(3, max(1, REFINED_ROWS // max(1, rows)))]))
        return max(filter(None, rivals), key=lambda choice: round(choice.gain, 9))

    def _widen(self, scorer: Scorer, features: Iterable[int]) -> list[int]:
        relations: list[Relation] = []
        beam = BEAM
        for id in features:
            if beam <= 0 or self.activations_left <= 0:
                break
            fresh = [a for a in self._activations(scorer, id) if a not in self._active]
            beam -= bool(fresh)
            for path, anchor in fresh:
                self._active.add((path, anchor))
                found = self.space.activate(path, anchor, self.pool.entries[id].size + 1)
                self.activations_left -= 1 + sum(r.rows for r in found) / ROWS_PER_ACTIVATION
                relations += found
        opened = self.guide.allowed(self.space.features(relations))
        self._open += opened
        return opened

    def _activations(self, scorer: Scorer, id: int) -> Iterator[Activation]:
        """The relations that a feature's row constraint makes active, if it has one."""
        entry = self.pool.entries[id]
        path, kind, of = entry.feature.path, entry.feature.aggregate, entry.feature.of
        if entry.size >= self.max_predicates:
            return
        if not path:
            if isinstance(of, Field) and of.via and self.space.leads_on(of.via):
                yield (), of.via
            return
        if entry.test:
            test = entry.test
            path = path if kind == "count" else narrowed(path, test)
        elif kind in ("min", "max") and isinstance(of, Field) and (choice := scorer.best([id])):
            [predicate] = self.pool.predicates([choice])
            path = narrowed(path, test := Test(of, predicate.op, predicate.value))
        else:
            return
        yield path, test.field.via
        # So does every relation on the way, with the rows that lead to such a row.
        while len(path) > 1:
            path = narrowed(path[:-1], Has(path[-1]))
            yield path, ()

    def _branch(self, id: int) -> Path:
        """The hop by which a feature's path leaves the target."""
        return tuple(replace(hop, where=()) for hop in self.pool.entries[id].feature.path[:1])

    def _mask(self, features: list[int]) -> Mask:
        mask = np.zeros(len(self.pool.entries), bool)
        mask[features] = True
        return mask
