"""Keeps stored tallies in step with the config: a full recount when the plan changes, as an upgrade may make it."""

from datetime import datetime

import sqlalchemy as sa

from monitor import days, formatting
from monitor.config import Config
from monitor.evaluate.counts import N
from monitor.evaluate.history import History
from monitor.evaluate.plan import BY_DAY, BY_DELAY, UNKNOWN_DELAY, Plan
from monitor.evaluate.reviews.codes import CODED, WEIGHTED_LABELS
from monitor.evaluate.tallies import Tallies
from monitor.result import RunResult
from monitor.store.database import Database
from monitor.store.erasure import drop_rows
from monitor.store.models import StoredModel, add_model, update_model
from monitor.store.tallies import add_tallies, clear_tallies, read_tallies


def follow_config(
    config: Config,
    database: Database,
    name: str,
    stored: StoredModel | None,
    now: datetime,
    result: RunResult,
    restate: bool = False,
) -> StoredModel:
    """The stored model, registered if it is new and counted again if its plan has changed.

    With `restate`, a new threshold holds for earlier days too.
    """
    model = config.models[name]
    if stored and lacks_codes(stored) and not model.in_place:
        with database.write() as connection:
            stored = allow_samples(connection, stored)
    if stored and Plan.of(model, config.timezone, earlier := Plan.from_json(stored.plan)) == earlier:
        return stored
    with database.write() as connection:
        if stored is None:
            return add_model(connection, name, Plan.of(model, config.timezone).to_json(), model.segments, now)
        history = History(connection, config, name, stored)
        newest, today = history.newest(now), days.day_of(now, config.timezone)
        # On old data a new threshold is an experiment. On fresh data it is a deploy.
        is_fresh = not restate and newest is not None and now - newest <= model.stale_after
        earlier = history.plan
        plan = Plan.of(model, config.timezone, earlier, today if is_fresh else None)
        order = list(dict.fromkeys([*stored.segment_order, *model.segments]))
        stored = update_model(connection, stored.id, plan=plan.to_json(), segment_order=order)
        if history.span() is None:
            return stored
        labelled = _labelled(connection, stored)
        recount(connection, stored)
        lost = labelled - _labelled(connection, stored) if plan.label_codes != earlier.label_codes else 0
        frozen = [] if model.in_place else list(history.frozen)
        if frozen and plan.zone != earlier.zone:
            # Rows that the new zone moves into a frozen day are in its tallies now, and must not be added again.
            drop_rows(connection, stored.id, days.bounds(frozen[-1], frozen[-1], plan.zone)[1])
    if not model.in_place:
        result.note(f"{name}: {why_counted_again(earlier, plan)}, so its stored history was counted again.")
    if lost > 0:
        result.note(f"{name}: {lost:,} stored labels have a value that the config no longer names, and are left out.")
    live = plan.oriented(model.threshold)
    if isinstance(model.threshold, float) and plan.live_on(today - 1) != live != earlier.live_on(today):
        result.note(
            f"{name}: threshold {model.threshold:g} is live from {formatting.day(today)}; earlier days keep theirs. "
            f"To restate them, give it a date: threshold: {{2020-01-01: {model.threshold:g}}}."
        )
    if frozen:
        changed = ", ".join(sorted({_KEYS[k] for k, v in plan.to_json().items() if v != getattr(earlier, k)}))
        result.note(
            f"{name}: the days up to {formatting.day(frozen[-1])} have no rows left, so they keep the {changed} "
            "that they were counted with. What their tallies cannot answer exactly is left out."
        )
    return stored


def lacks_codes(stored: StoredModel) -> bool:
    """Whether an earlier release counted its weighted labels, and so did not tell them from the others."""
    return WEIGHTED_LABELS in stored.filled and CODED not in stored.filled


def allow_samples(connection: sa.Connection, stored: StoredModel) -> StoredModel:
    """From its first weighted label or draw on, a model is counted in the detail that a review sample needs."""
    if CODED in stored.filled:
        return stored
    # Until a label has a weight, that detail only adds the feeds of undated labels.
    grouping = BY_DAY if lacks_codes(stored) else BY_DELAY
    tallies = Tallies.from_rows(grouping, read_tallies(connection, stored.id, grouping, days.FIRST_DAY, days.LAST_DAY))
    changing = tallies.day[(tallies.label >= 0) & (lacks_codes(stored) or tallies.value == UNKNOWN_DELAY)]
    stored = update_model(connection, stored.id, filled=sorted({*stored.filled, WEIGHTED_LABELS, CODED}))
    if len(changing):
        recount(connection, stored, int(changing.min()), int(changing.max()))
    return stored


def why_counted_again(earlier: Plan, plan: Plan) -> str:
    is_upgrade = plan.version != earlier.version and plan.has_settings_of(earlier)
    return "this release counts in more detail" if is_upgrade else "the config changed"


def _labelled(connection: sa.Connection, stored: StoredModel) -> int:
    tallies = Tallies.from_rows(BY_DAY, read_tallies(connection, stored.id, BY_DAY, days.FIRST_DAY, days.LAST_DAY))
    return int(tallies.sums[tallies.label >= 0, N].sum())


_KEYS = {
    "zone": "timezone",
    "score_range": "score_range",
    "positive_scores": "positive_scores",
    "tracked": "thresholds",
    "live_days": "thresholds",
    "live_thresholds": "thresholds",
    "label_codes": "label values",
    "flagged": "flagged decisions",
    "segments": "segments",
    "floor_segments": "segments",
    "holdout_rate": "holdout",
    "blocked": "blocked actions",
    "blocked_from": "blocked actions",
    "rates": "rates",
    "version": "level of detail",
    "signed_amounts": "level of detail",
}


def recount(
    connection: sa.Connection, stored: StoredModel, first: int = days.FIRST_DAY, last: int = days.LAST_DAY
) -> None:
    """Count afresh each of these days that has rows."""
    from monitor.evaluate.sql.counter import BatchCounter
    from monitor.evaluate.sql.duck import open_duck
    from monitor.evaluate.sql.stored_rows import counting
    from monitor.store.rows import StoredRows

    rows, plan = StoredRows(connection, stored, to_count=True), Plan.from_json(stored.plan)
    clear_tallies(connection, stored.id, first, last)
    with open_duck() as duck:
        counter = BatchCounter(duck, stored, plan, rows.columns)
        batches = rows.between(*days.bounds(first, last, plan.zone))
        for predictions, labels in counting(batches, stored.name):
            counter.add_stored(predictions, labels)
        add_tallies(connection, stored.id, counter.changes(), counter.newest())
