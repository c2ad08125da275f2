"""The search space: the relations in reach of the target, and more as rules make them active."""

from __future__ import annotations

from functools import cache
from itertools import product

from crossmine.database.lanes import Lanes
from crossmine.errors import InputError
from crossmine.learning.candidates import Pool
from crossmine.learning.fan_out import FanOut
from crossmine.learning.features import Planner
from crossmine.learning.profile import FEW_VALUES, UNIQUE, of_texts
from crossmine.learning.propagation import MAX_ROWS, Propagator, Relation, TooManyRows
from crossmine.learning.reach import Reach
from crossmine.learning.targets import Targets
from crossmine.rules.predicates import Field, Hop, Lookups, Path, is_owned, reaches
from crossmine.schema.graph import Meaning
from crossmine.schema.sources import Sources
from crossmine.task import Learning

MAX_NEIGHBOURS = 300  # Paths of one hop from the target.
MAX_REPEATS = 20  # Of those, through a parent to a table that is in reach already.
MAX_AHEAD = 30  # Paths of two.
MAX_ONWARD = 8  # Paths out of another active relation.
SHARED_NAME = 4  # Rows of the nearer table, for each of the named one.
FEWEST_TARGETS = 500  # A sample is not shrunk below this to make a path fit.


class Space:
    """Built once, without a look at any label, and shared by all rules, classes and folds."""

    def __init__(self, lanes: Lanes, sources: Sources, targets: Targets, settings: Learning):
        self.session, self.graph, self.size = lanes.session, sources.graph, len(targets)
        self.reach = Reach(self.graph, settings.look_ahead)
        self.propagator = Propagator(lanes, sources, self.size)
        self.fan_out = FanOut(self.propagator, settings.max_fan_out, targets.rate)
        self.skipped_paths = self.fan_out.skipped
        self.skipped_columns: dict[str, str] = {}
        self.paths: list[Path] = []  # Those in reach of the target.
        self.empty_paths: list[Path] = []  # Those too, but with no visible rows.
        self._texts = cache(lambda table: of_texts(self.session, self.graph.tables[table]))
        self._features: dict[Relation, list[int]] = {}

        self._own = self.reach.fields((), self.reach.lookups(()))
        root = self.propagator.relations((), self._own)[0]
        if root.rows != self.size:
            raise InputError(
                f"The key of {sources.target.qualified} does not tell its rows apart. Look for"
                " repeated keys in the tables that inherit from it, or name another under [keys]."
            )
        quantities = {column: root.profiles[Field(column)] for column in self.propagator.carried}
        self.planner = Planner(self.graph, settings.aggregates, quantities)
        self.pool = Pool(lanes, self.size, self.propagator.carried)
        self._describe((), self._own, size=1, active=False)
        self._explore()
        self.pool.cut()
        self.base = range(len(self.pool.entries))

    def activate(self, path: Path, anchor: Lookups, size: int) -> list[Relation]:
        """An active relation and its neighbours.

        They speak of the rows that passed the path's tests, so each of their features implies the
        constraint that made the relation active, and its gain is that of a continuation.
        """
        fields = self.reach.fields(path, self.reach.lookups(path, anchor, active=True))
        hops = [hop for hop in self.reach.hops(path, anchor) if not self._turns_back(path, hop)]
        if not path:
            fields = [field for field in fields if field not in self._own]
        found = self._describe(path, fields, size, active=True) if fields or path else []
        for hop in hops[:MAX_ONWARD]:
            if onward := self._admit(path, hop):
                found += self._describe(onward, self._fields(onward), size, active=True)
        return found

    def features(self, relations: list[Relation]) -> list[int]:
        self.pool.cut()
        return [id for relation in relations for id in self._features[relation]]

    def leads_on(self, anchor: Lookups) -> bool:
        """Whether a constraint on one of the target's lookups would bring anything into reach."""
        further = self.reach.lookups((), anchor) != self.reach.lookups(())
        return further or bool(set(self.reach.hops((), anchor)) - set(self.reach.hops(())))

    def _turns_back(self, path: Path, hop: Hop) -> bool:
        """Whether a hop from an active relation leads to rows in reach already, or to targets."""
        if not path:
            return hop in self.reach.hops(())
        return bool(hop.via) and hop.link.table == self.graph.target

    def _explore(self) -> None:
        """The target's neighbours. Looking ahead, also tables that only lie behind them."""
        hops = list(self.reach.hops(()))
        near = [hop for hop in hops if len(hop.via) <= 1]
        seen = {hop.link.table for hop in near} | {
            reaches(self.graph.target, via) for via in self.reach.lookups(())
        }
        # A roundabout way to a table in reach is checked only so as to report its fan-out.
        far = [
            hop
            for hop in hops
            if hop not in near and self._admit((), hop) and hop.link.table not in seen
        ]
        # Ways through parents multiply with the foreign keys, so only some repeats are taken.
        first = {hop.link.table: hop for hop in reversed(near)}
        surplus = [hop for hop in near if hop.via and first[hop.link.table] != hop][MAX_REPEATS:]
        self.skipped_paths |= {(hop,): "its table is reached in many other ways" for hop in surplus}
        entered = self._enter([((), h) for h in near + far if h not in surplus], MAX_NEIGHBOURS)
        if self.reach.look_ahead:
            seen |= {hop.link.table for hop in far}
            shared = {hop.link.table for hop in near if hop.via}
            behind = [
                (path, hop)
                for path in entered
                for hop in self.reach.hops(path)
                if hop.link.table not in seen
                # What another target has is new, if this one's table is not reached by a parent.
                or (hop.link.source == self.graph.target and hop.link.table not in shared)
            ]
            self._enter(behind, MAX_AHEAD)

    def _enter(self, steps: list[tuple[Path, Hop]], most: int) -> list[Path]:
        for path, hop in steps[most:]:
            self.skipped_paths[(*path, hop)] = "too many paths are nearer"

        lanes, made = self.propagator.lanes, list[Relation]()

        def propagate(step: tuple[Path, Hop]) -> None:
            if path := self._admit(*step):
                made.extend(self._relations(path, self._fields(path), active=False))

        lanes.each(propagate, steps[:most])
        # One relation with most of the rows is worth making twice, for the lanes to share its work.
        half = sum(relation.rows for relation in made) / 2
        for relation, lane in product(made, range(len(lanes))):
            if relation.rows > half:
                relation.put_in(lanes, lane)
        entered = []
        for path in filter(None, (self._admit(path, hop) for path, hop in steps[:most])):
            if self._describe(path, self._fields(path), size=1, active=False):
                entered.append(path)
            elif path not in self.skipped_paths:
                self.empty_paths.append(path)
        self.paths += entered
        return entered

    def _admit(self, path: Path, hop: Hop) -> Path | None:
        admitted = None if path in self.skipped_paths else self.fan_out.admit(path, hop)
        return (*path, admitted) if admitted else None

    def _names(self, relation: Relation) -> set[Field]:
        """Looked-up columns that merely name a row, such as a customer's e-mail.

        Below the target they are kept: there they say which products or words a target has.
        """
        if relation.path and is_owned(relation.path):
            return set()
        return {
            field
            for field, seen in relation.profiles.items()
            if field.via
            and not seen.numeric
            and seen.distinct > FEW_VALUES
            and self._is_name(field)
        }

    def _is_name(self, field: Field) -> bool:
        """Not if the task speaks of it, or many nearer rows share it, as they do a country."""
        table, column = field.via[-1].table, str(field.column)
        own, nearer = self._texts(table)[column], self._texts(field.via[0].table).values()
        shared = any(profile.rows >= SHARED_NAME * own.rows for profile in nearer)
        known = self.graph.tables[table].columns[column].meaning != Meaning()
        return bool(own.skipped) and not (own.skipped == UNIQUE and (shared or known))

    def distant(self, reached: list[str]) -> list[str]:
        """The tables that only a rule's continuation can get to."""
        paths = [(), *self.paths, *self.empty_paths, *self.skipped_paths]
        near = {reaches(self.reach.table(p), via) for p in paths for via in self.reach.lookups(p)}
        return [table for table in reached if table not in near]

    def _fields(self, path: Path) -> list[Field]:
        return self.reach.fields(path, self.reach.lookups(path))

    def _relations(self, path: Path, fields: list[Field], active: bool) -> list[Relation]:
        if path in self.skipped_paths:
            return []
        try:
            return self.propagator.relations(path, fields)
        except TooManyRows:
            if not active and self.size > FEWEST_TARGETS:
                raise
            self.skipped_paths[path] = f"the sample reaches over {MAX_ROWS:,} rows"
            return []

    def _describe(self, path: Path, fields: list[Field], size: int, active: bool) -> list[Relation]:
        relations = [r for r in self._relations(path, fields, active) if r.rows]
        for relation in relations:
            if relation not in self._features:
                plan = self.planner.plan(relation, active, self._names(relation))
                self._features[relation] = self.pool.add(relation, plan, size)
                for field, reason in () if active else plan.skipped.items():
                    table = reaches(self.reach.table(path), field.via)
                    self.skipped_columns[f"{table}.{field.column}"] = reason
        return relations
