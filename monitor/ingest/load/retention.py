"""`keep_days`: old days lose their rows, and their tallies are frozen."""

from datetime import datetime
from typing import NamedTuple

import numpy as np

from monitor import days, formatting
from monitor.evaluate.counts import N
from monitor.evaluate.history import History
from monitor.evaluate.late.delay import LONGEST_LOOK_BACK, RARE_AFTER_DAYS
from monitor.evaluate.late.maturity import first_provisional
from monitor.evaluate.late.taper import MIN_WATCHED_DAYS
from monitor.evaluate.plan import BY_DELAY
from monitor.result import RunResult
from monitor.store.alerts import read_alerts
from monitor.store.erasure import drop_rows
from monitor.store.matching import read_label_days
from monitor.store.runs import last_run
from monitor.store.sources import stored_sources
from monitor.store.tallies import freeze_days

# Rows outlast this share of each class's labels, by this factor, so that a delay which grows is still seen.
NEARLY_ALL, MARGIN = 0.995, 1.5
# More of the latest labels than this share may be waiting because their days are frozen.
MANY_WAITING, WAITING_DAYS = 0.02, 28


class Retention(NamedTuple):
    days: int | None
    """For how long a day must still take labels. None is for ever."""
    why: str | None = None
    """Why that is longer than `keep_days`."""


def retention(history: History, now: datetime) -> Retention:
    """No label shows its delay once its day is frozen, so the wait is settled before, and generously."""
    model, stored, span = history.model, history.stored, history.span()
    if model.keep_days is None or stored is None or span is None:
        return Retention(model.keep_days)
    if any(row["kind"] == "setup" for row in read_alerts(history.connection, [history.name], only_open=True)):
        return Retention(None, "the data contradicts the config")
    today, is_stated = days.day_of(now, history.plan.zone), model.maturity_days is not None
    advice = "If you know how long labels take, set `maturity_days`"
    if not is_stated and (today - span[0] <= RARE_AFTER_DAYS or (now - stored.first_run_at).days < MIN_WATCHED_DAYS):
        return Retention(None, f"it is too early to know how late labels can come. {advice}")
    longest = _longest_delay(history, today)
    waits = [
        Retention(model.keep_days),
        Retention(
            longest if is_stated else int(MARGIN * longest), f"labels take up to {formatting.plural(longest, 'day')}"
        ),
    ]
    if not is_stated and _many_wait(history, stored.id, today):
        waits.append(Retention(RARE_AFTER_DAYS, f"labels that match nothing may be for older days. {advice}"))
    return max(waits, key=lambda wait: wait.days or 0)


def _longest_delay(history: History, today: int) -> int:
    tallies = history.total(BY_DELAY, today - LONGEST_LOOK_BACK, today)
    dated, longest = tallies[(tallies.label >= 0) & (tallies.delay >= 0)], 0
    # Each outcome apart, since the few misses are the ones that come last.
    outcomes = history.outcomes(dated)
    for outcome in np.unique(outcomes):
        own = dated[outcomes == outcome]
        known = np.cumsum(np.bincount(own.delay, own.sums[:, N]))
        longest = max(longest, int(np.searchsorted(known, NEARLY_ALL * known[-1])))
    return longest


def _many_wait(history: History, model_id: int, today: int) -> bool:
    for source in stored_sources(history.connection, model_id):
        # Today's and yesterday's may only be ahead of their predictions.
        latest = [
            d for d in read_label_days(history.connection, source.id, today - WAITING_DAYS) if d.utc_day < today - 1
        ]
        if sum(day.unmatched for day in latest) > MANY_WAITING * sum(day.labels for day in latest):
            return True
    return False


def drop_old_rows(history: History, now: datetime, result: RunResult) -> None:
    """Freezing cannot be undone, so it spares days that may still get labels, and waits while a source is failing."""
    model, stored = history.model, history.stored
    if model.keep_days is None or stored is None or model.in_place:
        return
    today = days.day_of(now, history.plan.zone)
    if all(day in history.frozen for day in history.newest_by_day if day < today - model.keep_days):
        return
    names = {(role, source.name) for role, source in model.sources}
    if any(s.error and (s.role, s.name) in names for s in stored_sources(history.connection, stored.id)):
        return
    kept, why = retention(history, now)
    if why:
        result.note(f"{history.name}: keeps rows for longer than `keep_days`, since {why}.")
    if kept is None:
        return
    kept_from = today - kept
    # Labels may still come for the newest days, should it be the clock that has jumped ahead.
    newest = days.day_start(max(history.newest_by_day), history.plan.zone)
    if before := last_run(history.connection):
        # Nor is one run's clock believed alone: the data or the run before must have got as far.
        kept_from = min(kept_from, days.day_of(max(newest, before.started_at), history.plan.zone) - kept)
    kept_from = min(kept_from, first_provisional(history, now), first_provisional(history, min(newest, now)))
    freeze_days(history.connection, stored.id, kept_from, history.plan.to_json())
    start = days.to_micros(days.day_start(kept_from, history.plan.zone))
    if dropped := drop_rows(history.connection, stored.id, start):
        result.note(
            f"{history.name}: dropped {dropped:,} predictions from before {formatting.day(kept_from)} "
            "(`keep_days`), and kept their counts."
        )
