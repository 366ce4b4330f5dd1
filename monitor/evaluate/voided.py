"""While the data contradicts the config, or labels have stopped, the ratios that rest on it are withheld everywhere."""

import re
from collections.abc import Collection
from datetime import datetime
from typing import NamedTuple

from monitor.config.model import Floor
from monitor.days import FIRST_DAY, LAST_DAY, day_of, to_date, to_day
from monitor.evaluate.coverage import rests_on_confirmations, rests_on_misses
from monitor.evaluate.figures import Row
from monitor.evaluate.history import History
from monitor.evaluate.late.maturity import maturity_days
from monitor.metrics import METRICS
from monitor.store.alerts import stopped_feeds

MAIN_RATIOS = ("recall", "precision")
_COLUMN = re.compile(r"(?:overall_|macro_|micro_|weighted_)?(\w+?)(_estimate|_expected)?(?:_low|_high)?")
# They come from the same counts as the main ratios.
_DERIVED = (
    *("cost", "amount_caught", "amount_missed", "amount_wrongly_flagged"),
    *("positive_rate", "baseline_accuracy", "roc_auc", "pr_auc"),
)
_CONFIRMED = [name for name in METRICS if rests_on_confirmations(Floor.model_construct(metric=name))]
_MISSED = [name for name in METRICS if rests_on_misses(name)]


class Outage(NamedTuple):
    """What open `no_labels` alerts leave untold."""

    cause: str
    labelled_until: int
    """The last day that was final when the labels stopped. It and earlier days keep their figures."""
    voids: list[str]
    """The metrics that count a flag as wrong for want of its label."""


def label_outage(history: History, now: datetime) -> Outage | None:
    if history.stored is None or not (stopped := stopped_feeds(history.connection, history.stored.id, history.as_of)):
        return None
    newest, until = [facts["newest"] for _, facts in stopped], FIRST_DAY - 1
    if None not in newest and not history.stale:
        until = day_of(min(map(datetime.fromisoformat, newest)), history.plan.zone) - maturity_days(history, now) - 1
    return Outage(stopped[0].summary, until, _CONFIRMED if history.model.unlabelled == "negative" else [])


def void_notice(
    history: History, now: datetime, last: int = LAST_DAY, needed: Collection[str] = METRICS, as_seen: bool = False
) -> str | None:
    """Says so if any of these metrics cannot be told for days up to `last`. `as_seen` is without an estimate."""
    voided = history.voided
    if causes := sorted({cause for metric, cause in voided.items() if metric in needed}):
        lost = "no ratio can" if voided.keys() == METRICS.keys() else f"{', '.join(voided)} cannot"
        return (
            f"{history.name}: the data contradicts the config, so {lost} be told: {' and '.join(causes)}. "
            "`monitor status` says what to change."
        )
    outage = label_outage(history, now)
    if outage is None or last <= outage.labelled_until:
        return None
    if not (untold := [name for name in needed if name in outage.voids or (as_seen and name in _MISSED)]):
        return None
    lost = "no ratio can" if len(untold) == len(METRICS) else f"{', '.join(untold)} cannot"
    days = f" for days after {to_date(outage.labelled_until)}" if outage.labelled_until >= FIRST_DAY else ""
    return f"{history.name}: {outage.cause}, so {lost} be told{days}. Load the labels that are missing."


def without_voided(history: History, now: datetime, rows: list[Row], last: int) -> list[Row]:
    """The counts stay, since they help to find the fault. A row without a day is a total up to `last`."""
    voided, outage = _with_derived(history.voided), label_outage(history, now)
    if not voided and outage is None:
        return rows
    figures = list(filter(None, map(_COLUMN.fullmatch, {column for row in rows for column in row})))
    empty = {figure[0] for figure in figures if figure[1] in voided}
    starved, until = empty, LAST_DAY
    if outage:
        # An estimate allows for the misses that have not come, and what scores alone let us expect needs no labels.
        lost = {None: _with_derived([*outage.voids, *_MISSED]), "_estimate": set(outage.voids), "_expected": set()}
        lost["_estimate"].update(("cost", "amount_wrongly_flagged") if outage.voids else ())
        starved = empty | {figure[0] for figure in figures if figure[1] in lost[figure[2]]}
        until = outage.labelled_until
    return [
        row | dict.fromkeys((starved if (to_day(row["day"]) if row["day"] else last) > until else empty) & row.keys())
        for row in rows
    ]


def _with_derived(metrics: Collection[str]) -> set[str]:
    return {*metrics, *(_DERIVED if {*metrics}.intersection(MAIN_RATIOS) else ())}
