"""The optional stored copy of a model's scores, and their history."""

from __future__ import annotations

from crossmine.database.compose import Sql, name, names, sql, statement
from crossmine.errors import InputError
from crossmine.rules.version import Version
from crossmine.serving.objects import Names, Objects, Place, marked
from crossmine.serving.registry import Registry

COMMENTS = {
    "stored": "each target's score at the last refresh",
    "history": "each target's score at every refresh",
}


def prepare(objects: Objects, version: Version) -> list[Place]:
    """Make the tables that the task asks for, or bring them into line with the scoring view."""
    serving, key = version.task.serving, version.model.graph.own_key
    keys = {"stored": key, "history": (*key, "scored_at")}
    asked = {"stored": serving.store, "history": serving.history}
    wanted = [purpose for purpose, is_asked in asked.items() if is_asked]
    places = [objects.stable(purpose) for purpose in wanted]
    if places:
        objects.claim(places)
    for purpose, place in zip(wanted, places, strict=True):
        if place in objects.ours:
            _follow_key(objects, place)
        else:
            create = "CREATE TABLE {0} AS {1} WITH NO DATA; ALTER TABLE {0} ADD PRIMARY KEY ({2})"
            objects.session.run(sql(create, place.sql, _live(objects), names(keys[purpose])))
            objects.session.run(marked(sql("TABLE"), place, COMMENTS[purpose]))
    return places


def refresh(registry: Registry, version: Version) -> None:
    """Score every target anew. Readers see the old rows until the new ones are all there."""
    session, task = registry.session, version.task
    if not task.serving.store:
        return
    with session.transaction():
        session.run(sql("SET TRANSACTION ISOLATION LEVEL READ COMMITTED"))
        session.run(
            sql("SELECT pg_advisory_xact_lock(hashtext('crossmine stored ' || $1))"), task.name
        )
        session.configure(jit="off", row_security="off")
        objects = Objects(session, task.name)
        stored, *history = prepare(objects, version)
        session.run(sql("DELETE FROM {}", stored.sql))
        session.run(sql("INSERT INTO {} {}", stored.sql, _live(objects)))
        for place in history:
            session.run(sql("INSERT INTO {} TABLE {}", place.sql, stored.sql))


def _live(places: Names) -> Sql:
    return sql("SELECT *, now() AS scored_at FROM {}", places.stable("scores").sql)


def _follow_key(objects: Objects, place: Place) -> None:
    """While the model was detached, the target's key may have been widened or changed."""
    query = statement("catalog.layout")
    live: dict[str, str] = dict(objects.session.rows(query, objects.stable("scores").sql))
    kept: dict[str, str] = dict(objects.session.rows(query, place.sql))
    if [*live, "scored_at"] != list(kept):
        raise InputError(f"{place} has other columns than the scores now have. Rename or drop it.")
    for column, type in live.items():
        if kept[column] != type:
            alter = "ALTER TABLE {0} ALTER {1} TYPE {2} USING {1}::{2}"
            objects.session.run(sql(alter, place.sql, name(column), Sql(type)))
