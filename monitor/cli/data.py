"""Commands that fill, list and clear stored history, and those that help with a first config."""

import json
import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

import click

from monitor.cli.common import (
    as_of_option,
    author_option,
    config_option,
    format_option,
    listing_command,
    main,
    model_alias_option,
    model_option,
    monitor_command,
    now_option,
    period_options,
    print_listing,
    print_result,
)
from monitor.errors import Unconfirmed, UsageError
from monitor.metrics import METRICS

if TYPE_CHECKING:
    from monitor.api import Monitor

# The table has every other metric. CSV and JSON have these too.
_NOT_BRIEF = ("accuracy", "fpr", "fnr")
_LEADING = ("precision", "recall", "recall_estimate", "amount_recall")
_BRIEF_METRICS = (
    *("model", "day", "hour", "to", "segment", "partial", "class", "threshold", "live"),
    *("tp", "fp", "fn", "tn", "unlabelled"),
    *_LEADING,
    *(name for name in METRICS if name not in _LEADING + _NOT_BRIEF),
    *("cost", "cost_estimate", "recall_expected", "precision_expected"),
    *("upper_bound", "provisional", "overall_accuracy", "overall_baseline_accuracy", "macro_f1"),
)


@monitor_command
@click.option("--model", "models", multiple=True, metavar="NAME", help="Only this model. May be repeated.")
@click.option("--recount-from", metavar="DAY", help="Count `in_place` models again from this day.")
@now_option
def run(monitor: "Monitor", models: tuple[str, ...], recount_from: str | None, now: str | None) -> None:
    """Read new data, count it, judge it, notify and write the reports.

    Safe to repeat, from cron or Airflow. Exits with 1 if anything failed or was rejected.
    """
    print_result(monitor.run(now, recount_from, models or None))


@monitor_command
@model_option
@click.option("--no-sources", is_flag=True, help="Check the config alone, which needs no access and no secrets.")
@now_option
def check(monitor: "Monitor", model: str | None, no_sources: bool, now: str | None) -> None:
    """Try the config and the first rows of each source.

    Stores and sends nothing. Exits with 2 for a wrong config, and with 1 for a source.
    """
    print_result(monitor.check(model, not no_sources, now))


@listing_command
@click.option("--threshold", type=float, help="Count at this threshold, tracked or not.")
@click.option("--by", metavar="SEGMENT", help="A row for each value of this segment column.")
@click.option("--total", is_flag=True, help="Sum the days.")
@click.option("--step", default="day", metavar="STEP", help="A row for each hour, day (the default), week or month.")
@as_of_option
def metrics(monitor: "Monitor", style: str, **question: Any) -> None:
    """List counts and ratios for each model, day and threshold.

    CSV and JSON have more columns than the table.
    """
    print_listing(monitor.rows.metrics(**question), style, _BRIEF_METRICS, bounds=monitor.config.bounds)


@monitor_command
@model_option
@format_option
def rejects(monitor: "Monitor", model: str | None, style: str) -> None:
    """List the rows and files that were set aside, and why."""
    print_listing(monitor.rows.rejects(model), style)


@monitor_command
@click.argument("name", metavar="[MODEL]", required=False)
@model_alias_option
@period_options
@click.option("--id", "ids", multiple=True, metavar="ID", help="Erase this id. May be repeated.")
@click.option("--ids", "id_file", type=click.File(encoding="utf-8-sig"), help="Erase the ids in this file, one a line.")
@click.option("--labels", metavar="SOURCE", help="Remove this source's labels, named as in `monitor status`.")
@click.option("-y", "--yes", is_flag=True, help="Do not ask before removing a whole model, or days that no source has.")
@author_option
@now_option
def forget(
    monitor: "Monitor",
    name: str | None,
    model: str | None,
    start: str | None,
    end: str | None,
    ids: tuple[str, ...],
    id_file: TextIO | None,
    labels: str | None,
    yes: bool,
    by: str | None,
    now: str | None,
) -> None:
    """Remove a model, a range of its days or given ids, and recount.

    The next run reloads forgotten days from the sources that still have them.
    """
    if (model := model or name) is None:
        raise UsageError("name the model: monitor forget --model NAME.")
    listed = [*ids, *(id_file or ())] if ids or id_file else None
    if (listed, start, end, labels) == (None,) * 4 and not yes and sys.stdin.isatty():
        click.confirm(f"Remove all stored history of {model}?", abort=True)
    try:
        result = monitor.forget(model, start, end, listed, labels, now, yes, by)
    except Unconfirmed as error:
        if not sys.stdin.isatty():
            raise
        click.confirm(f"{error.loss} Remove them all the same?", abort=True)
        result = monitor.forget(model, start, end, listed, labels, now, yes=True, by=by)
    print_result(result)


@main.command()
@click.argument("folder", metavar="[DIR]", default="demo", type=click.Path(file_okay=False, path_type=Path))
@now_option
def demo(folder: Path, now: str | None) -> None:
    """Try it on a simulated fraud model and spam model.

    Writes data and a config into DIR (default: demo), runs them, and prints the report's path.
    """
    from monitor.api import Monitor
    from monitor.clock import moment
    from monitor.scaffold.demo import write_demo

    when = moment(now, "UTC")
    config = write_demo(folder, when)
    with Monitor(config) as monitor:
        result = monitor.run(when)
    result.notes.insert(0, f"Wrote simulated data and {config}. Next, try: monitor status -c {config}")
    report = monitor.config.output / "index.html"
    result.notes = [note for note in result.notes if not note.endswith(str(report))]
    print_result(result)
    click.echo(report)


@main.command()
def schema() -> None:
    """Print the config's JSON Schema, for editors."""
    from monitor.config.json_schema import json_schema

    click.echo(json.dumps(json_schema(), indent=2))


@main.command()
@click.argument("file", required=False)
@config_option
def init(file: str | None, config: str) -> None:
    """Write a commented config.

    Given a FILE of predictions (or a folder, or a quoted glob), writes one for it.
    """
    from monitor.scaffold.init import write_config

    guesses = write_config(Path(config), file)
    run = "monitor run" + ("" if config == "monitor.yaml" else f" -c {shlex.quote(config)}")
    if guesses:
        click.echo("\n  ".join([f"Wrote {Path(config)}. Check these guesses:", *guesses]) + f"\nNext: {run}")
    else:
        click.echo(f"Wrote {Path(config)}. Point its `path` at your predictions, then: {run}")
