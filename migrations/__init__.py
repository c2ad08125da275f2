"""The Alembic environment for the registry."""
