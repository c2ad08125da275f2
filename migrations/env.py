"""Runs the migrations on the connection that `crossmine.serving.migrate` hands over."""

from alembic import context

context.configure(
    connection=context.config.attributes["connection"],
    version_table=context.config.attributes["revision_table"],
    version_table_schema=context.config.attributes["schema"],
)
context.run_migrations()
