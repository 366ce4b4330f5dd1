"""Which predictions get a label, and what it means when one side of the threshold does not."""

from datetime import datetime

import numpy as np

from monitor.config.model import Floor, Model
from monitor.days import day_of
from monitor.evaluate.counts import (
    FN,
    FP,
    LABELLED,
    PASSED,
    TN,
    TP,
    WEIGHT2,
    Counts,
    N,
    safe_divide,
)
from monitor.evaluate.late.chain_ladder import MIN_LABELS
from monitor.evaluate.late.delay import learn_delay
from monitor.evaluate.plan import BY_BAND, BY_DAY, REPRESENTED, UNSCORED, WITHHELD, Route
from monitor.evaluate.tallies import TallySource
from monitor.formatting import percent, plural
from monitor.metrics import METRICS

# Long enough that a model which did get confirmations, and then broke, is not excused.
LOOK_BACK_DAYS = 180
ALMOST_NEVER = 0.02
MIN_FLAGGED = 20
# Labels are uneven if one side of some score has this many times the other's share of them,
UNEVEN = 1.25
# and by this many standard errors. Any proof takes as many, since many scores are tried and checks run again and again.
BEYOND_CHANCE = 4
# A working model with this many flags has some that are right.
_MANY_FLAGS = 30


def recent_days(tallied: TallySource, now: datetime, days: int) -> tuple[int, int]:
    """The first and last of the days up to the newest with predictions, which for old history is long past."""
    span = tallied.span() or (0, 0)
    last = min(span[1], day_of(now, tallied.plan.zone))
    return last - days + 1, last


def recent_counts(tallied: TallySource, now: datetime, days: int) -> Counts:
    return tallied.daily(*recent_days(tallied, now, days)).total()


def may_block_unsaid(model: Model) -> bool:
    """Whether flags without labels may be blocks. Users' reports leave most unlabelled, and so do rare events."""
    rare = any(floor.metric == "precision" and floor.bound <= ALMOST_NEVER for floor in model.floors)
    return model.blocked is None and not (model.classes or model.holdout or model.unlabelled == "as_predicted" or rare)


def unconfirmed_flags(tallied: TallySource, now: datetime) -> str | None:
    """Says so if what production flags almost never gets a label. No floor is judged then."""
    model = tallied.model
    if not may_block_unsaid(model):
        return None
    tallies = tallied.exact(BY_DAY, *recent_days(tallied, now, LOOK_BACK_DAYS), None)
    n, acted, known = tallies.sums[:, N], tallied.acted_on(tallies), tallies.label >= 0
    flagged, labelled = int(n[acted].sum()), int(n[acted & known].sum())
    is_sampled = (tallies.label[acted] == REPRESENTED).any()
    if flagged < MIN_FLAGGED or is_sampled or labelled >= ALMOST_NEVER * flagged:
        return None
    # Where labels are merely scarce, or only a sample is reviewed, the flagged ones get their share.
    if n[known & ~acted].sum() <= labelled or (model.unlabelled == "unknown" and labelled >= 10):
        return None
    return (
        f"Flagged predictions almost never get a label ({labelled:,} of {flagged:,}), as when blocked "
        "payments cannot charge back, so no ratio can be measured. Say what is `blocked` and let a sample "
        "through (`holdout`), add a review feed under `labels`, or set `unlabelled: as_predicted`."
    )


def unseen_misses(tallied: TallySource, now: datetime) -> str | None:
    """Why the labels cannot show yet how much the model misses, if they cannot."""
    if tallied.model.classes:
        return None
    counts, delay = recent_counts(tallied, now, LOOK_BACK_DAYS), learn_delay(tallied, now)
    if delay.tapers and FN in delay.unlearned:
        return "the latest days have far fewer positives than earlier ones, so misses may still be on their way"
    labelled = counts.of(*PASSED, measure=LABELLED)
    if labelled == counts.of(*PASSED, measure=N) and FN not in delay.overturning:
        return None
    if not labelled:
        return "no unflagged prediction has had a label, so no miss could have shown"
    if FN in delay.unlearned and (delay.late or labelled < MIN_LABELS):
        return "misses may still be on their way, and too few have come to learn how late they are"
    return None


def rests_on_misses(metric: str) -> bool:
    """Whether a miss that is never reported would flatter the model."""
    return "fn" in METRICS[metric].cells


def rests_on_confirmations(floor: Floor) -> bool:
    """Whether a rightly flagged prediction that is never confirmed would be held against the model."""
    return "fp" in METRICS[floor.metric].cells and (floor.min is None or floor.min > ALMOST_NEVER)


def hidden_by_blocks(counts: Counts) -> str:
    return (
        f"{plural(counts.hidden, 'blocked prediction')} can never show an outcome, so the figures are only bounded. "
        "Let some through as a `holdout`"
    )


def selection_bias(tallied: TallySource, first: int, last: int) -> str | None:
    """Why the labels of these days cannot tell what another threshold would have done, if they cannot."""
    model, tallies = tallied.model, tallied.total(BY_BAND, first, last)
    live = tallied.count(tallies, np.zeros(len(tallies), np.int64), 1)[0]
    if tallied.is_best_case(first, last):
        return (
            "with `unlabelled: as_predicted` every unreported decision counts as right, which favours the "
            "live threshold over any other. Have a random sample reviewed, as `monitor sample` draws it"
        )
    if live.hidden:
        return hidden_by_blocks(live)
    if not live.of(TP, FN):
        return "no prediction of these days is labelled positive"
    if model.holdout and live.flagged and not live.of(TP, FP):
        return "no flagged prediction that was let through has a known outcome. Check the `holdout`"
    if live.flagged >= _MANY_FLAGS and not model.holdout and not live.of(TP, FP, measure=LABELLED):
        return "no flagged prediction has a label. If they are blocked, let some through as a `holdout`"
    if live.volume > live.flagged and not live.of(FN, TN):
        return "no unflagged prediction has a label. Label a random sample of them, and give it a `weight`"
    return uneven_labels(tallied, first, last)


def uneven_labels(tallied: TallySource, first: int, last: int) -> str | None:
    """Says so if the labels of these days reach some scores far more than others."""
    tallies = tallied.total(BY_BAND, first, last)
    bands, places = np.unique(tallies.band, return_inverse=True)
    counts = tallied.count(tallies, places, len(bands))
    if not counts.unlabelled.any() or not counts.of(TP, FP, FN, TN).any():
        return None
    known, known2 = counts.of(TP, FP, FN, TN), counts.of(TP, FP, FN, TN, measure=WEIGHT2)
    rate = tallied.plan.holdout_rate or 1
    withheld = tallies.label == WITHHELD
    let_through = (tallies.route == Route.LET_THROUGH) | (tallied.acted_on(tallies) & (not tallied.plan.blocks))
    let_through &= ~withheld
    held = np.bincount(places, tallies.sums[:, N] * withheld, len(bands))
    logged = np.bincount(places, tallies.sums[:, 1] * np.where(let_through, rate, 1), len(bands))
    heaviest = max(np.nanmax(safe_divide(known2, known)), 1 / rate)
    # Weights stand either for rows that were left unlabelled or for rows that were never logged.
    # Tallies do not say which, so labels are even if they are so under either reading.
    found = []
    for population in (counts.of(measure=N), logged):
        under, whole = (
            np.cumsum([known, known2, population, held], axis=1)[:, :-1],
            np.sum([known, known2, population, held], axis=1),
        )
        sides = np.stack([under, whole[:, None] - under])
        covered = safe_divide(sides[:, 0], sides[:, 2])
        weight = np.where(sides[:, 0] > 1e-9, safe_divide(sides[:, 1], sides[:, 0]), heaviest)
        # A side may have had no heavy case by chance, though some of it was blocked.
        weight = np.fmax(weight, safe_divide(sides[:, 3], sides[:, 2] * rate))
        variance = safe_divide(covered.max(axis=0) * weight, sides[:, 2]).sum(axis=0)
        gap = safe_divide(abs(covered[0] - covered[1]), np.sqrt(variance))
        uneven = (covered.max(axis=0) > UNEVEN * covered.min(axis=0)) & (gap > BEYOND_CHANCE)
        if not uneven.any():
            return None
        at = int(np.argmax(np.where(uneven, gap, 0)))
        cut = tallied.plan.oriented(bands[at + 1])
        onward, rest = ("down", "the higher ones") if tallied.plan.flags_low else ("up", "the lower ones")
        rest = "unscored predictions" if bands[at] == UNSCORED else rest
        found.append(
            f"labels cover {percent(covered[1, at])} of the scores from {cut:g} {onward} "
            f"but {percent(covered[0, at])} of {rest}. Give labels the `weight` of their sample, or set `unlabelled`"
        )
    return found[0]
