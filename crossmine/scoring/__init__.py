"""A model's SQL: the queries behind its views, and running them on a sample."""
