"""The statements that make a version's views and functions, in order."""

from __future__ import annotations

from dataclasses import dataclass

from crossmine.database.compose import Sql, commas, join, name, sql
from crossmine.database.session import Session
from crossmine.rules.english import English
from crossmine.rules.version import Version
from crossmine.scoring import score_view
from crossmine.scoring.indexes import Indexes
from crossmine.scoring.rule_view import RuleView
from crossmine.serving import drift, lasting
from crossmine.serving.lasting import Function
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


Statements = list[Function | View]


def everything(session: Session, version: Version, names: Names, indexes: Indexes) -> Statements:
    """The stable views come last, so that their locks are held for the shortest time."""
    model, number, rules = version.model, version.version, names.rules(version.version).sql
    made: Statements = [*rule_views(version, names, indexes)]
    if lasting.can_last(version, indexes):
        functions, query = lasting.rules(session, version, names, indexes)
        live = View(
            names.part(number, "live"), query, "the rules, in whatever tables have the names"
        )
        made += [*functions, live]
        rules = evidence = live.place.sql
    else:
        evidence = sql("({})", RuleView(model, indexes).query(with_values=True))
    return [
        *made,
        View(
            names.stable("scores"),
            score_view.scores(model, rules, number),
            "a live score for each target",
        ),
        View(
            names.stable("reasons"),
            score_view.reasons(model, rules, number),
            "each rule that holds for each target",
        ),
        View(
            names.stable("explanations"),
            score_view.explanations(model, evidence, number),
            "each condition of each rule that holds for each target, with its value",
            as_reader=True,  # Whatever the task says: it shows the sources' own values.
        ),
        *drift_view(session, version, names, indexes, version.history.present),
    ]


def rule_views(version: Version, names: Names, indexes: Indexes) -> list[View]:
    """Plain views that an analyst can read: one of all the rules, and then one of each."""
    model, number, rules = version.model, version.version, names.rules(version.version)
    english, as_reader = English(model.graph), version.task.serving.rights != "owner"
    every = f"which rules of {names.model}, version {number}, hold for each target"
    each = (
        View(
            names.rules(number, place),
            score_view.covered(model, rules.sql, place),
            english.rule(rule),
        )
        for place, rule in enumerate(model.rules, 1)
    )
    return [View(rules, RuleView(model, indexes).query(), every, as_reader), *each]


def drift_view(
    session: Session, version: Version, names: Names, indexes: Indexes, present: float | None
) -> Statements:
    labels, made = drift.labels(version, present), Statements()
    if lasting.can_last(version, indexes):
        place = names.part(version.version, "labels")
        function, labels = lasting.wrapped(session, place, labels, "each target's settled label")
        made.append(function)
    query = drift.query(version, names, labels)
    as_reader = version.task.serving.rights != "owner"
    comment = "the rules and scores, at training and now"
    return [*made, View(names.stable("drift"), query, comment, as_reader)]


def text(statements: Statements) -> Sql:
    """For use in a transaction. PostgreSQL itself wrote the functions' bodies."""
    unchecked = sql("SET LOCAL check_function_bodies = off;")
    return join("\n\n", [unchecked, *(each.statements for each in statements)])


def views(statements: Statements) -> list[Place]:
    return [each.place for each in statements if isinstance(each, View)]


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
