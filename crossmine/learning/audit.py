"""Checks on what the learner sees: how much each cut hides, and whether the label shows through."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from crossmine.errors import InputError
from crossmine.learning.gain import Objective
from crossmine.learning.grower import Grower
from crossmine.learning.guide import Guide
from crossmine.learning.space import Space
from crossmine.learning.targets import Targets
from crossmine.rules.english import English
from crossmine.rules.predicates import Feature, Lookups, Path
from crossmine.rules.subjects import spelled
from crossmine.rules.version import Cut
from crossmine.schema.graph import Graph, Link, Table
from crossmine.schema.times import toml
from crossmine.task import Knowledge

NEARLY_ALL = 0.98
PROBED_TARGETS, ENOUGH_ROWS, MOST_ROWS = 50, 100, 20_000
DECISIVE = (
    0.05  # A predicate with fewer mistakes than this, for each target of a class, is suspect.
)


def cuts(space: Space, reached: list[str]) -> list[Cut]:
    """How each table is cut. Refuses a guessed time column that hides nearly everything."""
    graph = space.graph
    if not graph.as_of:
        return []
    counts = dict.fromkeys(reached, (0, 0))
    for path, via, link in _arrivals(space):
        table = graph.tables[link.table]
        cut = table.clock or any(not parent.undoes(link) for parent in table.parents)
        # The nearest way speaks for the table, unless it sees nothing.
        if cut and not counts[link.table][1]:
            counts[link.table] = max(
                counts[link.table], _count(space, path, via, link), key=lambda c: c[::-1]
            )
    found = [
        Cut(
            name,
            _how(graph.tables[name]),
            graph.tables[name].dated,
            1 - seen / rows if rows else None,
        )
        for name, (rows, seen) in counts.items()
    ]
    _refuse_guesses(graph, found)
    return found


def leaks(space: Space, targets: Targets) -> list[str]:
    """Predicates that all but decide a class by themselves."""
    english, found = English(space.graph), []
    if not targets.classes:
        return [
            f'"{english.feature(feature)}" all but equals the label, scale apart'
            for feature in _copies(space, targets)
        ]
    labels = [1] if len(targets.classes) == 2 else np.argsort(targets.counts)[::-1][:5].tolist()
    for label in labels:
        members = targets.labels == label
        if (rarer := min(members.sum(), (~members).sum())) < 5:
            continue
        objective = Objective("foil", members.astype(np.uint8), (~members).astype(np.uint8))
        unguided = Guide(space.graph, space.pool, Knowledge())
        best = next(Grower(space, unguided, max_predicates=1, max_active=0).steps(objective), None)
        if best and (wrong := int((best.holds != members).sum())) <= DECISIVE * rarer:
            [predicate] = space.pool.predicates([best])
            words, read = english.predicate(predicate), spelled(space.graph, [predicate.feature])
            found.append(
                f'"{words}" picks out class {targets.classes[label]!r} with {wrong} mistakes in'
                f" {len(targets):,} targets. It reads {', '.join(read)}"
            )
    return found


def _copies(space: Space, targets: Targets) -> Iterator[Feature]:
    """A value of the target that a regression's label follows almost exactly."""
    own = [id for id in space.base if not space.pool.entries[id].feature.path]
    everyone = np.ones(len(targets), bool)
    if len(targets) >= 20 and (
        best := space.pool.best_line(own, targets.numbers - targets.numbers.mean(), everyone)
    ):
        feature, numbers = best
        if (
            not np.isnan(numbers).any()
            and np.corrcoef(numbers, targets.numbers)[0, 1] ** 2 > 1 - DECISIVE**2
        ):
            yield space.pool.entries[feature].feature


def _arrivals(space: Space) -> Iterator[tuple[Path, Lookups, Link]]:
    """Each way in which IDs first arrive at a table: from a relation, by lookups and a link."""
    yield from (((), via[:-1], via[-1]) for via in space.reach.lookups(()) if via)
    for *before, last in (*space.paths, *space.empty_paths):
        yield tuple(before), last.via, last.link
    for path in space.paths:
        yield from ((path, via[:-1], via[-1]) for via in space.reach.lookups(path) if via)


def _count(space: Space, path: Path, via: Lookups, link: Link) -> tuple[int, int]:
    """The rows that some targets are joined to, and how many of those they may see."""
    total, seen = space.propagator.probe(path, via, link, PROBED_TARGETS, MOST_ROWS)
    if total < ENOUGH_ROWS and not seen:  # Too few to say that all are hidden.
        return space.propagator.probe(path, via, link, space.size, MOST_ROWS)
    return total, seen


def _how(table: Table) -> str:
    parents = " or ".join(dict.fromkeys(link.table for link in table.parents))
    if table.until:
        return f"valid from {table.clock} until {table.until}"
    if table.clock:
        return f"by {table.clock}{' (inferred)' * table.inferred}"
    if table.follows_parent:
        return f"with its {parents}"
    return f"undated; hidden with its {parents}" if parents else "undated"


def _refuse_guesses(graph: Graph, found: list[Cut]) -> None:
    lines = [
        f"    {toml(cut.table)} = false  # or {toml(str(table.clock))}, which hides"
        f" {cut.hidden:.0%}"
        for cut in found
        if (table := graph.tables[cut.table]).inferred and (cut.hidden or 0) >= NEARLY_ALL
    ]
    if lines:
        raise InputError(
            "In these tables the only time column hides nearly every row, so it may say when a row"
            " was last changed, not when it became known. Under [times], mark the table timeless,"
            " or confirm the column:\n    [times]\n" + "\n".join(lines)
        )
