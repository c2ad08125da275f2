"""The statements that make a version's views, in order."""

from __future__ import annotations

from dataclasses import dataclass

from crossmine.database.compose import Sql, commas, join, name, sql
from crossmine.rules.english import English
from crossmine.rules.version import Version
from crossmine.scoring import score_view
from crossmine.scoring.indexes import Indexes
from crossmine.scoring.rule_view import RuleView
from crossmine.serving import drift
from crossmine.serving.objects import Names, Place, marked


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


def views(version: Version, names: Names, indexes: Indexes) -> list[View]:
    """The stable views come last, so that their locks are held for the shortest time."""
    model, number, rules = version.model, version.version, names.rules(version.version)
    english, as_reader = English(model.graph), version.task.serving.rights != "owner"
    every = f"which rules of {names.model}, version {number}, hold for each target"
    return [
        View(rules, RuleView(model, indexes).query(), every, as_reader),
        *(
            View(
                names.rules(number, place),
                score_view.covered(model, rules.sql, place),
                english.rule(rule),
            )
            for place, rule in enumerate(model.rules, 1)
        ),
        View(
            names.stable("scores"),
            score_view.scores(model, rules.sql, number),
            "a live score for each target",
        ),
        View(
            names.stable("reasons"),
            score_view.reasons(model, rules.sql, number),
            "each rule that holds for each target",
        ),
        View(
            names.stable("explanations"),
            score_view.explanations(model, RuleView(model, indexes).evidence(), number),
            "each condition of each rule that holds for each target, with its value",
            as_reader=True,  # Whatever the task says: it shows the sources' own values.
        ),
        drift_view(version, names, version.history.present),
    ]


def drift_view(version: Version, names: Names, present: float | None) -> View:
    query, as_reader = drift.query(version, names, present), version.task.serving.rights != "owner"
    return View(
        names.stable("drift"), query, "the rules and scores, at training and now", as_reader
    )


def grants(places: list[Place], roles: list[str]) -> Sql:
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
