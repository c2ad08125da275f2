"""Before a model is stored, its views must give the scores that the learner gave."""

from __future__ import annotations

import numpy as np

from crossmine.database.compose import sql
from crossmine.errors import CrossMineError, InputError
from crossmine.learning.fit import Fit
from crossmine.learning.space import Space
from crossmine.rules.model import Model
from crossmine.serving.indexes import Indexes
from crossmine.serving.trial import Trial

MOST_TARGETS, FEWEST_TARGETS, MOST_ROWS = 1_000, 100, 20_000
# Between them they are on another day than any zone at some hour, and both change their clocks.
FAR_ZONES = ("Pacific/Chatham", "America/Adak")


def check(space: Space, model: Model, indexes: Indexes, fit: Fit) -> int:
    """Compare on as many sampled targets as is quick. Returns their number."""
    session, graph = space.session, model.graph
    rows = sum(map(space.propagator.rows, space.paths))
    count = min(space.size, MOST_TARGETS, max(FEWEST_TARGETS, space.size * MOST_ROWS // (rows + 1)))

    trial = Trial(
        session, model, indexes, sql("(SELECT * FROM crossmine_target WHERE id < {})", count)
    )
    if wrong := _disagreements(trial, model, fit, count):
        raise CrossMineError(
            f"The scoring view disagrees with the learner on {wrong} of {count} targets, so nothing"
            " was stored. Check that the task's SQL and the views that it reads give the same"
            " result each time: they must not call random() or clock_timestamp()."
        )
    for zone in FAR_ZONES if _may_depend_on_zone(model, indexes) else ():
        session.configure(TimeZone=zone)
        if _disagreements(trial, model, fit, count):
            raise InputError(
                "The scores would depend on the reader's time zone, because the task's SQL or a"
                " source view turns a timestamptz into a date, or back. Name the zone there:"
                " (created_at AT TIME ZONE 'UTC')::date."
            )
    session.configure(TimeZone=graph.time_zone)
    return count


def _may_depend_on_zone(model: Model, indexes: Indexes) -> bool:
    """Our own SQL never does, but the user's can."""
    graph = model.graph
    return any(
        graph.tables[table].columns[column].expression
        or graph.tables[table].filter
        or indexes.entries[table].kind == "v"
        for table, column in model.columns()
    )


def _disagreements(trial: Trial, model: Model, fit: Fit, count: int) -> int:
    columns = sql("sample.id, s.{}, s.rules", sql("probability" if model.classes else "prediction"))
    seen = {id: (score, rules) for id, score, rules in trial.rows(columns)}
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
