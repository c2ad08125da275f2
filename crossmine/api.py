"""What the commands do, as functions. `db` is a connection string or a SQLAlchemy engine."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from crossmine import training
from crossmine.database.session import Database, Session
from crossmine.errors import InputError
from crossmine.rules.version import Version
from crossmine.serving.registry import Listing, Registry
from crossmine.task import ModelKind, Task

if TYPE_CHECKING:
    from crossmine.evaluation import Evaluation
    from crossmine.loaders.load import Loaded

__all__ = ["Task", "Version", "evaluate", "init", "load", "models", "show", "train"]

TaskSource = Task | str | Path


def load(
    kind: str,
    path: str | Path,
    db: Database = None,
    *,
    schema: str | None = None,
    replace: bool = False,
    encoding: str = "utf-8",
    decimal: str | None = None,
    date_format: str | None = None,
    text: Sequence[str] = (),
) -> Loaded:
    """Load a folder or zip into a schema. `kind` is "pkdd99", "mutagenesis" or "csv"."""
    from crossmine.loaders import load as loader
    from crossmine.loaders.files import Options

    options = Options(encoding, decimal, date_format, tuple(text))
    with Session(db) as session:
        return loader.load(session, kind, Path(path), schema, replace, options)


def init(table: str, label: str, db: Database = None, *, as_of: str | bool | None = None) -> str:
    """The text of a task file for a table, with comments on all that was found."""
    from crossmine.drafting.draft import draft

    with Session(db) as session:
        return draft(session, table, label, as_of)


def train(task: TaskSource, db: Database = None, *, publish: bool = True) -> Version:
    """Learn a new version of a model, store it, and serve it unless `publish` is false."""
    task = Task.read(task)
    with Session(db) as session:
        return training.train(session, task, publish)


def evaluate(
    task: TaskSource, db: Database = None, *, models: Sequence[ModelKind] = ()
) -> Evaluation:
    """Held-out figures for the task's model, or for `models` side by side. Stores nothing."""
    from crossmine import evaluation

    task = Task.read(task)
    if any((kind == "regression") != (task.model == "regression") for kind in models):
        raise InputError(
            "A regression cannot be set beside a classifier. Change `model` in the task."
        )
    with Session(db) as session:
        return evaluation.evaluate(session, task, models or [task.model])


def show(name: str, db: Database = None, *, version: int | None = None) -> Version:
    """A stored version: by default the one being served."""
    with Session(db) as session:
        return Registry(session).version(name, version)


def models(db: Database = None) -> list[Listing]:
    with Session(db) as session:
        return Registry(session).models()
