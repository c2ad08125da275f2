"""Propagation, gain and the views, against plain Python, on seeded random databases."""

import os
from random import Random

import numpy as np
import pytest
import random_schema
from oracle import Oracle, foil_gain

from crossmine.learning.candidates import Choice
from crossmine.learning.gain import PRICE, Objective, Scorer
from crossmine.learning.grower import Grower
from crossmine.learning.guide import Guide
from crossmine.rules.cluster import Cluster
from crossmine.rules.english import English
from crossmine.rules.model import Model, Rule
from crossmine.serving.rule_view import RuleView
from crossmine.task import Knowledge

SEEDS = range(int(os.environ.get("CROSSMINE_TEST_SEEDS", 12)))


def objective(targets, random):
    covered = np.array([random.random() < 0.8 for _ in targets.labels])
    sides = (covered & (targets.labels == 1), covered & (targets.labels != 1))
    return Objective("foil", *(side.astype(np.uint8) for side in sides))


def candidates(pool):
    """Every candidate in the pool, as (choice, complexity)."""
    query = "SELECT feature, op::text, cut, complexity, varbit_send(ids) FROM crossmine_candidate ORDER BY 1, 2, 3"
    return [
        (Choice(feature, op, cut, False, 0, pool.layout.unpack(ids)), complexity)
        for feature, op, cut, complexity, ids in sorted(pool.ask(range(len(pool.entries)), query))
    ]


def score(holds, goal, complexity):
    totals = (int(goal.positive.sum()), int(goal.negative.sum()))
    gains = (
        foil_gain(int(goal.positive[h].sum()), int(goal.negative[h].sum()), *totals)
        for h in (holds, ~holds)
    )
    return max(gains) * (1 - 0.02 * complexity) - PRICE * goal.min_gain * complexity


class Always:
    """Forces one of the view's two shapes."""

    def __init__(self, lateral):
        self.serve, self.cluster = lambda features: lateral, Cluster(None, {})


@pytest.mark.parametrize("seed", SEEDS)
def test_candidates_and_both_view_shapes_mean_what_physical_joins_do(db, seed):
    random = Random(seed)
    settings = random_schema.create(db, seed)
    with db.workspace(**settings, learning={"max_fan_out": random.choice([4, 50])}) as (
        workspace,
        keys,
    ):
        space, graph = workspace.space, workspace.space.graph
        grower = Grower(
            space, Guide(graph, space.pool, Knowledge()), max_predicates=4, max_active=12
        )
        for _ in range(3):
            grower.explore(objective(workspace.targets, random))
        pooled = [choice for choice, _ in candidates(space.pool)]
        choices = random.sample(pooled, min(120, len(pooled)))
        for choice in choices[::3]:
            choice.negated, choice.holds = True, ~choice.holds
        predicates = space.pool.predicates(choices)
    oracle = Oracle(db, graph)
    for choice, predicate in zip(choices, predicates, strict=True):
        assert English(graph).predicate(predicate)
        assert choice.holds.tolist() == [oracle.holds(predicate, key) for key in keys], predicate

    model = Model("rules", graph, (), (), tuple(Rule((p,), None, 0, 0) for p in predicates))
    expected = {key: tuple(oracle.holds(p, key) for p in predicates) for key in oracle.targets}
    for lateral, zone in ((True, "Asia/Kolkata"), (False, "America/Los_Angeles")):
        rows = db.rows(RuleView(model, Always(lateral)).query(), zone)
        assert len(rows) == len(expected)
        assert {row[: len(graph.key)]: row[len(graph.key) :] for row in rows} == expected


@pytest.mark.parametrize("seed", SEEDS[:6])
def test_sql_finds_the_gain_that_exhaustive_search_does(db, seed):
    with db.workspace(**random_schema.create(db, seed)) as (workspace, keys):
        pool, goal = workspace.space.pool, objective(workspace.targets, Random(seed))
        scorer, pooled = Scorer(pool, goal), candidates(pool)
        best = scorer.best(workspace.space.base)
        assert best.gain == pytest.approx(max(score(c.holds, goal, cost) for c, cost in pooled))

        oracle, costs = Oracle(db, workspace.space.graph), {c.feature: cost for c, cost in pooled}
        averages = [
            id for id in costs if pool.entries[id].feature.aggregate in ("max", "sum", "avg")
        ]
        covered = (goal.positive | goal.negative) > 0
        for id in averages[:15]:
            feature = pool.entries[id].feature
            values = np.array(
                [oracle.feature(feature, oracle.targets[k]) for k in keys], float
            ).round(5)
            cuts = np.unique(values[covered & ~np.isnan(values)])[1:]
            if len(cuts):
                exact = scorer.exact([id])
                assert exact.gain == pytest.approx(
                    max(score(values >= t, goal, costs[id]) for t in cuts)
                )
                assert exact.gain == pytest.approx(score(exact.holds, goal, costs[id]))


@pytest.mark.parametrize("seed", SEEDS[:8])
def test_published_scores_are_those_of_the_rules(db, seed):
    settings = random_schema.create(db, seed + 100)
    with db.workspace(**settings) as (workspace, keys):  # Give the label something to follow.
        graph, pooled = (
            workspace.space.graph,
            [choice for choice, _ in candidates(workspace.space.pool)],
        )
    planted = max(Random(seed).sample(pooled, 20), key=lambda c: c.holds.std()).holds
    key, label = (
        ", ".join(map(random_schema.quoted, graph.key)),
        random_schema.quoted(settings["label"]),
    )
    chosen = ", ".join(
        f"({', '.join(map(repr, k))})" for k, holds in zip(keys, planted, strict=True) if holds
    )
    db.run(f"UPDATE {settings['table']} SET {label} = 'NULL' WHERE ({key}) IN ({chosen})")
    version = db.train(**settings, model="scorecard", learning={"max_rules": 8})
    assert version.model.rules
    model, oracle = version.model, Oracle(db, version.model.graph)
    rows = db.rows(f"SELECT {key}, probabilities, rules FROM {version.view}")
    assert len(rows) == len(oracle.targets)
    for *key, probabilities, rules in rows:
        holding = [
            n
            for n, r in enumerate(model.rules, 1)
            if all(oracle.holds(p, tuple(key)) for p in r.predicates)
        ]
        points = dict(zip(model.classes, model.base, strict=True))
        for rule in (model.rules[n - 1] for n in holding):
            points[rule.label] += rule.points
        total = sum(map(np.exp, points.values()))
        assert rules == holding
        assert probabilities == pytest.approx({c: np.exp(p) / total for c, p in points.items()})


def test_the_four_loans_of_the_crossmine_talk(db):
    db.run("""
        CREATE TABLE account (id int PRIMARY KEY, frequency text, opened date);
        CREATE TABLE loan (id int PRIMARY KEY, account_id int REFERENCES account, label text);
        INSERT INTO account VALUES (124, 'monthly', '1993-02-27'), (108, 'weekly', '1997-09-23'),
                                   (45, 'monthly', '1996-12-09'), (67, 'weekly', '1997-01-01');
        INSERT INTO loan VALUES (1, 124, 'yes'), (2, 124, 'yes'), (3, 108, 'no'), (4, 45, 'no');
    """)
    with db.workspace(table="loan", as_of=False) as (workspace, _):
        pool, yes = workspace.space.pool, workspace.targets.labels == 1
        choices = [choice for choice, _ in candidates(pool)]
        said = map(English(workspace.space.graph).predicate, pool.predicates(choices))
        found = dict(zip(said, choices, strict=True))
        monthly = found["account's frequency is 'monthly'"]
        [later] = [c for text, c in found.items() if "opened is at least 1994" in text]
        assert ((monthly.holds & yes).sum(), (monthly.holds & ~yes).sum()) == (2, 1)
        assert ((~later.holds & yes).sum(), (~later.holds & ~yes).sum()) == (2, 0)
        best = Scorer(pool, Objective("foil", yes.astype(np.uint8), (~yes).astype(np.uint8))).best(
            workspace.space.base
        )
        assert best.holds.tolist() == yes.tolist()
        assert best.gain == pytest.approx(2, abs=0.01)
