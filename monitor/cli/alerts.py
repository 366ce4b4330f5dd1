"""Commands that show how models stand, and those for whoever is on call."""

from typing import TYPE_CHECKING, Any

import click

from monitor.cli.common import (
    author_option,
    format_option,
    listing_command,
    model_alias_option,
    model_option,
    monitor_command,
    now_option,
    print_listing,
    print_result,
)
from monitor.errors import UsageError
from monitor.tables import one_line

if TYPE_CHECKING:
    from monitor.api import Monitor

ALERT_IS_OPEN = 3
_BRIEF_ALERTS = ("id", "model", "kind", "state", "opened_at", "resolved_at", "acked_at", "summary")
_BRIEF_LOG = ("at", "model", "event", "by", "text")


@monitor_command
@model_option
@format_option
@now_option
def status(monitor: "Monitor", model: str | None, style: str, now: str | None) -> None:
    """Show how each model stands against its floors, and what is amiss.

    Exits with 3 if an alert is open.
    """
    listing = monitor.rows.status(model, now)
    if style == "table":
        click.echo(listing.report.text(), nl=False)
    else:
        print_listing(listing, style)
    if listing.report.alerts:
        raise SystemExit(ALERT_IS_OPEN)


@listing_command
def breaches(monitor: "Monitor", style: str, **asked: Any) -> None:
    """List the days under a floor. Most wake nobody: see `monitor alerts`."""
    print_listing(monitor.rows.breaches(**asked), style)


@listing_command
@click.option("--open", "only_open", is_flag=True, help="Leave out the resolved ones.")
def alerts(monitor: "Monitor", style: str, now: str | None, **asked: Any) -> None:
    """List alerts, resolved ones included, as the last run left them."""
    print_listing(monitor.rows.alerts(**asked), style, _BRIEF_ALERTS, monitor.config.timezone)


@listing_command
def backtest(monitor: "Monitor", style: str, **asked: Any) -> None:
    """List the alerts that today's config would have raised.

    Replays history as it was known at the end of each day, with any edited threshold, floor or segment.
    Sends and stores nothing.
    """
    print_listing(monitor.rows.backtest(**asked), style, _BRIEF_ALERTS, monitor.config.timezone)


@monitor_command
@click.argument("target", metavar="ALERT_ID|MODEL", required=False)
@model_alias_option
@author_option
@click.option("--reason", help="What is being done about it.")
@now_option
def ack(monitor: "Monitor", target: str | None, model: str | None, **given: str | None) -> None:
    """Stop the daily reminders of an alert, or of all that a model has open.

    The alert stays open, and its end is still sent.
    """
    if (target := target or model) is None:
        raise UsageError("name an alert or a model: monitor ack ALERT_ID. `monitor status` shows the ids.")
    print_result(monitor.ack(target, **given))


@monitor_command
@click.argument("target", metavar="[ALERT_ID|MODEL]", required=False)
@model_alias_option
@click.option("--all", "everything", is_flag=True, help="Every model.")
@click.option("--kind", metavar="KIND", help="Only alerts of this kind, such as floor or no_data.")
@click.option("--for", "--duration", "span", metavar="DURATION", help="How long, such as 30m, 4h or 7d.")
@click.option("--reason", help="Why, for whoever is on call next.")
@click.option("--list", "show", is_flag=True, help="List the silences in force.")
@click.option("--lift", type=int, metavar="NUMBER", help="End this silence now.")
@author_option
@format_option
@now_option
def silence(monitor: "Monitor", style: str, by: str | None, now: str | None, **given: Any) -> None:
    """Hold back the notices of an alert or a model for a time.

    Alerts still open and resolve. One that is firing when the silence ends is sent then.

    Example: monitor silence card-fraud --for 4h --reason "warehouse migration"
    """
    target = given["target"] or given["model"]
    if given["lift"] is not None:
        print_result(monitor.lift(given["lift"], now, by, given["reason"]))
    elif given["show"] or not any(given.values()):
        print_listing(monitor.rows.silences(now), style, zone=monitor.config.timezone)
    elif bool(target) == given["everything"] or not given["span"] or given["reason"] is None:
        raise UsageError(
            "name an alert or a model (or give --all), how long and why: "
            'monitor silence card-fraud --for 4h --reason "warehouse migration".'
        )
    else:
        added = monitor.silence(target, given["span"], given["reason"], given["kind"], now, by)
        click.echo(one_line(added.describe(monitor.config.timezone)))


@monitor_command
@click.argument("model")
@click.argument("text")
@click.option("--at", metavar="TIME", help="When it happened, such as 2026-03-01T08:00Z. Default: now.")
@author_option
@now_option
def note(monitor: "Monitor", model: str, text: str, **given: str | None) -> None:
    """Record a deploy, a rollback or a finding, which the log and the charts then show.

    Example: monitor note card-fraud "rolled back to v41" --at 2026-03-01T08:00
    """
    print_result(monitor.note(model, text, **given))


@listing_command
def log(monitor: "Monitor", style: str, now: str | None, **asked: Any) -> None:
    """List notes, acknowledgements, silences, removals and config changes."""
    print_listing(monitor.rows.log(**asked), style, _BRIEF_LOG, monitor.config.timezone)


@monitor_command
@click.argument("channel", required=False)
@click.option("--leave-open", is_flag=True, help="Do not resolve the PagerDuty incident, so that it can ring.")
@now_option
def notify_test(monitor: "Monitor", channel: str | None, leave_open: bool, now: str | None) -> None:
    """Send a test alert to one channel, or to all.

    Exits with 1 if any does not accept it.
    """
    print_result(monitor.notify_test(channel, leave_open, now))
