"""One HTML file about a version. It has no scripts, and loads nothing."""

from __future__ import annotations

from datetime import UTC, datetime

import jinja2
from msgspec.structs import replace

from crossmine.commands import evaluation
from crossmine.database.compose import Sql
from crossmine.errors import CrossMineError
from crossmine.reporting import charts, console, join_graph
from crossmine.reporting.importance import importance
from crossmine.rules.english import English
from crossmine.rules.rule import Rule
from crossmine.rules.version import Version
from crossmine.scoring.indexes import Indexes
from crossmine.scoring.rule_view import RuleView
from crossmine.serving import drift
from crossmine.serving.bind import bind
from crossmine.serving.registry import Registry


def write(registry: Registry, version: Version) -> str:
    session, task, model = registry.session, version.task, version.model
    indexes, english = Indexes(model.graph, bind(session, version)), English(model.graph)
    try:
        held_out, unevaluated = evaluation.evaluate(session, task, [task.model], version), ""
    except CrossMineError as error:  # As on a standby. The rest is still worth having.
        held_out, unevaluated = None, str(error)
    drifted = drift.read(registry, task.name) if version.view else None

    def query(rule: Rule) -> Sql:
        return RuleView(replace(model, rules=(rule,)), indexes).query()

    rules = [
        row
        | {
            "conditions": [condition.text for condition in english.conditions(rule)],
            "sql": query(rule),
            "outcome": console.outcome(model, rule),
        }
        for row, rule in zip(version.rules(), model.rules, strict=True)
    ]
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("crossmine.reporting", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    environment.filters["percent"] = lambda share: "" if share is None else f"{share:.1%}"
    with charts.style():
        curves = held_out.models[task.model].curves if held_out else {}
        return environment.get_template("report.html").render(
            version=version,
            task=task,
            model=model,
            rules=rules,
            words=console,
            now=datetime.now(UTC),
            held_out=held_out,
            unevaluated=unevaluated,
            curves=[charts.curve(kind, points) for kind, points in curves.items()],
            graph=join_graph.draw(version),
            importance=[charts.bars(shares) for shares in importance(model) if shares],
            drift=drifted,
            drift_chart=drifted and charts.drift(drifted),
            versions=session.rows(registry.statement("history"), task.name),
        )
