"""`monitor schema`."""

import json

import click

from monitor.cli.options import main


@main.command()
def schema() -> None:
    """Print the config's JSON Schema, for editors."""
    from monitor.config.schema import json_schema

    click.echo(json.dumps(json_schema(), indent=2))
