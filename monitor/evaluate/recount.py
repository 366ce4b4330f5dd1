"""Keeps stored tallies in step with the config: a full recount when the plan changes, and `keep_days`."""

from datetime import datetime

import sqlalchemy as sa

from monitor import days
from monitor.config import Config
from monitor.evaluate.history import History
from monitor.evaluate.maturity import first_provisional
from monitor.evaluate.plan import Plan
from monitor.outcome import Outcome
from monitor.store.database import Database
from monitor.store.erasure import drop_rows
from monitor.store.models import StoredModel, add_model, update_model
from monitor.store.tallies import add_tallies, clear_tallies, freeze_days


def follow_config(
    config: Config, database: Database, name: str, stored: StoredModel | None, now: datetime, outcome: Outcome
) -> StoredModel:
    """The stored model, registered if it is new and counted again if its plan has changed."""
    model = config.models[name]
    if stored and Plan.of(model, config.timezone, Plan.from_json(stored.plan)).to_json() == stored.plan:
        return stored
    with database.write() as connection:
        if stored is None:
            return add_model(connection, name, Plan.of(model, config.timezone).to_json(), model.segments, now)
        history = History(connection, config, name, stored)
        newest, today = history.newest(now), days.day_of(now, config.timezone)
        # On old data a new threshold is an experiment. On fresh data it is a deploy.
        is_fresh = newest is not None and now - newest <= model.stale_after
        earlier, plan = (
            history.plan,
            Plan.of(model, config.timezone, history.plan, today if is_fresh else None),
        )
        order = list(dict.fromkeys([*stored.segment_order, *model.segments]))
        stored = update_model(connection, stored.id, plan=plan.to_json(), segment_order=order)
        if history.span() is None:
            return stored
        recount(connection, stored)
        frozen = list(history.frozen)
        if frozen and plan.zone != earlier.zone:
            # Rows that the new zone moves into a frozen day are in its tallies now, and must not be added again.
            drop_rows(connection, stored.id, days.bounds(frozen[-1], frozen[-1], plan.zone)[1])
    outcome.note(f"{name}: the config changed, so its stored history was counted again.")
    if (
        isinstance(model.threshold, float)
        and plan.live_days[1:][-1:] == [today]
        and earlier.live_on(today) != model.threshold
    ):
        outcome.note(
            f"{name}: threshold {model.threshold:g} is live from {days.to_date(today)}; earlier days keep "
            f"{plan.live_on(today - 1):g}. To restate them, write dates: threshold: {{2020-01-01: {model.threshold:g}}}."
        )
    if frozen:
        changed = ", ".join(sorted({_KEYS[k] for k, v in plan.to_json().items() if v != getattr(earlier, k)}))
        outcome.note(
            f"{name}: the days up to {days.to_date(frozen[-1])} have no rows left (`keep_days`), so they keep "
            f"the {changed} that they were counted with. What their tallies cannot answer exactly is left out."
        )
    return stored


_KEYS = {
    "zone": "timezone",
    "score_range": "score_range",
    "tracked": "thresholds",
    "live_days": "thresholds",
    "live_thresholds": "thresholds",
    "label_codes": "label values",
    "flagged": "flagged decisions",
    "segments": "segments",
    "holdout_rate": "holdout",
}


def recount(connection: sa.Connection, stored: StoredModel) -> None:
    """Count every day that has rows afresh."""
    from monitor.evaluate.batch import BatchCounter
    from monitor.evaluate.engine import open_duck
    from monitor.evaluate.stored_rows import with_progress
    from monitor.store.rows import Rows

    rows = Rows(connection, stored)
    clear_tallies(connection, stored.id)
    with open_duck() as duck:
        counter = BatchCounter(duck, stored, Plan.from_json(stored.plan), rows.columns)
        for predictions, labels in with_progress(
            rows.between(0, (days.LAST_DAY + 1) * days.DAY), stored.name, None
        ):
            counter.add_stored(predictions, labels)
        add_tallies(connection, stored.id, counter.changes(), counter.newest())


def drop_old_rows(history: History, now: datetime, outcome: Outcome) -> None:
    """Drop the rows of days past `keep_days`, and freeze their tallies. Days that still wait for labels stay."""
    if history.model.keep_days is None or history.stored is None or history.model.in_place:
        return
    kept_from = days.day_of(now, history.plan.zone) - history.model.keep_days
    if all(day in history.frozen for day in history.newest_by_day if day < kept_from):
        return
    kept_from = min(kept_from, first_provisional(history, now))
    freeze_days(history.connection, history.stored.id, kept_from, history.plan.to_json())
    start = days.to_micros(days.day_start(kept_from, history.plan.zone))
    if dropped := drop_rows(history.connection, history.stored.id, start):
        outcome.note(
            f"{history.name}: dropped {dropped:,} predictions from before {days.to_date(kept_from)} "
            "(`keep_days`), and kept their counts."
        )
