"""The command group, and the options that commands share."""

import functools
import logging
from collections.abc import Callable
from typing import Any, TypeVar

import click

from monitor.errors import MonitorError
from monitor.redaction import redact

Command = TypeVar("Command", bound=Callable[..., Any])


class _RedactedLog(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        click.echo(redact(self.format(record)), err=True)


class _Group(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except MonitorError as error:
            click.echo(f"Error: {redact(error)}", err=True)
            ctx.exit(error.exit_code)


@click.group(cls=_Group, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="recall-monitor")
def main() -> None:
    """Know that a production fraud or spam model still works.

    Try `monitor demo`, or start on your own data with `monitor init FILE` and `monitor run`.
    """
    logging.basicConfig(format="%(message)s", handlers=[_RedactedLog()])
    logging.getLogger("monitor").setLevel(logging.INFO)


config_option = click.option(
    "-c", "--config", default="monitor.yaml", show_default=True, metavar="PATH", help="The config file."
)
model_option = click.option("--model", metavar="NAME", help="Only this model.")
now_option = click.option(
    "--now", metavar="TIME", help="Act as if it were this time, such as 2026-03-01T08:00Z."
)
format_option = click.option(
    "--format", "style", type=click.Choice(["table", "csv", "json"], case_sensitive=False), default="table"
)


def period_options(command: Command) -> Command:
    """Adds `start` and `end`, for `monitor.moments.period`."""
    command = click.option("--to", "end", metavar="DAY", help="The last day, included.")(command)
    return click.option("--from", "start", metavar="DAY", help="The first day, such as 2026-03-01.")(command)


def with_monitor(command: Callable[..., None]) -> Callable[..., None]:
    """Adds -c PATH, and passes the command the `Monitor` that it names."""

    @config_option
    @functools.wraps(command)
    def opened(config: str, **options: Any) -> None:
        from monitor.api import Monitor

        with Monitor(config) as monitor:
            command(monitor, **options)

    return opened
