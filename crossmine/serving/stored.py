"""The optional stored copy of a model's scores, and their history."""

from __future__ import annotations

from crossmine.database.compose import Sql, names, sql
from crossmine.rules.version import Version
from crossmine.serving import script
from crossmine.serving.objects import Objects, marked
from crossmine.serving.registry import Registry


def refresh(registry: Registry, version: Version) -> int | None:
    """Score every target anew. Readers see the old rows until the new ones are all there."""
    session, task, key = registry.session, version.task, names(version.model.graph.key)
    if not task.serving.store:
        return None
    with session.transaction():
        session.run(sql("SET TRANSACTION ISOLATION LEVEL READ COMMITTED"))
        session.run(
            sql("SELECT pg_advisory_xact_lock(hashtext('crossmine stored ' || $1))"), task.name
        )
        session.configure(jit="off", row_security="off")
        objects = Objects(session, task.name)
        stored, history = objects.stable("stored"), objects.stable("history")
        live = sql("SELECT *, now() AS scored_at FROM {}", objects.stable("scores").sql)
        tables: dict[str, tuple[Sql, str]] = {
            "stored": (key, "each target's score at the last refresh")
        }
        if task.serving.history:
            tables["history"] = (sql("{}, scored_at", key), "each target's score at every refresh")
        objects.claim(map(objects.stable, tables))
        for purpose, (columns, comment) in tables.items():
            if (place := objects.stable(purpose)) not in objects.ours:
                create = (
                    "CREATE TABLE {0} AS {1} WITH NO DATA; ALTER TABLE {0} ADD PRIMARY KEY"
                    " ({2}); {3}"
                )
                session.run(
                    sql(create, place.sql, live, columns, marked(sql("TABLE"), place, comment))
                )
        if task.serving.readers:
            session.run(script.grants(list(map(objects.stable, tables)), task.serving.readers))
        session.run(sql("DELETE FROM {}", stored.sql))
        count = session.run(sql("INSERT INTO {} {}", stored.sql, live))
        if task.serving.history:
            session.run(sql("INSERT INTO {} TABLE {}", history.sql, stored.sql))
    return count
