"""A model with the record of its training: what the registry stores, and what `train` returns."""

from __future__ import annotations

from datetime import datetime

from msgspec import Struct, field

from crossmine.rules.english import English
from crossmine.rules.model import Model
from crossmine.task import Task


class Cut(Struct, frozen=True):
    """How a table was cut at the targets' cut-offs."""

    table: str
    how: str
    dated: bool
    hidden: float | None  # The share of the rows joined to some of the targets; None if unmeasured.


class Counts(Struct, frozen=True):
    labelled: int
    sampled: int
    classes: dict[str, int]
    unsettled: int  # Left out because of the horizon.
    rows: dict[str, int]  # Reached from the sample, by path.
    checked: int  # Targets on which the view was compared with the learner.


class Notes(Struct, frozen=True):
    """What a user should know about a training run."""

    leaks: list[str] = field(default_factory=list)
    cuts: list[Cut] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)  # Tables, paths and columns, and why.
    indexes: list[str] = field(default_factory=list)


class History(Struct, frozen=True):
    """What retraining needs to know of a version. Keys and labels are kept as 64-bit hashes."""

    keys: bytes  # Of the rows that it was trained on.
    labels: bytes  # Of the same rows.
    rates: dict[str, float]  # At which each class was sampled. A regression has one, named "".
    fingerprint: str  # Of all the labelled rows that there were.
    scores: tuple[float, ...]  # The deciles of its scores on the training rows...
    shares: tuple[float, ...]  # ...and the share of them below, between and above those.
    debt: float = 0.0  # What it and its forerunners have lost in retraining, and not won back.


class Version(Struct, frozen=True):
    task: Task
    model: Model
    figures: dict[str, float]  # On the training rows. `evaluate` gives held-out figures.
    counts: Counts
    notes: Notes
    history: History
    trained_at: datetime
    version: int = 0  # The registry numbers it.
    view: str | None = None  # The scoring view's full name, while this version is served.

    def summary(self) -> dict[str, object]:
        """For people and scripts: the rules in words, without the bulky parts."""
        return {
            "name": self.task.name,
            "version": self.version,
            "view": self.view,
            "kind": self.model.kind,
            "trained_at": self.trained_at,
            "classes": self.model.classes,
            "base": self.model.base,
            "rules": self.rules(),
            "training_figures": self.figures,
            "counts": self.counts,
            "notes": self.notes,
        }

    def rules(self) -> list[dict[str, object]]:
        """The rows of the registry's table `rule`."""
        model, english = self.model, English(self.model.graph)
        return [
            {
                "rule": number,
                "class": rule.label,
                "description": english.rule(rule),
                "coverage": rule.coverage,
                "precision": rule.precision,
                "points": None if model.kind == "rules" else rule.points,
                "undated": model.undated(rule),
            }
            for number, rule in enumerate(model.rules, 1)
        ]
