"""The demo: a synthetic bank, through the same loader, learner and views as real data."""

from __future__ import annotations

import tempfile
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from crossmine.commands import evaluation, training
from crossmine.commands.evaluation import Evaluation
from crossmine.database.compose import Sql, literal, name, sql
from crossmine.database.session import Record, Session
from crossmine.errors import InputError
from crossmine.loaders import synthetic_bank
from crossmine.loaders.files import Options
from crossmine.loaders.load import load
from crossmine.rules.version import Version
from crossmine.task import Task

SCHEMA, MODEL = "crossmine_demo", "demo_loan_default"
NOTICE = "A synthetic bank in the layout of the PKDD'99 data set. Nothing in it is real."


@dataclass
class Demo:
    version: Version
    evaluation: Evaluation
    rows: list[Record]  # The first few of the scoring view.

    def summary(self) -> dict[str, object]:
        parts = {"model": self.version.summary(), "evaluation": self.evaluation, "rows": self.rows}
        return {"notice": NOTICE, "view": self.version.view, **parts}


def run(session: Session) -> Demo:
    _claim_schema(session)
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        synthetic_bank.write(folder)
        loaded = load(session, "pkdd99", folder, SCHEMA, replace=True, options=Options())
        (file := folder / "task.toml").write_text(str(loaded.task))
        task = replace(Task.read(file), name=MODEL)
    version = training.train(session, task, publish=True)
    held_out = evaluation.evaluate(session, task, [task.model])
    query = "SELECT loan_id, prediction, round(probability::numeric, 3), rules FROM {} ORDER BY 1"
    rows = session.rows(sql("{} LIMIT 6", sql(query, Sql(str(version.view)))))
    return Demo(version, held_out, rows)


def _claim_schema(session: Session) -> None:
    """Loading replaces the schema's tables, so it must be the demo's own."""
    comment = (
        "SELECT coalesce(obj_description(oid, 'pg_namespace'), '') FROM pg_namespace"
        " WHERE nspname = $1"
    )
    if session.value(sql(comment), SCHEMA) not in (None, NOTICE):
        raise InputError(f"Schema {SCHEMA} exists, and is not the demo's. Rename it.")
    create = "CREATE SCHEMA IF NOT EXISTS {0}; COMMENT ON SCHEMA {0} IS {1}"
    session.run(sql(create, name(SCHEMA), literal(NOTICE)))
