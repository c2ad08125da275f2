"""The `crossmine` group, to which the other modules add their commands."""

import click


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="crossmine")
def main() -> None:
    """Learn readable rules across the tables of a PostgreSQL database, and serve them as views.

    Start with `crossmine demo`.
    """
