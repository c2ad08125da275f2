"""The catalog as a join graph: tables, links, column kinds and time."""
