"""Add what is kept between runs, and a view for readers. New rules are not marked undated."""

import sqlalchemy as sa
from alembic import context, op
from psycopg.sql import SQL, Identifier, Literal
from sqlalchemy.dialects.postgresql import ARRAY, JSONB

revision = "0003"
down_revision = "0002"

# The served version of each model whose scores the role may read, without its training record.
READABLE = """
CREATE VIEW {schema}.readable WITH (security_barrier) AS
SELECT v.model, v.version, v.task - 'serving' AS task, v.definition
FROM {schema}.model m
JOIN {schema}.version v ON v.model = m.name AND v.version = m.current_version
JOIN pg_namespace n ON n.nspname = {scores}
JOIN pg_class c ON c.relnamespace = n.oid AND c.relname = m.name
WHERE has_table_privilege(c.oid, 'SELECT')
"""


def upgrade() -> None:
    schema, moment = context.config.attributes["schema"], sa.DateTime(timezone=True)
    op.alter_column(
        "rule", "undated", nullable=True, comment="Only from release 0.1", schema=schema
    )
    op.alter_column("model", "grants", comment="On its views, to restore them", schema=schema)
    view = SQL(READABLE).format(schema=Identifier(schema), scores=Literal(f"{schema}_scores"))
    op.get_bind().connection.cursor().execute(view.as_string())
    op.create_table(
        "served",
        sa.Column("model", sa.Text, primary_key=True),
        sa.Column("since", moment, primary_key=True, comment="When its track record began"),
        sa.Column("key_hash", sa.BigInteger, primary_key=True),
        sa.Column("cutoff", sa.Double, primary_key=True),
        sa.Column("version", sa.Integer, nullable=False),
        sa.Column("served_at", moment, nullable=False, server_default=sa.func.now()),
        sa.Column("scores", JSONB, nullable=False, comment="By class"),
        sa.Column("points", ARRAY(sa.REAL), nullable=False, comment="Of each feature or rule"),
        sa.ForeignKeyConstraint(["model"], [f"{schema}.model.name"], ondelete="CASCADE"),
        comment="A sample of the scores that were served before their labels were settled",
        schema=schema,
    )
    op.create_table(
        "witness",
        sa.Column("model", sa.Text, primary_key=True),
        sa.Column("source", sa.Text, primary_key=True),
        sa.Column("kept_at", moment, primary_key=True, server_default=sa.func.now()),
        sa.Column("since", moment, nullable=False, comment="When its track record began"),
        sa.Column("columns", ARRAY(sa.Text), nullable=False),
        sa.Column("hashes", sa.LargeBinary, nullable=False),
        sa.ForeignKeyConstraint(["model"], [f"{schema}.model.name"], ondelete="CASCADE"),
        comment="Hashes of a few rows of each source table, to see whether they are rewritten",
        schema=schema,
    )
