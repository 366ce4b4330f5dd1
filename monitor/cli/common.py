"""What commands share: the group, options, and printing. Results go to standard output, problems to standard error."""

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import click

from monitor import tables
from monitor.errors import MonitorError, unexpected
from monitor.redaction import log_to_stderr, redact

if TYPE_CHECKING:
    from monitor.listings import Listing
    from monitor.result import RunResult

Command = TypeVar("Command", bound=Callable[..., Any])


class _Group(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (click.ClickException, click.Abort, click.exceptions.Exit, BrokenPipeError):
            raise
        except Exception as error:
            failure = error if isinstance(error, MonitorError) else MonitorError(unexpected(error))
            click.echo("\n".join(map(tables.one_line, f"Error: {redact(failure)}".split("\n"))), err=True)
            ctx.exit(failure.exit_code)


@click.group(cls=_Group, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="recall-monitor")
def main() -> None:
    """Know that a production fraud or spam model still works.

    Try `monitor demo`, or start on your own data with `monitor init FILE` and `monitor run`.
    """
    log_to_stderr()


config_option = click.option(
    "-c", "--config", default="monitor.yaml", show_default=True, metavar="PATH", help="The config file."
)
model_option = click.option("--model", metavar="NAME", help="Only this model.")
model_alias_option = click.option("--model", metavar="NAME", help="The model, as in other commands.")
now_option = click.option("--now", metavar="TIME", help="Act as if it were this time, such as 2026-03-01T08:00Z.")
as_of_option = click.option("--as-of", metavar="TIME", help="With only the predictions and labels known at this time.")
author_option = click.option("--by", metavar="NAME", help="Who does this, for the log. Default: your user name.")
format_option = click.option(
    "--format", "style", type=click.Choice(["table", "csv", "json"], case_sensitive=False), default="table"
)


def period_options(command: Command) -> Command:
    """Adds `start` and `end`, for `monitor.clock.period`."""
    command = click.option("--to", "end", metavar="DAY", help="The last day, included.")(command)
    return click.option("--from", "start", metavar="DAY", help="The first day, such as 2026-03-01.")(command)


def monitor_command(command: Callable[..., None]) -> click.Command:
    """A command with -c PATH, which is passed the `Monitor` that this names."""

    @main.command()
    @config_option
    @functools.wraps(command)
    def opened(config: str, **options: Any) -> None:
        from monitor.api import Monitor

        with Monitor(config) as monitor:
            command(monitor, **options)

    return opened


def listing_command(command: Callable[..., None]) -> click.Command:
    """A command with -c, --model, --from, --to, --format and --now."""
    return monitor_command(model_option(period_options(format_option(now_option(command)))))


def print_listing(
    listing: "Listing",
    style: str,
    brief: Sequence[str] | None = None,
    zone: str | None = None,
    bounds: tables.Bounds | None = None,
) -> None:
    """A table has only the `brief` columns, which fit one screen, and its times in `zone`."""
    rows, columns = listing.rows, tables.columns_of(listing.rows, listing.columns)
    if style != "table":
        click.echo((tables.to_csv if style == "csv" else tables.to_json)(rows, columns), nl=False)
    elif rows:
        click.echo(tables.to_table(tables.in_zone(rows, zone) if zone else rows, brief or columns, bounds), nl=False)
    else:
        click.echo(listing.empty)
    for note in listing.notes:
        click.echo(tables.one_line(note), err=style != "table")


def print_result(result: "RunResult") -> None:
    """Exits with 1 if anything failed or was rejected."""
    for note in result.notes:
        click.echo(tables.one_line(note))
    for problem in result.problems:
        click.echo(f"Error: {tables.one_line(problem)}", err=True)
    if not result.ok:
        raise SystemExit(1)
