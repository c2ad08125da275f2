"""Keeps joins from exploding, which takes many targets each reaching the same many rows."""

from __future__ import annotations

from msgspec.structs import replace

from crossmine.database.compose import commas, sql
from crossmine.learning import windows
from crossmine.learning.propagation import Propagator
from crossmine.rules.predicates import Hop, Lookups, Path, is_owned
from crossmine.rules.query import Query

SHARED = 10  # A row reached more often than this is shared.
HIDDEN_ALLOWANCE = 10
PROBED_TARGETS = 50


class FanOut:
    def __init__(self, propagator: Propagator, limit: float, sampling_rate: float) -> None:
        self.propagator, self.limit, self.rate = propagator, limit, sampling_rate
        self.lanes, self.graph = propagator.lanes, propagator.graph
        self.skipped: dict[Path, str] = {}
        self._admitted: dict[Path, Hop | None] = {}
        self._sharing: dict[tuple[Path, Lookups, tuple[str, ...]], float] = {}

    def admit(self, path: Path, hop: Hop) -> Hop | None:
        """The hop as it may be taken: whole, limited to recent rows, or not at all."""
        if (*path, hop) not in self._admitted:
            self._admitted[(*path, hop)] = self._admit(path, hop)
        return self._admitted[(*path, hop)]

    def _admit(self, path: Path, hop: Hop) -> Hop | None:
        if is_owned((*path, hop)) or (sharing := self._shared_by(path, hop)) <= SHARED:
            return hop
        # Each row that shares a parent is a sibling of the others, so no probe is needed.
        if path and hop.via and hop.link.undoes(hop.via[-1]) and sharing > 2 * self.limit:
            self.skipped[(*path, hop)] = (
                f"a fan-out of about {sharing:,.0f} shared rows for each row"
            )
            return None
        probed = min(PROBED_TARGETS, self.propagator.size)
        # The history of a parent that the target itself names is too valuable to skip.
        history = not path and len(hop.via) == 1 and self.graph.tables[hop.link.table].clock
        # Hidden rows cost time too, but count only in extremes: the future must not shape a model.
        most = int(HIDDEN_ALLOWANCE * self.limit * probed)
        cap = 4 * most if history else most + 1
        touched, seen = self.propagator.probe(path, hop.via, hop.link, probed, cap)
        if seen <= self.limit * probed and touched <= most:
            return hop
        allowed = max(self.limit / 2 * probed, seen * SHARED / sharing if touched < cap else 0)
        if history and seen and (recent := self._recent(hop, probed, allowed)):
            return recent
        each = f"{'over ' * (touched == cap)}{touched / probed:,.0f}"
        self.skipped[(*path, hop)] = f"a fan-out of {each} shared rows for each target"
        return None

    def _shared_by(self, path: Path, hop: Hop) -> float:
        """How often the average row of the hop would be reached, were all targets propagated."""
        key = (path, hop.via, hop.link.source_columns)
        if key not in self._sharing:
            scope, start, source = self.propagator.origin(path)
            query = Query(scope)
            columns = commas(map(query.lookup(start, hop.via).column, hop.link.source_columns))
            query.where.append(sql("num_nulls({}) = 0", columns))
            groups = sql(
                "SELECT count(*) AS n {} GROUP BY {}", query.clauses(lambda: source), columns
            )
            mean = sql("SELECT sum(n * n) / sum(n) FROM ({}) g", groups)
            seen = self.lanes.session.value(scope.placer.complete(mean))
            self._sharing[key] = 1 + (float(seen or 1) - 1) / self.rate
        return self._sharing[key]

    def _recent(self, hop: Hop, probed: int, allowed: float) -> Hop | None:
        """The longest window in which the hop stays within the limit, by bisection."""
        spans = windows.ladder(self.graph, hop.link.table)
        fits, low, high = None, 0, len(spans)
        while low < high:
            middle = (low + high) // 2
            bounded = replace(hop, within=spans[middle])
            if self._count(bounded, probed, int(allowed) + 1) <= allowed:
                fits, low = bounded, middle + 1
            else:
                high = middle
        return fits

    def _count(self, hop: Hop, targets: int, most: int) -> int:
        """The visible rows that the first few targets reach, counted up to `most`."""
        scope, start, source = self.propagator.origin((), targets)
        query = Query(scope)
        query.hop(start, hop)
        count = sql(
            "SELECT count(*) FROM (SELECT 1 {} LIMIT {}) r", query.clauses(lambda: source), most
        )
        return int(self.lanes.session.value(scope.placer.complete(count, most)))
