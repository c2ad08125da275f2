"""The views, functions and tables of a model or a pattern set.

Only those that carry our mark are ever replaced or dropped.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import NamedTuple

from crossmine.database.compose import Sql, commas, literal, name, sql, statement
from crossmine.database.session import Session
from crossmine.errors import CrossMineError

MARK = "CrossMine: "  # The start of their comments, which a dump and restore keeps.
VIEWS = ("scores", "reasons", "explanations", "drift")
TABLES = ("stored", "history")
FUNCTIONS = ("lateral", "grouped", "indexed", "labels")  # Of a version.
PATTERN_VIEWS = ("patterns", "matches")


class Place(NamedTuple):
    schema: str
    name: str

    @property
    def sql(self) -> Sql:
        return name(self.schema, self.name)

    def __str__(self) -> str:
        return f"{self.schema}.{self.name}"


class Names:
    def __init__(self, registry_schema: str, model: str) -> None:
        self.prefix, self.model = registry_schema, model

    def stable(self, purpose: str) -> Place:
        """One of VIEWS, TABLES or PATTERN_VIEWS."""
        return Place(f"{self.prefix}_{purpose}", self.model)

    def rules(self, version: int, rule: int | None = None) -> Place:
        """A version's view of all its rules, or of one."""
        return Place(
            f"{self.prefix}_rules", f"{self.model}_v{version}" + (f"_rule_{rule}" if rule else "")
        )

    def part(self, version: int, part: str) -> Place:
        """One of a version's FUNCTIONS, or its view "live" over them."""
        return Place(f"{self.prefix}_rules", f"{self.model}_v{version}_{part}")

    def version_of(self, place: Place) -> int | None:
        parts = "|".join((r"rule_\d+", "live", *FUNCTIONS))
        match = re.fullmatch(rf"{re.escape(self.model)}_v(\d+)(_({parts}))?", place.name)
        return int(match[1]) if match and place.schema == f"{self.prefix}_rules" else None


class Objects(Names):
    """What exists under a model's names, as read at construction."""

    def __init__(
        self, session: Session, model: str, purposes: tuple[str, ...] = (*VIEWS, *TABLES)
    ) -> None:
        super().__init__(session.schema, model)
        self.session = session
        stable = [self.stable(purpose) for purpose in purposes]
        schemas = own_schemas(self.prefix)[1:]
        self.ours: dict[Place, int] = {}
        self.others: set[Place] = set()
        for schema, relation, oid, comment in session.rows(
            statement("registry.objects"), schemas, model
        ):
            place = Place(schema, relation)
            if not (comment or "").startswith(MARK):
                self.others.add(place)
            elif place in stable or self.version_of(place):
                self.ours[place] = oid

    def claim(self, places: Iterable[Place]) -> None:
        """Refuse names that others have taken, and make the schemas that are missing."""
        places = list(places)
        if taken := self.others.intersection(places):
            raise CrossMineError(
                f"{min(taken)} exists, and is not CrossMine's: its comment does not start with"
                f" {MARK!r}. Rename it, or give the task another name."
            )
        # IF NOT EXISTS would need the right to create schemas even where they exist.
        missing = sql(
            "SELECT s FROM unnest($1::text[]) s WHERE s NOT IN (SELECT nspname FROM pg_namespace)"
        )
        schemas = sorted({place.schema for place in places})
        if self.session.rows(missing, schemas):
            self.session.run(sql("SELECT pg_advisory_xact_lock(hashtext($1))"), self.prefix)
            for (schema,) in self.session.rows(missing, schemas):
                self.session.run(sql("CREATE SCHEMA {}", name(schema)))

    def dependents(self, places: Iterable[Place]) -> list[str]:
        oids = [self.ours[place] for place in places]
        return [text for (text,) in self.session.rows(statement("registry.dependents"), oids)]

    def drop(self, places: Iterable[Place]) -> None:
        places = list(places)
        tables = [place for place in places if place in map(self.stable, TABLES)]
        functions = [p for p in places if self.version_of(p) and p.name.endswith(FUNCTIONS)]
        views = [place for place in places if place not in tables + functions]
        kinds = {sql("VIEW"): views, sql("FUNCTION"): functions, sql("TABLE"): tables}
        for kind, group in kinds.items():
            if group:
                self.session.run(sql("DROP {} {}", kind, commas(place.sql for place in group)))


def own_schemas(registry: str) -> list[str]:
    return [
        registry,
        *(f"{registry}_{purpose}" for purpose in (*VIEWS, *TABLES, *PATTERN_VIEWS, "rules")),
    ]


def marked(kind: Sql, place: Place, comment: str) -> Sql:
    return sql("COMMENT ON {} {} IS {}", kind, place.sql, literal(MARK + comment))
