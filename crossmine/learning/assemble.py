"""Turns a fit into a model: plain data, with round thresholds and each rule's figures."""

from __future__ import annotations

import numpy as np

from crossmine.learning.fit import Fit
from crossmine.learning.grower import Grown
from crossmine.learning.targets import Targets
from crossmine.learning.workspace import Workspace
from crossmine.rules.model import Model, Rule, Term
from crossmine.task import Task


def assemble(workspace: Workspace, fit: Fit) -> Model:
    task, targets = workspace.task, workspace.targets
    choices = [choice for fitted in fit.rules for choice in fitted.rule.choices]
    predicates = iter(workspace.space.pool.predicates(choices))
    entries, rules = workspace.space.pool.entries, []
    for fitted in fit.rules:
        holds, line = fitted.rule.holds, fitted.line
        outcomes = targets.labels == fitted.label if targets.classes else targets.numbers
        term = (
            Term(entries[line.feature].feature, line.slope, line.centre, line.low, line.high)
            if line
            else None
        )
        rules.append(
            Rule(
                tuple(next(predicates) for _ in fitted.rule.choices),
                targets.classes[fitted.label] if targets.classes else None,
                coverage=float(np.average(holds, weights=targets.weights)),
                precision=float(np.average(outcomes[holds], weights=targets.weights[holds])),
                probabilities=fitted.probabilities,
                points=fitted.points,
                term=term,
                excluded=_excluded(fitted.rule, targets),
            )
        )
    graph = workspace.space.graph
    return Model(task.model, graph, targets.classes, fit.base, tuple(rules), costs(task, targets))


def _excluded(rule: Grown, targets: Targets) -> tuple[float, ...]:
    failures = sum(~choice.holds * 1 for choice in rule.choices)
    alone = (~choice.holds & (failures == 1) for choice in rule.choices)
    return tuple(float(np.average(rows, weights=targets.weights)) for rows in alone)


def costs(task: Task, targets: Targets) -> tuple[float, ...]:
    """The cost of missing each class. A threshold is the ratio of two such costs."""
    if task.threshold:
        return (task.threshold, 1 - task.threshold)
    return tuple(float(task.costs.get(c, 1)) for c in targets.classes) if task.costs else ()
