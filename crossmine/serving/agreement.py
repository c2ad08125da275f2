"""Before a model is stored, its views must give the scores that the learner gave."""

from __future__ import annotations

import numpy as np

from crossmine.database.compose import Sql, sql
from crossmine.errors import CrossMineError, InputError
from crossmine.learning.fit import Fit
from crossmine.learning.space import Space
from crossmine.learning.targets import sampled
from crossmine.rules.model import Model
from crossmine.rules.query import Row
from crossmine.serving import score_view
from crossmine.serving.indexes import Indexes
from crossmine.serving.rule_view import RuleView

MOST_TARGETS, FEWEST_TARGETS, MOST_ROWS = 1_000, 100, 20_000
# Between them they are on another day than any zone at some hour, and both change their clocks.
FAR_ZONES = ("Pacific/Chatham", "America/Adak")


def check(space: Space, model: Model, indexes: Indexes, fit: Fit) -> int:
    """Compare on as many sampled targets as is quick. Returns their number."""
    session, graph = space.session, model.graph
    rows = sum(map(space.propagator.rows, space.paths))
    count = min(space.size, MOST_TARGETS, max(FEWEST_TARGETS, space.size * MOST_ROWS // (rows + 1)))

    def only(target: Row) -> Sql:
        exists = "EXISTS (SELECT FROM crossmine_target sample WHERE sample.id < {} AND {})"
        return sql(exists, count, sampled(graph, target))

    rules = RuleView(model, indexes, only).query()
    scores = score_view.scores(model, sql("crossmine_holds"), version=0)
    session.run(sql("CREATE TEMP VIEW crossmine_holds AS {}", rules))
    session.run(sql("CREATE TEMP VIEW crossmine_scored AS {}", scores))
    if wrong := _disagreements(space, model, fit, count):
        raise CrossMineError(
            f"The scoring view disagrees with the learner on {wrong} of {count} targets, so nothing"
            " was stored. Check that the task's SQL and the views that it reads give the same"
            " result each time: they must not call random() or clock_timestamp()."
        )
    for zone in FAR_ZONES if _may_depend_on_zone(model, indexes) else ():
        session.configure(TimeZone=zone)
        if _disagreements(space, model, fit, count):
            raise InputError(
                "The scores would depend on the reader's time zone, because `as_of`, a filter or a"
                " source view turns a timestamptz into a date, or back. Name the zone there:"
                " (created_at AT TIME ZONE 'UTC')::date."
            )
    return count


def _may_depend_on_zone(model: Model, indexes: Indexes) -> bool:
    """Our own SQL never does, but the user's can."""
    graph = model.graph
    tables = {graph.target} | {link.table for f in model.features() for link in f.links()}
    computed = graph.as_of and graph.tables[graph.target].columns[graph.as_of].expression
    return bool(computed) or any(
        graph.tables[table].filter or indexes.entries[table].kind == "v" for table in tables
    )


def _disagreements(space: Space, model: Model, fit: Fit, count: int) -> int:
    same = sampled(model.graph, Row(model.graph.tables[model.graph.target], "s"))
    score = sql("s.probability" if model.classes else "s.prediction")
    query = (
        "SELECT sample.id, {}, s.rules FROM crossmine_scored s JOIN crossmine_target sample ON {}"
    )
    seen = {id: (value, rules) for id, value, rules in space.session.rows(sql(query, score, same))}
    expected = model.reported(fit.scores[:count])
    holds = np.array([fitted.rule.holds[:count] for fitted in fit.rules]).reshape(-1, count).T
    behind = 1 if model.kind == "rules" else len(fit.rules)
    tolerance = 1e-6 * max(1.0, float(np.abs(expected).max()))
    return sum(
        id not in seen
        or abs(seen[id][0] - expected[id]) > tolerance
        or seen[id][1] != (np.flatnonzero(holds[id])[:behind] + 1).tolist()
        for id in range(count)
    )
