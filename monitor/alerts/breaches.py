"""A breach is a day under a floor. This finds, records and lists them."""

from dataclasses import dataclass
from datetime import date, datetime

import numpy as np

from monitor import formatting
from monitor.alerts.floors import floor_key, misses
from monitor.config.model import Floor
from monitor.config.values import term
from monitor.days import FIRST_DAY, LAST_DAY, day_of, to_date, to_day
from monitor.errors import StaleCounts
from monitor.evaluate.counts import Counts
from monitor.evaluate.coverage import rests_on_confirmations
from monitor.evaluate.figures import Row, count_cells
from monitor.evaluate.history import History
from monitor.evaluate.late.delay import learn_delay
from monitor.evaluate.late.estimates import estimate
from monitor.evaluate.late.maturity import first_provisional
from monitor.evaluate.plan import by_segment
from monitor.evaluate.tallies import TallySource
from monitor.evaluate.voided import label_outage
from monitor.formatting import plural
from monitor.result import RunResult
from monitor.store.alerts import read_breaches, replace_breaches

COUNTS = ("tp", "fp", "fn", "tn")
BREACH_COLUMNS = (
    *("model", "day", "metric", "value", "min", "max", "threshold", "class", "segment_column", "segment"),
    *(*COUNTS, "provisional"),
)
# A day with this share of its confirmations waits for no more.
CONFIRMED = 0.95
# Confirmations slip by a day, whatever was learned of them.
SLIP_DAYS = 1


@dataclass(frozen=True)
class Breach:
    day: int
    segment: str | None
    value: float
    tp: float
    fp: float
    fn: float
    tn: float

    def to_stored(self, key: str, floor: Floor) -> Row:
        return (
            {"day": to_date(self.day), "floor": key, "metric": floor.metric, "min": floor.min, "max": floor.max}
            | {"threshold": floor.threshold, "class": floor.class_, "segment_column": floor.column}
            | {"segment": self.segment, "value": self.value, "tp": self.tp, "fp": self.fp, "fn": self.fn, "tn": self.tn}
        )


def _floor_counts(tallied: TallySource, floor: Floor, first: int, last: int) -> tuple[list[str | None], Counts]:
    """A floor's segments ([None] for the whole model), and their counts shaped (day, segment)."""
    class_ = tallied.model.class_code(floor.class_)
    if floor.column is None:
        return [None], tallied.daily(first, last, tallied.plan.oriented(floor.threshold), class_)[:, None]
    values, counts = tallied.split(
        by_segment(floor.column), first, last, tallied.plan.oriented(floor.threshold), class_
    )
    if floor.segment is None:
        return values, counts
    # YAML and spreadsheets respell values such as TRUE and 1.0.
    wanted = floor.segment[floor.column]
    chosen = np.array([term(value) == term(wanted) for value in values], bool)
    return [wanted], counts[:, chosen].total(axis=1)[:, None]


def find_breaches(tallied: TallySource, floor: Floor, first: int, last: int, now: datetime) -> list[Breach]:
    """In order of day, then segment. Today counts as it stands; later days are not judged."""
    span = tallied.span()
    if span is None:
        return []
    first, last = max(first, span[0]), min(last, span[1], day_of(now, tallied.plan.zone))
    found = []
    # A year at a time, so that one stray row from 1970 does not cost a cell for every day and segment since.
    for start in range(first, last + 1, 366):
        segments, counts = _floor_counts(tallied, floor, start, min(start + 365, last))
        # Where blocking only bounds a ratio, it breaches if even its best case does.
        values = counts.supposing(right=True).ratio(floor.metric)
        days, places = np.nonzero(misses(floor, values))
        under = counts[days, places]
        figures = np.stack([values[days, places], under.tp, under.fp, under.fn, under.tn], axis=-1).tolist()
        found += [
            Breach(start + day, segments[place], *figure)
            for day, place, figure in zip(days.tolist(), places.tolist(), figures, strict=True)
        ]
    return found


def awaiting_labels(tallied: TallySource, floor: Floor, now: datetime) -> set[int]:
    """The days on which a breach is no news: its confirmations are still due, and may well lift it."""
    delay = learn_delay(tallied, now)
    if not delay.confirming:
        return set()
    newest = set(range(delay.today - SLIP_DAYS, delay.today + 1))
    days = np.arange(delay.today - delay.maturity_days, delay.today + 1)
    due = np.min([delay.known(each, days) for each in delay.confirming], axis=0) < CONFIRMED
    if delay.tapers and delay.confirming & delay.unlearned and rests_on_confirmations(floor):
        return newest | set(days.tolist())
    if not (due & (days < min(newest))).any():
        return newest
    asked = (
        int(days[0]),
        delay.today,
        floor.metric,
        tallied.plan.oriented(floor.threshold),
        tallied.model.class_code(floor.class_),
    )
    if final := estimate(tallied, now, *asked):
        due &= ~misses(floor, final.high if floor.max is None else final.low)
    return newest | set(days[due].tolist())


def _to_store(history: History, first: int, last: int, now: datetime) -> list[Row]:
    outage = label_outage(history, now)
    ends = dict.fromkeys(outage.voids, min(last, outage.labelled_until)) if outage else {}
    return [
        breach.to_stored(key, floor)
        for key, floor in {floor_key(floor): floor for floor in history.model.floors}.items()
        if floor.metric not in history.voided
        for breach in find_breaches(history, floor, first, ends.get(floor.metric, last), now)
    ]


def record_breaches(history: History, since_day: int | None, now: datetime, result: RunResult) -> list[Row]:
    """Write a model's breaches afresh from the first day that can have changed. Returns those that have gone."""
    if since_day is None or history.stored is None:
        return []
    rows = _to_store(history, since_day, LAST_DAY, now)
    before = read_breaches(history.connection, history.stored.id, to_date(since_day), to_date(LAST_DAY))
    if rows or before:
        replace_breaches(history.connection, history.stored.id, to_date(since_day), rows)
    for days, said in zip(_changed_days(history, before, rows, now), ("recorded", "withdrew"), strict=True):
        if days:
            result.note(
                f"{history.name}: {said} breaches on {plural(len(days), 'day')}, "
                f"{'the latest ' * (len(days) > 1)}{formatting.day(max(days))}. "
                "`monitor breaches` lists those that stand."
            )
    standing = set(map(_identity, rows))
    return [row for row in before if _identity(row) not in standing]


def _changed_days(history: History, before: list[Row], rows: list[Row], now: datetime) -> tuple[set[date], set[date]]:
    """The days with a new breach, and those with one withdrawn. One that comes and goes with its
    confirmations is neither."""
    assert history.stored is not None
    old, new = ({_identity(row): row["day"] for row in each} for each in (before, rows))
    withdrawn = {day for key, day in old.items() if key not in new}
    if (before or rows) and learn_delay(history, now).confirming:
        # What was too young to be told at the last run is told once it stands.
        untold_from = to_date((history.stored.published_day or LAST_DAY) - SLIP_DAYS)
        old = {key: day for key, day in old.items() if day < untold_from}
        settled_before = to_date(first_provisional(history, now) - SLIP_DAYS - 1)
        withdrawn = {day for day in withdrawn if day < settled_before}
    floors = {floor_key(floor): floor for floor in history.model.floors}
    fresh = [row for row in rows if _identity(row) not in old]
    awaiting = {key: awaiting_labels(history, floors[key], now) for key in {row["floor"] for row in fresh}}
    return {row["day"] for row in fresh if to_day(row["day"]) not in awaiting[row["floor"]]}, withdrawn


def _identity(breach: Row) -> tuple[object, ...]:
    """A breach stays the same one when its floor's bound or paging is edited."""
    return tuple(breach[name] for name in ("day", "metric", "threshold", "class", "segment_column", "segment"))


def breach_rows(history: History, now: datetime, first: int = FIRST_DAY, last: int = LAST_DAY) -> list[Row]:
    """A model's recorded breaches by day. Each row also has `floor`, its floor's key."""
    if history.stored is None:
        return []
    if history.stale:
        raise StaleCounts(history.stale)
    places = {floor_key(floor): place for place, floor in enumerate(history.model.floors)}
    if history.as_of:
        stored = _to_store(history, first, last, now)
    else:
        stored = read_breaches(history.connection, history.stored.id, to_date(first), to_date(last))
    stored = [row for row in stored if row["floor"] in places]
    provisional_from = to_date(first_provisional(history, now)) if stored else None
    stored.sort(key=lambda row: (row["day"], places[row["floor"]], row["segment"] or ""))
    for row in stored:
        row |= {"model": history.name, "provisional": row["day"] >= provisional_from}
        row |= dict(zip(COUNTS, count_cells(np.array([row[name] for name in COUNTS])), strict=True))
    return [{name: row[name] for name in (*BREACH_COLUMNS, "floor")} for row in stored]
