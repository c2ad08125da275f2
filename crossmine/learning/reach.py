"""How far the search looks from an active relation. This reads the graph only, never the data."""

from __future__ import annotations

from collections.abc import Iterator

from crossmine.rules.predicates import Field, Hop, Lookups, Path, is_owned, reaches
from crossmine.schema.graph import TIMES, Graph, Link
from crossmine.schema.knowledge import FORBIDDEN
from crossmine.schema.sources import IGNORED

MAX_LOOKUPS = 40
MAX_SHARED_LOOKUPS = 5  # On a path through a parent. Such paths multiply with the foreign keys too.


class Reach:
    def __init__(self, graph: Graph, look_ahead: bool) -> None:
        self.graph, self.look_ahead = graph, look_ahead

    def table(self, path: Path) -> str:
        return path[-1].link.table if path else self.graph.target

    def lookups(self, path: Path, anchor: Lookups = (), active: bool = False) -> list[Lookups]:
        """The rows whose columns count as columns of the path's rows, nearest first.

        An active relation sees its neighbours; a constraint on the looked-up row `anchor` makes
        that row active too. Looking ahead goes on, which is what gets it across a link table.
        The target's lookups cost a row each, so they go furthest. A shared history is large, and
        its lookups would lead on to larger ones, so it has none.
        """
        if self.look_ahead:
            depth = 4 if not path else 0 if path[-1].within else 2
        else:
            depth = 1 if active or not path else 0
        found: dict[Lookups, int] = {anchor[:i]: depth for i in range(len(anchor) + 1)}
        queue, most = (
            list(found),
            MAX_LOOKUPS if is_owned(path) else MAX_SHARED_LOOKUPS + len(anchor),
        )
        for via in queue:
            for link in self._onward(path, via) if found[via] else ():
                if not link.many and (*via, link) not in found and len(found) <= most:
                    # Beyond the target's own lookups, only link tables are looked through.
                    passable = not path or self._is_link_table(link.table)
                    found[(*via, link)] = found[via] - 1 if passable else 0
                    queue.append((*via, link))
        return queue

    def hops(self, path: Path, anchor: Lookups = ()) -> Iterator[Hop]:
        """Neighbours with many rows: by a foreign key, or by two to the same primary key."""
        depth = 2 if self.look_ahead and not path else 1
        for via in self.lookups(path, anchor, active=True):
            shared = sum(via[: i + 1] == anchor[: i + 1] for i in range(len(via)))
            # A link table on the way is no step of its own.
            links = sum(self._is_link_table(k.table) for k in via[shared:-1]) * bool(path)
            if len(via) - shared - links <= depth:
                yield from (Hop(link, via) for link in self._onward(path, via) if link.many)

    def fields(self, path: Path, lookups: list[Lookups]) -> list[Field]:
        found = []
        for via in lookups:
            table = self.graph.tables[reaches(self.table(path), via)]
            if via and not via[-1].up:
                found.append(Field(None, via))
            for name, column in table.columns.items():
                if not path and not via:
                    usable = not column.skipped and name != self.graph.as_of
                elif name == table.clock:  # Only its past is seen, whatever reads its future.
                    usable = column.skipped not in (IGNORED, FORBIDDEN)
                else:
                    usable = not column.skipped
                ageless = column.type in TIMES and self.graph.cutoff_type not in (None, *TIMES)
                if usable and not ageless:
                    found.append(Field(name, via))
        return found

    def _is_link_table(self, table: str) -> bool:
        return all(c.skipped or c.kind == "time" for c in self.graph.tables[table].columns.values())

    def _onward(self, path: Path, via: Lookups) -> Iterator[Link]:
        """Links out of a row, other than lookups that would only lead back to where we were."""
        came_by = via[-1] if via else path[-1].link if path else None
        links = self.graph.links[reaches(self.table(path), via)]
        # Below the target, a table's one key to the target table is taken to name the same target.
        owned = path and is_owned(path)
        homeward = [link for link in links if link.up and link.table == self.graph.target]
        for link in links:
            back = (came_by and link.undoes(came_by)) or (
                owned and homeward == [link] and link.source != link.table
            )
            if link.many or not back:
                yield link
