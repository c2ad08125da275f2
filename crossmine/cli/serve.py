"""Commands on stored models."""

from __future__ import annotations

import click

import crossmine
from crossmine.cli.common import Output, command
from crossmine.cli.learn import shown
from crossmine.cli.root import main

name = click.argument("name")


@command(main)
@name
@click.option("--version", type=int, help="By default the one being served.")
def show(name: str, version: int | None, db: str | None) -> Output:
    """Print a model's rules in plain words."""
    return shown(crossmine.show(name, db, version=version))
