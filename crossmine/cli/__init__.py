"""The command line. Each command imports what it needs, so that --help is quick."""

from crossmine.cli import data, learn, patterns, serve, understand  # noqa: F401
from crossmine.cli.root import main

__all__ = ["main"]
