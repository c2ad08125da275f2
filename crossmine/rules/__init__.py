"""Predicates, rules and models as plain data, with one SQL and one English rendering."""
