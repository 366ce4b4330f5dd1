"""Replays stored history, as it was known at the end of each day, through the judging that a run uses."""

from bisect import bisect_left, bisect_right
from dataclasses import replace
from datetime import datetime

from monitor.alerts.alert import Alert, AlertKind
from monitor.alerts.checks import find_problems
from monitor.alerts.checks.problem import Observed
from monitor.alerts.freshness import ARRIVALS_KEPT, Health, read_health
from monitor.alerts.judge import judge
from monitor.alerts.listings import was_open
from monitor.days import FIRST_DAY, HOUR, LAST_DAY, day_of, day_start, to_micros, to_moment
from monitor.errors import StaleCounts
from monitor.evaluate.figures import Row
from monitor.evaluate.history import History
from monitor.evaluate.late.maturity import maturity_days
from monitor.evaluate.late.replay import as_known_on
from monitor.progress import with_progress
from monitor.store.runs import run_times

COLUMNS = ("model", "kind", "metric", "state", "opened_at", "resolved_at", "value", "bound", "summary", "resolution")
# An alert that is firing on the first day asked for opened before it.
LEAD_IN_DAYS = 60
EVERY_ARRIVAL = 24 * LAST_DAY


def backtest_rows(history: History, now: datetime, first: int = FIRST_DAY, last: int = LAST_DAY) -> list[Row]:
    rows = (alert.to_row() for alert in backtest(history, now, first, last))
    return [{name: row[name] for name in COLUMNS} for row in rows]


def backtest(history: History, now: datetime, first: int = FIRST_DAY, last: int = LAST_DAY) -> list[Alert]:
    """The alerts that would have been open in these days, as they stood on the last. Each is as it opened."""
    if history.stale:
        raise StaleCounts(history.stale)
    zone, today = history.plan.zone, day_of(now, history.plan.zone)
    filled = [day for day in history.newest_by_day if day <= today]
    if not filled:
        return []
    # After its last prediction a model changes only by late labels, and by being found missing.
    tail = max(maturity_days(history, now), history.model.stale_after.days + 1)
    replayed = sorted({later for day in filled for later in range(day, day + tail + 1)})
    replayed = [day for day in replayed if first - LEAD_IN_DAYS <= day <= min(last, today)]
    whole, runs = read_health(history, now, EVERY_ARRIVAL), run_times(history.connection)
    latest: dict[tuple[AlertKind, str], Alert] = {}
    raised: dict[tuple[AlertKind, str, datetime], Alert] = {}
    for day in with_progress(replayed, history.name, len(replayed), lambda _: 1, "days"):
        moment = min(day_start(day + 1, zone), now)
        health = _health_on(history, whole, filled, day, moment, runs)
        known = as_known_on(history, day)
        for change in judge(known, health, latest, moment, problems=find_problems(Observed(known, moment))):
            alert = latest[change.alert.kind, change.alert.key] = change.alert
            opening = raised.get((alert.kind, alert.key, alert.opened_at), alert)
            ending = replace(opening, resolved_at=alert.resolved_at, resolution=alert.resolution)
            raised[alert.kind, alert.key, alert.opened_at] = ending
    return [alert for alert in raised.values() if was_open(alert, first, LAST_DAY, zone)]


def _health_on(
    history: History, whole: Health, filled: list[int], day: int, moment: datetime, runs: list[datetime]
) -> Health:
    """The past errors and newest predictions of each source are not kept, and so not replayed."""
    started, feeds = day_start(filled[0], history.plan.zone), []
    last_run = runs[ran - 1] if (ran := bisect_right(runs, moment)) else None
    for whole_feed in whole.feeds:
        hour = -(-to_micros(moment) // HOUR)
        # Up to its first load a feed's arrivals are its labels' dates. After that they are the times of our runs.
        if last_run and last_run >= whole_feed.watched_since:
            feed, hour = replace(whole_feed, read_at=last_run), max(hour, to_micros(last_run) // HOUR + 1)
        else:
            feed = replace(whole_feed, watched_since=min(whole_feed.watched_since, started))
        if known := bisect_left(feed.arrivals, hour):
            feeds.append(replace(feed, arrivals=feed.arrivals[max(known - ARRIVALS_KEPT, 0) : known]))
    newest = history.newest_by_day[filled[bisect_left(filled, day + 1) - 1]]
    # The end of old history is no outage: it counts from the real first run.
    first_run = whole.first_run_at if day >= filled[-1] else started
    return Health(first_run, min(to_moment(newest), moment), whole.days, [], feeds)
