"""The `no_data` rule for segments: sizeable values whose rows stop while the others go on."""

import math
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np

from monitor import formatting
from monitor.alerts.alert import SEGMENTS, Finding, LatestAlerts
from monitor.alerts.facts import NoDataFacts, StoppedSegment
from monitor.alerts.freshness import Health
from monitor.alerts.rules.flag_rate.baseline import NEW_USUAL_DAYS, REFERENCE_DAYS, WEEK
from monitor.alerts.rules.whole_days import SIZEABLE, last_whole_day
from monitor.days import to_date, to_day
from monitor.evaluate.counts import Floats
from monitor.evaluate.grouping import rows_by_day
from monitor.evaluate.plan import OTHER, by_segment
from monitor.evaluate.tallies import TallySource

# Shares of a value's mean day. Under the first it is quiet, which even a holiday is not. Over the second it is active.
QUIET, ACTIVE = 0.02, 0.2
MIN_ROWS = 20


def judge_segments(
    tallied: TallySource, health: Health, latest: LatestAlerts, now: datetime, is_down: bool
) -> list[Finding]:
    """Those that stop together share an alert. `is_down` says that an outage of a source would explain any."""
    model = tallied.model
    firing = {
        key: (alert, alert.facts.segments)
        for (_, key), alert in latest.items()
        if isinstance(alert.facts, NoDataFacts) and alert.facts.segments and not alert.resolved_at
    }
    if is_down or health.newest is None or not health.is_fresh(now, model.stale_after) or not model.segments:
        return [Finding("no_data", key, "unproven", "no fresh predictions") for key in firing]
    last, days = last_whole_day(tallied, health.newest, now), math.ceil(model.stale_after / timedelta(days=1))
    volumes = {column: _Volumes(tallied, column, last) for column in model.segments}
    named = {(each.column, each.segment) for _, known in firing.values() for each in known}
    # A retired version is no outage.
    found = (each for name, own in volumes.items() if name != model.version_column for each in own.stopped(days))
    new, findings = [each for each in found if (each.column, each.segment) not in named], []
    facts = NoDataFacts(newest=None, stale_after_hours=model.stale_after / timedelta(hours=1))
    for key, (alert, known) in firing.items():
        stopped = [each for each in known if each.column in volumes and not volumes[each.column].is_back(each)]
        stopped += [each for each in new if abs(each.since - known[0].since).days <= 1]
        new = [each for each in new if each not in stopped]
        if not stopped:
            ended = f"predictions are coming again for {_names(known)}"
        elif alert.acked_at and last - to_day(max(each.since for each in stopped)) >= NEW_USUAL_DAYS:
            ended = f"{_names(stopped)} now counts as retired, {NEW_USUAL_DAYS} days on"
        else:
            findings.append(_failing(key, stopped, facts))
            continue
        findings.append(Finding("no_data", key, "recovered", ended, facts=facts))
    return findings + ([_failing(f"{SEGMENTS}: {_names(new[:1])} since {new[0].since}", new, facts)] if new else [])


def _failing(key: str, stopped: list[StoppedSegment], facts: NoDataFacts) -> Finding:
    summary = f"no predictions for {_names(stopped)} since {formatting.day(min(each.since for each in stopped))}"
    details = [
        f"For {_names([each])} there were about {formatting.count(each.usual)} a day, and next to none since "
        f"{formatting.day(each.since)}."
        for each in stopped
    ]
    advice = "Other predictions go on. Check what feeds these, or acknowledge the alert if they have been retired."
    return Finding("no_data", key, "failing", summary, [*details, advice], replace(facts, segments=stopped))


def _names(segments: list[StoppedSegment]) -> str:
    return formatting.segment_names([(each.column, each.segment) for each in segments])


class _Volumes:
    """One column's predictions by day and value, up to the last whole day and what has come of the next."""

    def __init__(self, tallied: TallySource, column: str, last: int) -> None:
        self.column, self.first = column, last - REFERENCE_DAYS - NEW_USUAL_DAYS
        tallies = tallied.traffic(by_segment(column), self.first, last + 1)
        self.values, places = tallies.distinct()
        self.rows = rows_by_day(tallies, places, self.first, (last + 2 - self.first, len(self.values)))

    def is_back(self, segment: StoppedSegment) -> bool:
        if segment.segment not in self.values:
            return False
        return bool(self.rows[-2:, self.values.index(segment.segment)].max() > ACTIVE * segment.usual)

    def stopped(self, days: int) -> Iterator[StoppedSegment]:
        """The values that have missed so many of the days on which they have always had rows."""
        level = self.rows.sum(axis=0) / np.maximum(np.count_nonzero(self.rows, axis=0), 1)
        is_quiet = self.rows <= QUIET * level
        for place in np.flatnonzero(is_quiet[-2:].all(axis=0) & (level >= MIN_ROWS)).tolist():
            since = int(np.flatnonzero(~is_quiet[:, place])[-1]) + 1
            if self.values[place] != OTHER and (usual := self._usual_if_overdue(place, since, days)):
                day = to_date(self.first + since)
                yield StoppedSegment(column=self.column, segment=self.values[place], since=day, usual=round(usual))

    def _usual_if_overdue(self, place: int, since: int, days: int) -> float | None:
        rows, own = self.rows, self.rows[:, place]
        # Its last day with rows may have been cut short, and an outage of the whole model tells nothing.
        before = np.arange(max(since - 1 - REFERENCE_DAYS, 0), since - 1)
        before = before[rows[before].any(axis=1)]
        if len(before) < WEEK or len(rows) - 1 - since > NEW_USUAL_DAYS:
            return None
        if any(own[span].sum() < SIZEABLE * rows[span].sum() for span in (before, before[-WEEK:])):
            return None
        usual, missed, erratic, closes = float(own[before].mean()), 0, 0, False
        active = max(ACTIVE * usual, MIN_ROWS)
        for weekday in np.unique(before % WEEK):
            alike = rows[before[before % WEEK == weekday]]
            if alike[:, place].min() >= active:
                later = (day for day in range(since, len(rows) - 1) if day % WEEK == weekday)
                missed += sum(_is_lost(rows[day], np.median(alike, axis=0), place) for day in later)
            elif alike[:, place].max() >= active:
                erratic += int((alike[:, place] <= QUIET * usual).sum())
            closes |= bool(alike[:, place].max() <= QUIET * usual)
        # A value that has skipped days before may skip as many again, and one that shuts each week may for a holiday.
        return usual if missed >= days + max(erratic, closes) else None


def _is_lost(day: Floats, usual: Floats, place: int) -> bool:
    """Whether a value's rows are missing while the others go on, and have not turned up under another name."""
    taken_over = (day - usual >= usual[place] / 2) & (day >= 1.5 * usual)
    return bool(day.sum() > ACTIVE * (usual.sum() - usual[place]) and not taken_over.any())
