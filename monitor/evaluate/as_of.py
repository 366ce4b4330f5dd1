"""A model's history with only the predictions and labels that were known at a past time.

The days that have changed since are counted again from their rows. The others keep their stored tallies.
"""

from copy import copy
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cached_property
from itertools import groupby

import numpy as np

from monitor import formatting
from monitor.days import (
    DAY,
    FIRST_DAY,
    LONGEST_DELIVERY_DAYS,
    DayRange,
    day_of,
    to_date,
    to_micros,
    to_moment,
)
from monitor.errors import MonitorError, StaleCounts
from monitor.evaluate.answering import recount
from monitor.evaluate.history import History
from monitor.evaluate.late.delay import learn_delay
from monitor.evaluate.late.maturity import maturity_days
from monitor.evaluate.late.replay import as_known_on
from monitor.evaluate.plan import BY_DAY, BY_DELAY, Plan
from monitor.evaluate.reviews.codes import DRAWN
from monitor.evaluate.sql.as_of import is_known, is_read_later
from monitor.evaluate.tallies import Tallies, TallySource
from monitor.store.in_place import read_checkpoint
from monitor.store.matching import labelled_days
from monitor.store.runs import last_run, runs_between
from monitor.store.schema import labels
from monitor.store.sources import stored_sources
from monitor.store.watermarks import watermark_at


def seen_at(history: History, when: datetime, asked: DayRange, as_of: bool) -> History:
    """As known then: if `as_of` asks for that, or if later runs have stored what came after `when`."""
    if history.stored is None or not history.span() or (history.stale and not as_of):
        return history
    if history.stale:
        raise StaleCounts(history.stale)
    run = last_run(history.connection)
    is_past = run is not None and when < run.started_at
    if not as_of and not (is_past and (_made_after(history, when) or learn_delay(history, when).ahead)):
        return history
    plan = _plan_at(history, when)
    if why := _why_undated(history, plan, asked, as_of, max(when, run.started_at) if run else when):
        raise MonitorError(
            f"{history.name}: which labels were known on {formatting.moment(when, plan.zone)} cannot be told, "
            f"since some have no date and {why}. Give their source a `labelled_at` column."
        )
    if history.reviews and (redrawn := _redrawn(history, plan, asked)):
        raise MonitorError(
            f"{history.name}: what the review sample stood for on {formatting.moment(when, plan.zone)} cannot be told, "
            f"since a later draw has weighed it anew. Ask for days from {to_date(max(redrawn) + 1)} on (--from)."
        )
    return _PastHistory(history, when, plan, asked)


def _made_after(history: History, when: datetime) -> bool:
    return max(history.newest_by_day.values()) > to_micros(when)


def _plan_at(history: History, when: datetime) -> Plan:
    """What the next runs read was not known yet, whatever its dates. Runs that load history go by the dates."""
    assert history.stored is not None
    connection, model_id, instant = history.connection, history.stored.id, to_micros(when)
    plan = replace(history.plan, as_of=instant, made_by=instant)
    # No record is kept of when a label in place came, so its predictions go by their dates too.
    if history.model.in_place or when < history.stored.first_run_at:
        return plan
    soon = when + timedelta(days=LONGEST_DELIVERY_DAYS)
    runs = set(runs_between(connection, when, soon))
    sources = stored_sources(connection, model_id)
    runs -= {source.first_run for source in sources if source.role == "labels" and source.added_run in runs}
    runs -= {read_checkpoint(connection, model_id).get("handed_over_in")}
    series = ([run for _, run in each] for _, each in groupby(enumerate(sorted(runs)), lambda at: at[1] - at[0]))
    made_by = min(instant, watermark_at(connection, model_id, when, soon) or instant)
    return replace(plan, made_by=made_by, later_runs=[[each[0], each[-1]] for each in series])


def _why_undated(history: History, plan: Plan, asked: DayRange, as_of: bool, latest: datetime) -> str | None:
    """A label without a date is known from when it was read, which says nothing of history that was loaded at once."""
    assert history.stored is not None and plan.as_of is not None
    when = to_moment(plan.as_of)
    first, last = asked[0], min(asked[1], day_of(when, plan.zone))
    in_own_rows = history.has("label") and not history.has("labelled_at")
    may_be_late = in_own_rows and maturity_days(history, latest) > 0
    if history.model.in_place:
        tallies = history.tallies(BY_DELAY, first, last)
        if may_be_late or (in_own_rows and as_of) or ((tallies.label >= 0) & (tallies.delay < 0)).any():
            return "`in_place` keeps no record of when they came"
        return None
    undated = labels.c.known_at.is_(None) & (labels.c.labelled_at > plan.as_of) & ~is_read_later(labels, plan)
    is_loaded_later = may_be_late and when < history.stored.first_run_at
    if is_loaded_later or labelled_days(history.connection, history.stored.id, (first, last), undated):
        return "they were first read later"
    return None


def _redrawn(history: History, plan: Plan, asked: DayRange) -> set[int]:
    """The UTC days that have had a draw both before and since."""
    assert history.stored is not None
    drawn, known = labels.c.label.in_(DRAWN), is_known(labels, plan)
    before, since = (labelled_days(history.connection, history.stored.id, asked, drawn & at) for at in (known, ~known))
    return {*before} & {*since}


class _PastHistory(History):
    def __init__(self, whole: History, when: datetime, plan: Plan, asked: DayRange) -> None:
        super().__init__(whole.connection, whole.config, whole.name, whole.stored, whole.recounter)
        self.whole, self.plan, self.as_of, self.stale = copy(whole), plan, when, None
        # Its tallies are wanted as they were counted, to be weighed by the review sample of that time.
        self.whole.reviews = None
        self._today, self._made_by = day_of(when, plan.zone), plan.made_by or 0
        # Days outside the question whose rows are gone bear only on the estimates, which a replay serves well enough.
        self._replay = as_known_on(self.whole, self._today)
        self._recounted = self._recount(asked)

    def _changed_days(self) -> set[int]:
        """Those that have had a prediction or a label since."""
        assert self.stored is not None
        tallies = self.whole.tallies(BY_DELAY, FIRST_DAY, self._today)
        is_late = (tallies.label >= 0) & (tallies.delay >= 0) & (tallies.day + tallies.delay >= self._today)
        days = {*tallies.day[is_late].tolist()}
        days |= {day for day, newest in self.whole.newest_by_day.items() if newest > self._made_by}
        # Tallies have only the date of the label that won, and not when it was read.
        span = (FIRST_DAY, self._today + 1)
        for utc_day in labelled_days(self.connection, self.stored.id, span, ~is_known(labels, self.plan)):
            ends = (to_moment(utc_day * DAY), to_moment((utc_day + 1) * DAY - 1))
            days |= {day_of(end, self.plan.zone) for end in ends} - self.whole.frozen.keys()
        return {day for day in days if day <= self._today}

    def _count(self, days: set[int]) -> dict[DayRange, TallySource]:
        """From the first of these days to the last. Through the whole history, as this one has no tallies yet."""
        from monitor.evaluate.sql.relabelled import relabelled

        if not days:
            return {}
        first, last, counted = min(days), max(days), {}
        complete = min(last, day_of(to_moment(self._made_by), self.plan.zone) - 1)
        if first <= complete and (corrected := relabelled(self.whole, first, complete, self.plan)):
            counted[first, complete], first = corrected, complete + 1
        if first <= last:
            question = f"what was known on {formatting.moment(self.as_of, self.plan.zone)}"
            counted[first, last] = recount(self.whole, first, last, question, plan=self.plan)
        return counted

    def _recount(self, asked: DayRange) -> dict[DayRange, TallySource]:
        changed = self._changed_days()
        needed = {day for day in changed if asked[0] <= day <= asked[1]}
        if not self.model.in_place:
            dropped_until = max(self.whole.frozen, default=FIRST_DAY - 1)
            return self._count(needed | {day for day in changed if day > dropped_until})
        try:
            return self._count(changed)
        except MonitorError:
            if needed == changed:
                raise
        return self._count(needed)

    def _read(self, grouping: str, first: int, last: int) -> Tallies:
        parts, replayed = [], self._replay.tallies(grouping, first, last)
        for (start, end), counted in self._recounted.items():
            parts.append(counted.tallies(grouping, max(first, start), min(last, end)))
            replayed = replayed[(replayed.day < start) | (replayed.day > end)]
        tallies = Tallies.joined([replayed, *parts])
        return tallies[np.argsort(tallies.day, kind="stable")]

    @cached_property
    def _days(self) -> list[tuple[int, int, str | None]]:
        last = day_of(to_moment(self._made_by), self.plan.zone)
        last -= not len(self._read(BY_DAY, last, last))
        return [(day, min(newest, self._made_by), plan) for day, newest, plan in self.whole._days if day <= last]

    def total(self, grouping: str, first: int, last: int, threshold: float | None = None) -> Tallies:
        return self.exact(grouping, first, last, threshold)

    def value_days(self, grouping: str, first: int, last: int) -> dict[str, tuple[int, int]]:
        return self.whole.value_days(grouping, first, min(last, (self.span() or (0, FIRST_DAY - 1))[1]))
