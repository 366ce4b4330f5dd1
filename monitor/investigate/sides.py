"""The two sides of a comparison: models, segment values or periods."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from monitor import formatting
from monitor.clock import period
from monitor.config.values import suggest, term
from monitor.days import FIRST_DAY, LAST_DAY, DayRange, to_date
from monitor.errors import MonitorError, UsageError
from monitor.evaluate.answering import check_segment
from monitor.evaluate.counts import Counts
from monitor.evaluate.history import History
from monitor.evaluate.late.maturity import first_provisional
from monitor.evaluate.plan import BY_DAY, by_segment
from monitor.evaluate.tallies import Ints, Tallies
from monitor.evaluate.versions import eras
from monitor.formatting import segment_value
from monitor.investigate.answer import USUAL_DAYS, final_days, latest_days, stored_days

_RANGE = ".."


@dataclass(frozen=True)
class Side:
    name: str
    history: History
    days: DayRange
    segment: tuple[str, str] | None = None
    """A column and its value."""
    note: str | None = None
    """Why it has fewer days than usual."""

    @property
    def title(self) -> str:
        """In a sentence. `name` is what the command line takes."""
        return self.name if self.segment or self.name == self.history.name else formatting.days(*self.days)

    @property
    def has_rows(self) -> bool:
        return not self.history.model.in_place and not self.overlaps(self.history.frozen)

    def overlaps(self, days: Iterable[int]) -> bool:
        return any(self.days[0] <= day <= self.days[1] for day in days)

    def daily(self, class_: int | None) -> Counts:
        """As it ran."""
        if self.segment is None:
            return self.history.daily(*self.days, None, class_)
        tallies = self.history.exact(by_segment(self.segment[0]), *self.days, None)
        tallies = tallies[tallies.value == self.segment[1]]
        return self.history.count(tallies, tallies.day - self.days[0], self.days[1] - self.days[0] + 1, None, class_)

    def tallies(self) -> Tallies:
        if self.segment is None:
            return self.history.total(BY_DAY, *self.days)
        tallies = self.history.total(by_segment(self.segment[0]), *self.days)
        return tallies[tallies.value == self.segment[1]]


def choose_sides(
    histories: Sequence[History], now: datetime, first: int, last: int, names: Sequence[str], by: str | None
) -> tuple[Side, Side]:
    """`names` are values of `by`, or two of `histories`, or periods written FIRST..LAST."""
    if len(names) not in (0, 2):
        raise UsageError("name two things to compare: two models, two values of --by, or two periods.")
    if by is not None:
        able = [history for history in histories if by in history.model.segments] or histories
        return _values(only_model(able), now, first, last, by, names)
    models = {history.name: history for history in histories}
    if names and not set(names) & set(models) and all(name[:1].isdigit() for name in names):
        if (first, last) != (FIRST_DAY, LAST_DAY):
            raise UsageError("two periods need no --from or --to. Leave those out.")
        history = only_model(histories)
        return _periods(history, *(stored_days(history, now, *_named_period(name)) for name in names))
    if not names and len(models) != 2:
        history = only_model(histories)
        start, end = _usual_days(history, now, first, last)
        if (span := stored_days(history, now))[0] >= start:
            raise MonitorError(
                f"{history.name}: history covers {formatting.days(*span)}, so no period comes before this one. "
                "Give a later --from, or name two periods: FIRST..LAST FIRST..LAST."
            )
        return _periods(history, (max(2 * start - end - 1, span[0]), start - 1), (start, end))
    for name in set(names) - set(models):
        raise UsageError(f"no model '{name}' to compare. {suggest(name, models)} For segment values add --by.")
    one, other = (models[name] for name in names or models)
    return _models(one, other, now, first, last)


def only_model(histories: Sequence[History]) -> History:
    if len(histories) != 1:
        names = ", ".join(history.name for history in histories[:10])
        raise UsageError(f"this question is about one model. Name it with --model: {names or 'the config has none'}.")
    return histories[0]


def _named_period(text: str) -> DayRange:
    start, _, end = text.partition(_RANGE)
    return period(start, end or start)


def _usual_days(history: History, now: datetime, first: int, last: int) -> DayRange:
    """Days that are asked for are kept. Otherwise final ones are preferred."""
    unasked = (first, last) == (FIRST_DAY, LAST_DAY)
    return (unasked and final_days(history, now)) or latest_days(history, now, first, last)


def _periods(history: History, *periods: DayRange) -> tuple[Side, Side]:
    one, other = (Side(_RANGE.join(str(to_date(day)) for day in sorted({*days})), history, days) for days in periods)
    return one, other


def _models(one: History, other: History, now: datetime, first: int, last: int) -> tuple[Side, Side]:
    if set(map(term, one.model.classes or ())) != set(map(term, other.model.classes or ())):
        raise UsageError(f"{one.name} and {other.name} have different `classes`, so they cannot be compared.")
    spans = [stored_days(history, now, first, last) for history in (one, other)]
    days = [np.flatnonzero(h.daily(*span).volume) + span[0] for h, span in zip((one, other), spans, strict=True)]
    until = min(first_provisional(history, now) for history in (one, other))
    periods = _shared_days(days, until, first, last)
    notes: list[str | None] = [None, None]
    # The last final days may be those of an earlier model, which is not the one that would be promoted.
    ends = [int(each[-1]) for each in days]
    ends = [min(ends)] * 2 if periods[0] == periods[1] else ends
    for place, history in enumerate((one, other) if first == FIRST_DAY else ()):
        if change := _latest_change(history, periods[place][0], ends[place]):
            days[place] = days[place][days[place] >= change[0]]
            notes[place] = f"Earlier days are left out, since for {history.name} {change[1]}."
    periods = _shared_days(days, until, first, last)
    return Side(one.name, one, periods[0], note=notes[0]), Side(other.name, other, periods[1], note=notes[1])


def _latest_change(history: History, after: int, last: int) -> tuple[int, str] | None:
    """The day of a retrain or a new threshold, and its words."""
    changes = [(each.day, each.text) for each in eras(history, after, last).changes]
    changes += [(day, f"the threshold changed on {formatting.day(day)}") for day in history.plan.live_days[1:]]
    return max((change for change in changes if after < change[0] <= last), default=None)


def _values(
    history: History, now: datetime, first: int, last: int, column: str, names: Sequence[str]
) -> tuple[Side, Side]:
    check_segment(history, column)
    start, end = stored_days(history, now, first, last)
    spans = history.value_days(by_segment(column), start, end)
    if not names and len(spans) != 2:
        raise UsageError(f"{history.name}: {column} has {len(spans)} values. Name the two to compare.")
    names = names or sorted(spans, key=lambda value: (spans[value], value))
    for name in set(names) - set(spans):
        raise UsageError(f"{history.name}: {column} is never '{name}' in this period. {suggest(name, spans)}")
    days = [np.arange(spans[name][0], spans[name][1] + 1) for name in names]
    periods = _shared_days(days, first_provisional(history, now), first, last)
    one, other = (
        Side(segment_value(name), history, each, (column, name)) for name, each in zip(names, periods, strict=True)
    )
    return one, other


def _shared_days(days: Sequence[Ints], until: int, first: int, last: int) -> list[DayRange]:
    """The same period for both if they ran side by side; if one replaced the other, each one's own."""
    both = np.intersect1d(days[0], days[1])
    # The day of a switch-over is no trial side by side.
    periods = []
    for own in [both, both] if len(both) > 1 else days:
        if not len(own):
            raise MonitorError("one side has no predictions in this period. Check --from and --to.")
        if (first, last) == (FIRST_DAY, LAST_DAY) and own[0] < until:
            own = own[own < until]
        start = own[0] if first != FIRST_DAY else max(own[0], own[-1] - USUAL_DAYS + 1)
        periods.append((int(start), int(own[-1])))
    return periods
