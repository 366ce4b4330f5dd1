"""Checks that the config says what production blocks, since that settles which labels can exist."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from monitor.alerts.checks.decisions import MANY_DECISIONS
from monitor.alerts.checks.problem import MIN_ROWS, Observed, Problem
from monitor.alerts.checks.records import UNLABELLED_ACTION
from monitor.evaluate.counts import FLAGGED, LABELLED, TN, TP, WEIGHT, Floats, N, safe_divide
from monitor.evaluate.coverage import BEYOND_CHANCE, UNEVEN, may_block_unsaid, recent_days, unconfirmed_flags
from monitor.evaluate.late.maturity import first_provisional
from monitor.evaluate.plan import BY_BAND, BY_DAY, UNSCORED, WITHHELD, Route
from monitor.evaluate.tallies import Tallies, TallySource
from monitor.formatting import bound, percent, plural, score

# A group has almost no labels at this part of what it is due, and that is proven once so many are due.
FEW, MANY_DUE = 0.2, 20
# Or markedly fewer than its due, at this part.
FEWER = 0.6
# A flag that has this share of labels goes to review. Otherwise its share is its risk, and another's may be far less.
REVIEWED, LESS_RISKY = 0.5, 0.1
# A holdout's rate and a model's place in production can change, so they are judged on the latest days.
LATEST_DAYS = 28
# Counts of different predictions differ, in squares, by about their sum. Those of the same ones hardly do.
ALIKE, MIN_DAYS = 0.02, 3

_NOTHING_BLOCKED = "If nothing is blocked, set `blocked: []`."
_NAME_THE_ACTION = (
    "If another model or a rule decides, name the column with what production did as `action` under `columns`, and "
    "list its values that block under `blocked`."
)


class _Labelled(NamedTuple):
    rows: float
    labels: float
    share: float
    """By weight, so that a reviewed sample stands for the rest."""

    @classmethod
    def of(cls, tallies: Tallies) -> "_Labelled":
        return cls.of_sums(*_labelled_sums(tallies).sum(axis=1))

    @classmethod
    def of_sums(cls, rows: float, weight: float, labels: float, labelled_weight: float) -> "_Labelled":
        return cls(rows, labels, labelled_weight / weight if weight > 0 else 0.0)

    def lacks(self, usual: float) -> bool:
        return self.share <= FEW * usual and self.rows * usual >= MANY_DUE


def _labelled_sums(tallies: Tallies) -> Floats:
    """What `_Labelled.of_sums` takes, shaped (4, tally)."""
    whole, labelled = (tallies.sums[:, N], tallies.sums[:, WEIGHT]), tallies.label >= 0
    return np.array([*whole, *(each * labelled for each in whole)])


def unlabelled_action(observed: Observed) -> Iterator[Problem]:
    tallied = observed.tallied
    if not may_block_unsaid(tallied.model):
        return
    tallies = tallied.exact(BY_DAY, *observed.days, None)
    acted = tallied.acted_on(tallies)
    flagged, passed = _Labelled.of(tallies[acted]), _Labelled.of(tallies[~acted])
    if unconfirmed_flags(tallied, observed.now):
        # Where only positives are reported, a working model has caught some by now.
        many = tallied.model.unlabelled == "negative" and flagged.rows >= MANY_DECISIONS and passed.labels >= MANY_DUE
        fix = "If production blocks them, write the blocking actions, or the score where blocks begin,"
        yield _unlabelled("flagged predictions", flagged, fix, many or flagged.lacks(passed.labels / passed.rows))
    elif tallied.plan.tells_actions_apart:
        each = {word: _Labelled.of(tallies[tallies.action == code]) for word, code in tallied.plan.action_codes.items()}
        best = max(own.labels / max(own.rows, MIN_ROWS) for own in each.values())
        usual = max(best if best >= REVIEWED else best * LESS_RISKY, passed.labels / max(passed.rows, 1))
        if lacking := [word for word, own in each.items() if own.lacks(usual)]:
            fix = f"If production blocks them, write [{', '.join(lacking)}]"
            yield _unlabelled(f"'{lacking[0]}' decisions", each[lacking[0]], fix)
    elif flagged.labels >= MANY_DUE and flagged.share < 0.98 and tallied.plan.tracked:
        yield from _unlabelled_scores(observed)


def _unlabelled_scores(observed: Observed) -> Iterator[Problem]:
    """The lower flags are reviewed, and the labels stop at some score."""
    tallied = observed.tallied
    # Not `total`: where labels are missing, the estimates read these days as well.
    tallies = tallied.exact(BY_BAND, *observed.days, None)
    tallies = tallies[tallied.acted_on(tallies)]
    bands, places = np.unique(tallies.band, return_inverse=True)
    each = np.column_stack([np.bincount(places, sums, len(bands)) for sums in _labelled_sums(tallies)])
    from_band, up_to_band = each[::-1].cumsum(axis=0)[::-1].tolist(), each.cumsum(axis=0).tolist()
    cuts = {
        cut: (_Labelled.of_sums(*over), _Labelled.of_sums(*under))
        for cut, over, under in zip(bands[1:].tolist(), from_band[1:], up_to_band, strict=False)
    }
    missing = {
        cut: over.rows * under.share - over.labels / FEW
        for cut, (over, under) in cuts.items()
        if under.labels >= max(REVIEWED * under.rows, MANY_DUE) and over.lacks(under.labels / under.rows)
    }
    if missing:
        cut = max(missing, key=missing.__getitem__)
        at, onward = score(tallied.plan.oriented(cut)), "down" if tallied.plan.flags_low else "up"
        fix = "If production blocks them, give the score from which it does"
        problem = _unlabelled(f"scores from {at} {onward}", cuts[cut][0], fix)
        # A shadow's riskiest scores are mostly what production blocks, so it looks just the same.
        yield (
            problem
            if tallied.model.names_column("action")
            else replace(problem, fix=f"{problem.fix} {_NAME_THE_ACTION}")
        )


def _unlabelled(subject: str, own: _Labelled, fix: str, proven: bool = True) -> Problem:
    return Problem(
        UNLABELLED_ACTION,
        "blocked",
        f"{subject} almost never get a label ({own.labels:,.0f} of {own.rows:,.0f})",
        f"{fix} under `blocked`, and add a `holdout` if it lets some through. {_NOTHING_BLOCKED}",
        bool(proven),
    )


def reviewed_by_another(observed: Observed) -> Iterator[Problem]:
    """People clear cases that this model passes, and far fewer of its riskiest. So something else picks the cases,
    and the riskiest that count as negatives for want of a label may be its blocks."""
    tallied, model = observed.tallied, observed.tallied.model
    # A shadow that is said to block from some score is no less wrong.
    may_be_shadow = may_block_unsaid(model) or isinstance(model.blocked, float)
    if not may_be_shadow or model.unlabelled != "negative" or model.names_column("action"):
        return
    # A confirmation that is still to come would look like one that never can.
    days = observed.days[0], min(observed.days[1], first_provisional(tallied, observed.now) - 1)
    counts = tallied.daily(*days).total()
    if counts.is_weighted or counts.of(TN, measure=LABELLED) < MANY_DUE or not counts.of(TP, measure=LABELLED):
        return
    tallies = tallied.exact(BY_BAND, *days, None)
    # Days on which nobody cleared a case are an outage, which has its own alert.
    tallies = tallies[np.isin(tallies.day, tallies.day[tallies.label == 0])]
    tallies = tallies[(tallies.band != UNSCORED) & (tallies.label <= 0) & ~_blocked(tallied, tallies)]
    places = np.unique(tallies.band, return_inverse=True)[1]
    n, flagged = tallies.sums[:, N], tallied.acted_on(tallies)
    passed = _Labelled.of(tallies[~flagged])
    # For each score: the flagged negatives from there up, and how many of them have a label.
    rows, labels = (np.bincount(places, n * flagged * each)[::-1].cumsum()[::-1] for each in (1, tallies.label == 0))
    lower = safe_divide(labels[0] - labels, rows[0] - rows + MANY_DUE)
    due = rows * np.fmax(lower, passed.share)
    lack = np.where(labels <= FEWER * due, 2 * (np.sqrt(due) - np.sqrt(labels)), 0)
    if lack.max() > BEYOND_CHANCE:
        at = int(lack.argmax())
        yield Problem(
            "reviewed by another model",
            "predictions.columns.action",
            f"the labels follow other decisions than this model's: {passed.labels:,.0f} predictions that it passed "
            f"were cleared by a label, but only {labels[at]:,.0f} of the {rows[at]:,.0f} riskiest that count as wrong",
            f"{_NAME_THE_ACTION} If labels are merely missing, set `unlabelled: unknown`. {_NOTHING_BLOCKED}",
        )


def blocked_never_seen(observed: Observed) -> Iterator[Problem]:
    tallied = observed.tallied
    if not (blocked := tallied.plan.blocked):
        return
    tallies = tallied.exact(BY_DAY, *observed.days, None)
    if not _blocked(tallied, tallies).any() and (flags := float(observed.counts.flagged)) >= MANY_DECISIONS:
        yield Problem(
            "blocked values",
            "blocked",
            f"beside {plural(flags, 'flag')}, no action is one of `blocked` ({', '.join(blocked)})",
            "Spell the values under `blocked` as the source does, and name their column as `predicted` or `action` "
            f"under `columns`. {_NOTHING_BLOCKED}",
            proven=flags >= 10 * MANY_DECISIONS,
        )


def _blocked(tallied: TallySource, tallies: Tallies) -> np.ndarray:
    """With those that were let through."""
    if tallied.plan.holdout_rate and not tallied.plan.blocks:
        return np.asarray(tallied.acted_on(tallies) | (tallies.route == Route.LET_THROUGH))
    return np.isin(tallies.route, (Route.HIDDEN, Route.BLOCKED, Route.LET_THROUGH))


def holdout_disagrees(observed: Observed) -> Iterator[Problem]:
    tallied = observed.tallied
    if not (rate := tallied.plan.holdout_rate):
        return
    tallies = tallied.exact(BY_DAY, *recent_days(tallied, observed.now, LATEST_DAYS), None)
    n, blocked, withheld = tallies.sums[:, N], _blocked(tallied, tallies), tallies.label == WITHHELD
    passed = ~blocked & ~np.isin(tallied.outcomes(tallies), FLAGGED)
    let_through, strays = n[blocked & ~withheld].sum(), n[passed & (tallies.route == Route.STRAY)].sum()
    # The column may mark a share of all traffic, of which only the blocked part matters.
    if strays >= max(MIN_ROWS, 0.05 * let_through) and _differs(strays, n[passed].sum() * rate):
        yield Problem(
            "holdout of another model",
            "predictions.columns.action",
            f"{strays:,.0f} of the {strays + let_through:,.0f} predictions that were let through are not ones that "
            "this model flags",
            f"{_NAME_THE_ACTION} Otherwise give `threshold` the values that were live.",
        )
        return
    # A log may be a weighted sample, or leave out what was blocked.
    weighed = tallies.sums[withheld, WEIGHT].sum()
    if weighed and all(_differs(let_through, (let_through + rest) * rate) for rest in (n[withheld].sum(), weighed)):
        yield Problem(
            "holdout rate",
            "holdout.rate",
            f"{percent(let_through / n[blocked].sum())} of {plural(n[blocked].sum(), 'blocked prediction')} were let "
            f"through, where the holdout's `rate` says {bound(rate)}",
            "Set `rate` to the share of all that was to be blocked, and mark only those that were let through. "
            + _NAME_THE_ACTION * (not tallied.model.names_column("action")),
        )


def _differs(seen: float, due: float) -> bool:
    """The square root of a count has a standard error of a half."""
    return max(seen, due) > UNEVEN * min(seen, due) and 2 * abs(math.sqrt(seen) - math.sqrt(due)) > BEYOND_CHANCE


def blocked_by_another(observed: Observed) -> Iterator[Problem]:
    """Another model has the same predictions and labels, and blocks others of them than this one is said to."""
    tallied = observed.tallied
    for peer in observed.records.peers:
        # Either may have been read before the other in this run.
        last = min(recent_days(each, observed.now, 1)[1] for each in (tallied, peer)) - 1
        (volume, labels, blocked, shown), theirs = (_daily(each, last) for each in (tallied, peer))
        both = (volume > 0) & (theirs[0] > 0)
        if both.sum() < MIN_DAYS or labels[both].sum() < MIN_ROWS or not _alike(volume[both], theirs[0][both]):
            continue
        # Labels that came since the other was read are few beside those that both have.
        if not _alike(labels[both], theirs[1][both], 10 * ALIKE):
            continue
        hides = theirs[2].sum() >= MANY_DUE or not (peer.plan.blocks or peer.plan.holdout_rate)
        # Of two that are said to block, the one in production has the fewer labels on what it blocked.
        overruled = shown.sum() > theirs[3].sum() + MIN_ROWS and not _alike(blocked[both], theirs[2][both])
        if hides and (overruled or not (tallied.plan.blocks or tallied.plan.holdout_rate)):
            said = f"it scores the same predictions as {peer.name}, whose blocks leave some of them without a label"
            yield Problem("blocked by another model", "predictions.columns.action", said, _NAME_THE_ACTION)
            return


def _daily(tallied: TallySource, last: int) -> list[Floats]:
    """Each day's predictions, labels, blocked predictions, and labels of those that no holdout let through."""
    first = last - LATEST_DAYS + 1
    tallies = tallied.exact(BY_DAY, first, last, None)
    labelled = tallies.label >= 0
    kinds = True, labelled, _blocked(tallied, tallies), labelled & (tallies.route == Route.HIDDEN)
    return [np.bincount(tallies.day - first, tallies.sums[:, N] * each, LATEST_DAYS).astype(float) for each in kinds]


def _alike(ours: Floats, theirs: Floats, within: float = ALIKE) -> bool:
    return bool(((ours - theirs) ** 2).sum() <= within * (ours + theirs).sum())
