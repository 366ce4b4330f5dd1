"""Checks that an id names one prediction, and that the labels find it."""

import math
from collections.abc import Iterator, Sequence

from monitor import formatting
from monitor.alerts.checks.problem import MIN_ROWS, Observed, Problem
from monitor.days import DAY, day_of, to_micros, to_moment
from monitor.evaluate.coverage import BEYOND_CHANCE, recent_counts
from monitor.evaluate.late.delay import RARE_AFTER_DAYS
from monitor.formatting import percent, plural
from monitor.store.matching import ID_DAYS, LabelDay

# Shares of the predictions that are kept.
MANY_CONFLICTS, MANY_REPLACED = 0.02, 0.5
MANY_AMBIGUOUS = 1 / 3
# The fewest rows that prove each of the three.
MIN_CONFLICTS, MIN_REPLACED, MIN_AMBIGUOUS = 20, 100, 50
# The share of labels that match nothing must have risen by this much, within the source's latest days with labels.
RISE, RISE_DAYS = 0.2, 28
MIN_SUSPECT = 3

_ID = "predictions.columns.id"
_NAME_THE_ID = "Name a column that is unique to each prediction as `id` under `columns`."
_RESCORED = "If one case is scored many times and its latest score should count, set `rescored: true`."


def shared_ids(observed: Observed) -> Iterator[Problem]:
    records = observed.records
    if not (records.conflicts or records.replaced):
        return
    kept = float(recent_counts(observed.tallied, observed.now, ID_DAYS).volume)
    if records.conflicts > MANY_CONFLICTS * kept and kept >= MIN_ROWS:
        yield Problem(
            "conflicting rows",
            _ID,
            f"{records.conflicts:,} of {plural(kept, 'recent prediction')} share an id and a time with a different one",
            f"All of them are counted, but a label can reach only one. {_NAME_THE_ID} If the source logs several "
            "models, pick one with `where`.",
            proven=records.conflicts >= MIN_CONFLICTS,
        )
    elif records.replaced > max(MANY_REPLACED * kept, MIN_ROWS) and not observed.tallied.model.rescored:
        yield Problem(
            "replaced rows",
            _ID,
            f"{plural(records.replaced, 'recent row')} gave way to a different one with the same id on the same day, "
            f"which leaves {kept:,.0f}",
            f"{_NAME_THE_ID} {_RESCORED}",
            proven=records.replaced >= MIN_REPLACED,
        )


def overlapping_exports(observed: Observed) -> Iterator[Problem]:
    if found := observed.records.repeated_export:
        since = day_of(to_moment(found.since), observed.tallied.plan.zone)
        yield Problem(
            "overlapping exports",
            _ID,
            f"{found.later} repeats predictions of {found.earlier} from {formatting.day(since)} on, and without ids "
            "they count twice",
            f"{_NAME_THE_ID} Or export each prediction once, and remove the files that repeat others. Then "
            "`monitor forget --model NAME --from DAY --to DAY` has those days loaded afresh.",
            proven=not found.may_be_compacting,
        )


def ambiguous_labels(observed: Observed) -> Iterator[Problem]:
    sampled, ambiguous = observed.records.label_fits
    if ambiguous > max(MANY_AMBIGUOUS * sampled, MIN_ROWS) and not observed.tallied.model.rescored:
        yield Problem(
            "ambiguous labels",
            _ID,
            f"{percent(ambiguous / sampled)} of the latest labels fit predictions of several days alike",
            f"The id may be a row number or a card number. {_NAME_THE_ID} {_RESCORED}",
            proven=ambiguous >= MIN_AMBIGUOUS,
        )


def unmatched_name(feed_key: str) -> str:
    return f"unmatched {feed_key}"


def unmatched_labels(observed: Observed) -> Iterator[Problem]:
    """A label may come before its prediction, so it is overdue only once the predictions have passed its day."""
    model, reached = observed.tallied.model, observed.records.predicted_until
    if reached is None:
        return
    newest, today = to_micros(reached) // DAY, to_micros(observed.now) // DAY
    fix = "Check that its `id` column holds the predictions' ids, spelt the same way."
    if model.keep_days:
        fix += " If these labels are for days whose rows are dropped, raise `keep_days` and `maturity_days`."
    for source, days in observed.records.label_days.items():
        overdue, ended = ([day for day in days if day.utc_day < end] for end in (newest, min(newest + 1, today)))
        # A source that is not known to run ahead of the predictions is suspect at once.
        due = ended if any(day.waited for day in days[-RISE_DAYS:]) else days
        name, key = unmatched_name(f"labels: {source}"), "labels.columns.id"
        proof = _rise(overdue, MIN_ROWS, BEYOND_CHANCE)
        if said := proof or _rise(due, MIN_SUSPECT, BEYOND_CHANCE / 2):
            yield Problem(name, key, f"labels from {source} {said}", fix, proven=bool(proof), lacks_labels=True)
        elif (count := sum(day.labels for day in days)) and count == sum(day.unmatched for day in days):
            # At first, late labels are for predictions from before the history began.
            first, last = observed.tallied.span() or (0, 0)
            long_enough = last - first > (RARE_AFTER_DAYS if model.maturity_days is None else model.maturity_days)
            proven = long_enough and sum(day.labels for day in overdue) >= MIN_ROWS
            if count >= MIN_ROWS:
                yield Problem(name, key, f"none of {count:,} labels from {source} matches a prediction", fix, proven)


def _rise(days: Sequence[LabelDay], fewest: int, errors: float) -> str | None:
    """Tries each day as the one on which the ids changed, and words the clearest."""
    best, said = errors, None
    earlier = waited = 0
    for place, day in enumerate(days):
        recent = days[max(place, len(days) - RISE_DAYS) :]
        count, unmatched = sum(each.labels for each in recent), sum(each.unmatched for each in recent)
        if earlier >= MIN_ROWS and count >= unmatched >= fewest:
            usual, pooled = max(waited, 0) / earlier, max(waited + unmatched, 1) / (earlier + count)
            rise = unmatched / count - usual
            if rise > RISE and (z := rise / math.sqrt(pooled * (1 - pooled) * (1 / earlier + 1 / count))) > best:
                best = z
                said = (
                    f"have stopped matching: {unmatched:,} of {count:,} since {formatting.day(recent[0].utc_day)} "
                    f"match no prediction, against {percent(usual)} before"
                )
        earlier, waited = earlier + day.labels, waited + day.unmatched
    return said
