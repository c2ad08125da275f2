"""A version as a file: JSON that another database can import, or plain SQL."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from crossmine.database.compose import commas, join, literal, name, sql, statement
from crossmine.errors import InputError
from crossmine.migrations import formats
from crossmine.rules.version import Version
from crossmine.scoring.indexes import Indexes
from crossmine.serving import script
from crossmine.serving.bind import bind
from crossmine.serving.guards import check_rights, check_same_kind
from crossmine.serving.objects import MARK, Names
from crossmine.serving.publish import store
from crossmine.serving.registry import Registry
from crossmine.task import Task

FORMAT = 2


class Document(msgspec.Struct):
    crossmine_format: int
    version: dict[str, Any]


def as_json(version: Version) -> str:
    document = Document(FORMAT, msgspec.to_builtins(replace(version, view=None)))
    return msgspec.json.format(msgspec.json.encode(document)).decode() + "\n"


def as_sql(registry: Registry, version: Version) -> str:
    """The views alone. They need no registry, and no CrossMine."""
    check_rights(version.task, (entries := bind(registry.session, version)).values())
    indexes = Indexes(version.model.graph, entries)
    views = script.views(version, Names(registry.session.schema, version.task.name), indexes)
    schemas = (
        sql("CREATE SCHEMA IF NOT EXISTS {};", name(s))
        for s in sorted({v.place.schema for v in views})
    )
    places = commas(literal(view.place.sql) for view in views)
    guard = sql("DO {};", literal(statement("registry.guard", places=places, mark=literal(MARK))))
    zone = sql("SET LOCAL TimeZone = {};", name(version.task.time_zone))
    return join(
        "\n\n",
        [
            sql("BEGIN;"),
            zone,
            *schemas,
            guard,
            *(view.statements for view in views),
            sql("COMMIT;\n"),
        ],
    )


def read(path: Path, rename: str | None) -> Version:
    try:
        document = msgspec.json.decode(path.read_text("utf-8-sig"), type=Document)
        if document.crossmine_format > FORMAT:
            raise InputError(f"{path} is from a later release. Upgrade crossmine.")
        for format in range(document.crossmine_format, FORMAT):
            formats.STEPS[format](document.version["task"], document.version["model"])
        version = msgspec.convert(document.version, Version)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not an exported model in UTF-8: {error}") from error
    except (LookupError, TypeError, AttributeError) as error:  # In a step between formats.
        raise InputError(f"{path} is not a whole exported model ({error!r}).") from error
    graph, task = version.model.graph, version.task
    expressions = {c.expression for table in graph.tables.values() for c in table.columns.values()}
    expressions |= {graph.label, *(table.filter for table in graph.tables.values())}
    own = (*task.filters.values(), *task.knowledge.derived.values())
    if foreign := expressions - {None, task.label, task.as_of, *own}:
        raise InputError(f"{path} holds SQL that its task does not: {foreign.pop()!r}.")
    return replace(version, task=Task.read(replace(task, name=rename)) if rename else task)


def add(registry: Registry, version: Version, publish: bool) -> Version:
    for listing in registry.models(version.task.name):
        check_same_kind(listing.name, listing.kind, version.model.kind)
    try:
        entries = bind(registry.session, version)
        script.views(version, Names("", ""), Indexes(version.model.graph, entries))
        version.rules()
    except (LookupError, ValueError, TypeError) as error:
        raise InputError(
            f"The model's parts do not fit together ({error!r}). Export it again."
        ) from error
    return store(registry, version, entries if publish else None)
