"""The demo: a synthetic bank, through the same loader, learner and views as real data."""

from __future__ import annotations

import shlex
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from crossmine import api
from crossmine.database.compose import Sql, literal, name, sql
from crossmine.database.session import Database, Record, Session, named_database, without_password
from crossmine.errors import InputError
from crossmine.evaluation import Evaluation
from crossmine.loaders import synthetic_bank
from crossmine.reporting import console
from crossmine.rules.version import Version

SCHEMA, MODEL = "crossmine_demo", "demo_loan_default"
NOTICE = "A synthetic bank in the layout of the PKDD'99 data set. Nothing in it is real."


@dataclass
class Demo:
    version: Version
    evaluation: Evaluation
    rows: list[Record]
    psql: str

    def summary(self) -> dict[str, object]:
        parts = {"model": self.version.summary(), "evaluation": self.evaluation, "rows": self.rows}
        return {"notice": NOTICE, "view": self.version.view, **parts, "psql": self.psql}

    def show(self) -> None:
        console.say(f"{NOTICE}\nIts tables are in schema {SCHEMA}.\n")
        console.version(self.version)
        console.table([("loan_id", "prediction", "probability", "rules"), *self.rows])
        console.say()
        console.evaluation(self.evaluation)
        console.say(f"\nTo query {self.version.view} yourself:\n  {self.psql}")


def run(db: Database) -> Demo:
    with Session(db) as session, tempfile.TemporaryDirectory() as temporary:
        comment = sql(
            "SELECT coalesce(obj_description(oid, 'pg_namespace'), '') FROM pg_namespace WHERE"
            " nspname = $1"
        )
        if session.value(comment, SCHEMA) not in (None, NOTICE):
            raise InputError(f"Schema {SCHEMA} exists, and is not the demo's. Rename it.")
        session.run(
            sql(
                "CREATE SCHEMA IF NOT EXISTS {0}; COMMENT ON SCHEMA {0} IS {1}",
                name(SCHEMA),
                literal(NOTICE),
            )
        )
        folder = Path(temporary)
        synthetic_bank.write(folder)
        loaded = api.load("pkdd99", folder, db, schema=SCHEMA, replace=True)
        (task := folder / "task.toml").write_text(
            str(loaded.task).replace('"loan_default"', f'"{MODEL}"')
        )
        version, evaluation = api.train(task, db), api.evaluate(task, db)
        query = (
            "SELECT loan_id, prediction, round(probability::numeric, 3), rules FROM {} ORDER"
            " BY 1 LIMIT 6"
        )
        rows = session.rows(sql(query, Sql(str(version.view))))
    program = sys.argv[0] if Path(sys.argv[0]).name == "crossmine" else "crossmine"
    named = ["--db", without_password(named)[0]] if db and (named := named_database(db)) else []
    return Demo(version, evaluation, rows, shlex.join([program, "db", "psql", *named]))
