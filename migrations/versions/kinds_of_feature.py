"""Bring each stored version from format 1 to format 2."""

import sqlalchemy as sa
from alembic import context, op
from sqlalchemy.dialects.postgresql import JSONB

from crossmine.migrations.formats import from_1

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    versions = sa.table(
        "version",
        sa.column("model"),
        sa.column("version"),
        sa.column("task", JSONB),
        sa.column("definition", JSONB),
        schema=context.config.attributes["schema"],
    )
    connection = op.get_bind()
    # One at a time, as a year of nightly versions may not fit in memory together.
    for model, number in connection.execute(sa.select(versions.c.model, versions.c.version)).all():
        this = (versions.c.model == model) & (versions.c.version == number)
        stored = sa.select(versions.c.task, versions.c.definition).where(this)
        task, definition = connection.execute(stored).one()
        from_1(task, definition)
        connection.execute(versions.update().where(this).values(task=task, definition=definition))
