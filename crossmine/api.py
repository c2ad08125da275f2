"""What the commands do, as functions. `db` is a connection string or a SQLAlchemy engine."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from crossmine import training
from crossmine.database.session import Database, Session, named_database
from crossmine.errors import InputError
from crossmine.reporting.difference import Difference, between
from crossmine.retraining import job
from crossmine.retraining.job import Run
from crossmine.rules.version import Version
from crossmine.serving import drift as drifts
from crossmine.serving import lifecycle, portable
from crossmine.serving.registry import Listing, Registry
from crossmine.task import ModelKind, Task

if TYPE_CHECKING:
    from crossmine.evaluation import Evaluation
    from crossmine.loaders.load import Loaded

__all__ = [
    "Task",
    "Version",
    "detach",
    "diff",
    "drift",
    "drop",
    "evaluate",
    "export",
    "import_model",
    "init",
    "load",
    "models",
    "promote",
    "retrain",
    "rollback",
    "show",
    "train",
]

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


def retrain(name: str | None = None, db: Database = None) -> list[Run]:
    """Retrain one model, or all. A failure is reported in that model's `Run`, not raised."""
    if named_database(db) is None:
        raise InputError(
            "Retraining needs a database to be named, so that a job with a broken environment"
            " cannot seem to succeed. Give --db (--db embedded for that server), or set"
            " CROSSMINE_DB."
        )
    with Session(db) as session:
        registry = Registry(session)
        listings = registry.models() if name is None else [registry.model(name)]
    return [job.retrain(session.conninfo, listing.name) for listing in listings]


def promote(name: str, db: Database = None, *, version: int | None = None) -> Version:
    """Serve a stored version: by default the latest, or the one that was detached."""
    with Session(db) as session:
        return lifecycle.promote(Registry(session), name, version)


def rollback(name: str, db: Database = None, *, version: int | None = None) -> Version:
    """Serve a stored version: by default the one served before."""
    with Session(db) as session:
        return lifecycle.rollback(Registry(session), name, version)


def diff(
    name: str, db: Database = None, *, old: int | None = None, new: int | None = None
) -> Difference:
    """By default `new` is the latest version, and `old` the served one, or else the one before."""
    with Session(db) as session:
        registry = Registry(session)
        listing = registry.model(name)
        after = registry.version(name, listing.latest_version if new is None else new)
        if old is None:
            earlier = (listing.current_version, listing.previous_version, after.version - 1)
            old = next((number for number in earlier if number and number != after.version), 1)
        return between(registry.version(name, old), after)


def drift(name: str, db: Database = None) -> drifts.Drift:
    with Session(db) as session:
        return drifts.read(Registry(session), name)


def export(name: str, db: Database = None, *, version: int | None = None, sql: bool = False) -> str:
    """A version as JSON for `import_model`, or as SQL that makes its views."""
    with Session(db) as session:
        registry = Registry(session)
        stored = registry.version(name, version)
        return portable.as_sql(registry, stored) if sql else portable.as_json(stored)


def import_model(
    file: str | Path, db: Database = None, *, name: str | None = None, publish: bool = True
) -> Version:
    version = portable.read(Path(file), name)
    with Session(db) as session:
        return portable.add(Registry(session, create=True), version, publish)


def detach(name: str, db: Database = None) -> None:
    """Drop a model's views. `promote` makes them again."""
    with Session(db) as session:
        lifecycle.remove(Registry(session), name, forget=False)


def drop(name: str, db: Database = None) -> None:
    with Session(db) as session:
        lifecycle.remove(Registry(session), name, forget=True)
