"""Commands for after an alert: where it dropped, which cases, which threshold, which model."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import click

from monitor import formatting, tables
from monitor.cli.common import listing_command, print_listing
from monitor.days import to_day

if TYPE_CHECKING:
    from monitor.api import Monitor
    from monitor.listings import Listing

NOT_PASSED = 3
# What fits a screen. CSV and JSON have every row and column.
_TABLE_CASES, _TABLE_SEGMENTS, _TABLE_STEPS = 50, 20, 20
_class_option = click.option("--class", "class_", metavar="NAME", help="With `classes`: this one against the rest.")


def _print_answers(listing: "Listing", table: Callable[[tables.Rows], str], style: str) -> None:
    """A table has its sentences around it. Beside CSV and JSON they go to standard error."""
    if style != "table":
        print_listing(listing, style)
    for place, answer in enumerate(listing.answers):
        heading, *rest = map(tables.one_line, answer.lines)
        shown = table(answer.rows).rstrip("\n") if style == "table" and answer.rows else ""
        text = "\n\n".join(filter(None, (heading, shown, "\n".join(rest))))
        click.echo("\n" * bool(place) + text, err=style != "table")


def _columns(monitor: "Monitor", *names: str) -> Callable[[tables.Rows], str]:
    return lambda rows: tables.to_table(rows, names, monitor.config.bounds)


def _predictions(monitor: "Monitor") -> Callable[[tables.Rows], str]:
    def table(rows: tables.Rows) -> str:
        names = [name for name in rows[0] if name not in ("model", "day")]
        return tables.to_table(tables.in_zone(rows, monitor.config.timezone), names)

    return table


def _pairs(_: click.Context, __: click.Parameter, given: Sequence[str]) -> dict[str, str]:
    if any("=" not in pair for pair in given):
        raise click.BadParameter("write a column and a value, such as country=DE.")
    pairs = dict(pair.split("=", 1) for pair in given)
    if len(pairs) < len(given):
        raise click.BadParameter("give each column one value.")
    return pairs


_segment_option = click.option(
    "--segment", metavar="COLUMN=VALUE", multiple=True, callback=_pairs, help="Only this segment."
)


def _numbers(_: click.Context, __: click.Parameter, given: str | None) -> list[float] | None:
    try:
        return None if given is None else [float(number) for number in given.split(",") if number]
    except ValueError:
        raise click.BadParameter("write thresholds with commas between them, such as 0.5,0.9.") from None


@listing_command
@click.option("--metric", metavar="NAME", help="Default: recall, or accuracy with `classes`.")
@click.option("--by", metavar="SEGMENT", help="Only this segment column.")
@_class_option
def segments(monitor: "Monitor", style: str, **question: Any) -> None:
    """Show which segments account for a drop.

    Sets the days of an open floor alert, or else the last 7 (28 where labels come late), against the
    28 before, or against the floor if those were under it too.
    """
    names = ("column", "segment", "value", "before", "baseline_accuracy", "cases", "case_share", "drop_share")
    table = _columns(monitor, *names, "cause", "stands_out")
    _print_answers(monitor.rows.segments(**question), lambda rows: table(rows[:_TABLE_SEGMENTS]), style)


@listing_command
@click.option("--kind", type=click.Choice(["missed", "wrongly_flagged"]), help="Only this kind of mistake.")
@_segment_option
@_class_option
@click.option("--threshold", type=float, help="The mistakes at this threshold, not the live one.")
@click.option("--limit", type=int, help=f"At most this many a model. Default: {_TABLE_CASES} in a table, else all.")
def cases(monitor: "Monitor", style: str, limit: int | None, **question: Any) -> None:
    """List missed and wrongly flagged predictions, largest amount first.

    Covers the last 28 days with predictions unless --from is given.
    """
    limit = _TABLE_CASES if limit is None and style == "table" else limit
    _print_answers(monitor.rows.cases(limit=limit, **question), _predictions(monitor), style)


@listing_command
@click.option("--beta", type=float, default=1.0, help="For the best F-beta: 2 favours recall, 0.5 precision.")
@click.option(
    "--tiers",
    "cuts",
    metavar="[A,B]",
    is_flag=False,
    flag_value="",
    callback=_numbers,
    help="Read these thresholds, or the tracked ones, as tiers: allow, review, block.",
)
@_segment_option
def thresholds(
    monitor: "Monitor", style: str, beta: float, cuts: list[float] | None, segment: dict[str, str], **question: Any
) -> None:
    """Show what each threshold would do, and advise one.

    Uses the days of an open floor alert, or else the last 28, with the late labels that they still expect.
    Where those cannot be estimated, it uses final days only. Days before a retrain are always left out.
    """

    def is_step(model: str, threshold: float) -> bool:
        low, high = monitor.config.models[model].score_range
        return round((threshold - low) / (high - low) * _TABLE_STEPS, 6).is_integer()

    def table(rows: tables.Rows) -> str:
        shown = [row for row in rows if row["live"] or row["advice"] or is_step(row["model"], row["threshold"])]
        names = ("threshold", "live", "precision", "recall", "amount_recall", "f_beta", "flagged_per_day", "flag_rate")
        return tables.to_table(shown, (*names, "cost_per_day", "meets_floors", "advice"), monitor.config.bounds)

    if cuts is None:
        _print_answers(monitor.rows.thresholds(beta=beta, segment=segment, **question), table, style)
    elif segment:
        raise click.UsageError("--tiers covers the whole model. Leave out --segment, or --tiers.")
    else:
        names = ("tier", *tables.TIER_BOUNDS, "volume_per_day", "volume_share", "positives", "negatives")
        tiers = _columns(monitor, *names, "positive_rate", "positive_share", "positive_amount", "negative_amount")
        _print_answers(monitor.rows.tiers(cuts=cuts, **question), tiers, style)


@listing_command
@click.argument("names", metavar="[A B]", nargs=-1)
@click.option("--by", metavar="SEGMENT", help="A and B are values of this column, such as two versions.")
@click.option(
    "--require",
    metavar="RULE",
    multiple=True,
    help="A limit on the second side less the first, such as 'recall>=-0.01'. "
    "Exit 3 unless the interval shows that it holds. Repeatable.",
)
def compare(monitor: "Monitor", style: str, names: tuple[str, ...], **question: Any) -> None:
    """Set two models, versions or periods side by side.

    A and B are two models, two values of --by, or two periods written 2026-03-01..2026-03-31. Without them:
    the only two models or values, or else a period against the one before.
    """

    def table(rows: tables.Rows) -> str:
        ratios = ["precision", "recall", "amount_recall"] + ["accuracy"] * any(row.get("class") for row in rows)
        bounds = monitor.config.bounds
        worded = [
            {name: cell for name, cell in row.items() if not name.endswith(("_low", "_high"))}
            | {name: _compared(row, name, bounds[name]) for name in ratios}
            | {"side": _side(row), "cost": _cost(row), "flag_rate": _flag_rate(row)}
            for row in map(dict, rows)
        ]
        last = "baseline_accuracy" if "accuracy" in ratios else "cost"
        return tables.to_table(worded, ("at", "class", "side", "threshold", "volume", "flag_rate", *ratios, last))

    listing = monitor.rows.compare(*names, **question)
    _print_answers(listing, table, style)
    if listing.passed is False:
        raise SystemExit(NOT_PASSED)


def _cost(row: dict[str, Any]) -> str | None:
    name, mark = ("cost_estimate", "~") if row["awaits_labels"] else ("cost", "")
    return None if row.get(name) is None else mark + formatting.money(row[name])


def _flag_rate(row: dict[str, Any]) -> str | None:
    if (rate := row.get("flag_rate")) is None:
        return None
    return formatting.percent(rate) if row.get("model") else f"{formatting.signed_points(rate)} points"


def _side(row: dict[str, Any]) -> str:
    days = sorted({row[end] for end in ("from", "to") if end in row})
    is_period = bool(days) and row["side"] == "..".join(map(str, days))
    return formatting.days(to_day(days[0]), to_day(days[-1])) if is_period else str(row["side"])


def _compared(row: dict[str, Any], name: str, bounds: set[float]) -> str | None:
    """While labels are still arriving a figure as seen flatters the younger side, so it is left out."""
    name, mark = (f"{name}_estimate", "~") if row["awaits_labels"] else (name, "")
    figures: list[Any] = [row.get(f"{name}{end}") for end in ("", "_low", "_high")]
    if None in figures[1:]:
        return None
    if figures[0] is None:
        return (
            mark + " to ".join(formatting.percent(each, bounds) for each in figures[1:]) if row.get("model") else None
        )
    if row.get("model") is None:
        return "{}{} points ({} to {})".format(mark, *map(formatting.signed_points, figures))
    return "{}{} ({} to {})".format(mark, *(formatting.percent(each, bounds) for each in figures))


@listing_command
@click.option("--size", type=int, required=True, help="How many predictions can be reviewed.")
def sample(monitor: "Monitor", style: str, model: str | None, **question: Any) -> None:
    """Draw the predictions whose review tells most, and record the draw.

    Draws from yesterday unless --from or --to is given. Return each verdict, with its id, through a source
    under `labels`.
    """
    if len(names := monitor.config.model_names(model)) != 1:
        raise click.UsageError("a sample is of one model. Name it with --model.")
    _print_answers(monitor.rows.sample(names[0], **question), _predictions(monitor), style)


@listing_command
def matrix(monitor: "Monitor", style: str, **question: Any) -> None:
    """Show the confusion matrix at the live operating point.

    Covers all stored days unless --from or --to is given.
    """

    def table(rows: tables.Rows) -> str:
        corner = "actual \\ predicted"
        lines: dict[str, dict[str, Any]] = {}
        for row in rows:
            line = lines.setdefault(row["actual"], {corner: row["actual"]})
            line[tables.one_line(row["predicted"])] = row["count"]
        return tables.to_table(list(lines.values()), tables.columns_of(list(lines.values())))

    _print_answers(monitor.rows.matrix(**question), table, style)
