"""Models in the database: the registry, the views, and publishing."""
