"""The statements that make a version's views, in order."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from crossmine.database.compose import Sql, commas, join, name, sql
from crossmine.rules.english import English
from crossmine.rules.version import Version
from crossmine.serving import score_view
from crossmine.serving.indexes import Indexes
from crossmine.serving.objects import Names, Place, marked
from crossmine.serving.rule_view import RuleView


@dataclass
class View:
    place: Place
    query: Sql
    comment: str
    as_reader: bool = False  # Whether it reads tables with its reader's rights, not its owner's.

    @property
    def statements(self) -> Sql:
        rights = sql(" WITH (security_invoker)" if self.as_reader else "")
        create = sql("CREATE OR REPLACE VIEW {}{} AS\n{}", self.place.sql, rights, self.query)
        return sql("{};\n{};", create, marked(sql("VIEW"), self.place, self.comment))


def versioned_views(version: Version, names: Names, indexes: Indexes) -> Iterator[View]:
    """The view of all rules, which alone reads the source tables, and a view for each rule."""
    model, english, rules = (
        version.model,
        English(version.model.graph),
        names.rules(version.version),
    )
    comment = f"which rules of {names.model}, version {version.version}, hold for each target"
    yield View(
        rules, RuleView(model, indexes).query(), comment, version.task.serving.rights != "owner"
    )
    for number, rule in enumerate(model.rules, 1):
        query = score_view.covered(model, rules.sql, number)
        yield View(names.rules(version.version, number), query, english.rule(rule))


def stable_views(version: Version, names: Names) -> Iterator[View]:
    """The views that keep their names and columns from one version to the next."""
    parts = (version.model, names.rules(version.version).sql, version.version)
    yield View(names.stable("scores"), score_view.scores(*parts), "a live score for each target")
    yield View(
        names.stable("reasons"), score_view.reasons(*parts), "each rule that holds for each target"
    )


def grants(places: list[Place], roles: list[str]) -> Sql:
    if not roles:
        return sql("")
    readers, schemas = (
        commas(map(name, roles)),
        commas(map(name, sorted({p.schema for p in places}))),
    )
    return join(
        "\n",
        [
            sql("GRANT USAGE ON SCHEMA {} TO {};", schemas, readers),
            sql("GRANT SELECT ON {} TO {};", commas(place.sql for place in places), readers),
        ],
    )
