"""The `crossmine` group, to which the other modules add their commands."""

import io
import sys

import click


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="crossmine")
def main() -> None:
    """Learn readable rules across the tables of a PostgreSQL database, and serve them as views.

    Start with `crossmine demo`.
    """
    if isinstance(sys.stdout, io.TextIOWrapper):  # Names may be in a script that the locale lacks.
        sys.stdout.reconfigure(errors="backslashreplace")
