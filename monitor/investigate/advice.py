"""Which threshold meets the floors, which is cheapest, and which has the best F-beta."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import numpy as np

from monitor import formatting
from monitor.config.model import Floor
from monitor.days import FIRST_DAY, LAST_DAY, DayRange, day_of
from monitor.errors import UsageError
from monitor.evaluate.counts import FN, LABELLED, SCORE, Counts, Floats, N, safe_divide
from monitor.evaluate.coverage import hidden_by_blocks, selection_bias
from monitor.evaluate.late.estimates import FinalCounts, final_counts
from monitor.evaluate.late.maturity import awaits_labels, maturity_days
from monitor.evaluate.plan import BY_BAND, LOWEST, UNSCORED, Plan
from monitor.evaluate.tallies import Tallies, TallySource
from monitor.evaluate.versions import CANARY, eras, version_shares
from monitor.formatting import percent, plural, score, segment_value
from monitor.investigate.answer import USUAL_DAYS, final_days, latest_days, stored_days
from monitor.investigate.curve import Curve, completed_bands, threshold_curve
from monitor.metrics import ERROR_RATES, METRICS, TIE

_MAX_BETA = 1000
# Any recall can be had by flagging enough. A threshold that flags more of the negatives than this is no advice.
_MAX_FPR = 0.5
# With fewer misses reported, an estimate would rest on those of the model before.
_MIN_MISSES = 10

# The floors with an open alert, and the days that each speaks of.
Alerting = Sequence[tuple[Floor, DayRange]]


@dataclass
class Advice:
    plan: Plan
    period: DayRange
    curve: Curve
    provisional: bool
    """Whether some of these days are not final."""
    completed: Tallies | None
    """The band tallies behind the curve, if they hold expected labels."""
    withheld: str | None
    """Why no threshold is named."""
    live_threshold: float | None
    beta: float
    floors: list[Floor]
    """The floors that a change of the live threshold bears on, and that band tallies can check."""
    only_volumes: bool = False
    """Labels are still to come and cannot be estimated, so only the curve's flagged volume may be used."""
    of_incident: bool = False
    """Whether these are the days of an alert."""
    picks: dict[str, int] = field(default_factory=dict)
    """Places on the curve, under `meets_floors`, `cheapest` and `best_f_beta`."""
    notes: list[str] = field(default_factory=list)

    @property
    def thresholds(self) -> Floats:
        """The curve's, as users write them."""
        return self.plan.oriented(self.curve.thresholds)

    @property
    def estimated(self) -> bool:
        return self.completed is not None

    @property
    def as_run(self) -> Counts:
        """At the floors' own threshold, or else as production decided."""
        own = self.plan.oriented(self.floors[0].threshold) if self.floors else None
        places = np.flatnonzero(self.curve.thresholds == own)
        return self.curve.counts[places[0]] if len(places) else self.curve.live

    @property
    def usable(self) -> Any:
        """For each threshold, whether it lets most negatives pass, or at least as many as pass now."""
        return ~(self.curve.counts.ratio("fpr") > np.fmax(_MAX_FPR, self.as_run.ratio("fpr")))

    @property
    def meets_floors(self) -> Any:
        """For each threshold, whether it meets every one of `floors`."""
        return np.all([meets(self.curve.counts, floor) for floor in self.floors], axis=0)


def meets(counts: Counts, floor: Floor) -> Any:
    """An undefined ratio is no breach, but neither is it a reason to choose a threshold."""
    margin = counts.ratio(floor.metric) - floor.bound
    return (-margin if floor.metric in ERROR_RATES else margin) >= -TIE


def f_beta(counts: Counts, beta: float) -> Floats:
    hits = (1 + beta**2) * counts.tp
    return safe_divide(hits, (hits + beta**2 * counts.fn + counts.fp) * (counts.hidden == 0))


def has_scores(tallied: TallySource, first: int, last: int) -> bool:
    return not tallied.model.classes and bool((tallied.total(BY_BAND, first, last).band != UNSCORED).any())


def hidden_outcomes(tallied: TallySource, now: datetime, first: int, last: int) -> str | None:
    """Why the labels cannot tell what another threshold would have done on these days, if they cannot."""
    if tallied.plan.blocks and (counts := tallied.daily(first, last).total()).hidden:
        return hidden_by_blocks(counts)
    # Labels that are merely late would look uneven, so their reach is judged on final days.
    late = awaits_labels(tallied, now, last) and tallied.model.unlabelled != "as_predicted"
    judged = final_days(tallied, now) if late else (first, last)
    return judged and selection_bias(tallied, *judged)


def final_at(tallied: TallySource, now: datetime, advice: Advice, place: int | None) -> FinalCounts | None:
    """For an estimate's intervals: at one place on the curve, or as production decided."""
    threshold = None if place is None else float(advice.curve.thresholds[place])
    return final_counts(tallied, now, *advice.period, threshold, total=True) if advice.estimated else None


def _is_recall(floor: Floor) -> bool:
    """Whether flagging more can only improve its ratio."""
    return METRICS[floor.metric].cells == {"tp", "fn"}


def incident_of(alerting: Alerting, first: int, last: int) -> tuple[Floor, DayRange] | None:
    """The alert that advice on a period is about: of those that end in it, the whole model's, and recall's first."""
    own = [(floor, days) for floor, days in alerting if floor.threshold is None and first <= days[1] <= last]
    return min(own, key=lambda each: (each[0].column is not None, not _is_recall(each[0])), default=None)


def advise(
    tallied: TallySource,
    now: datetime,
    first: int = FIRST_DAY,
    last: int = LAST_DAY,
    beta: float = 1.0,
    may_estimate: bool = True,
    incident: tuple[Floor, DayRange] | None = None,
) -> Advice:
    """The one answer for an `incident`'s days, or else for a period. Without a first day, for its last 28.

    It rests on the labels that are still expected, or else on final days, and never on days before a retrain.
    """
    if not 0 < beta <= _MAX_BETA:
        raise UsageError(f"beta is a number above 0 and up to {_MAX_BETA}: 2 favours recall, 0.5 precision.")
    first, last = incident[1] if incident else (first, last)
    start, end = stored_days(tallied, now, first, last)
    today = day_of(now, tallied.plan.zone)
    # An unfinished day is left out, unless an alert rests on it.
    ended = end if incident else max(min(end, today - 1), start)
    period, final = latest_days(tallied, now, first, ended), final_days(tallied, now, first, last)
    change = eras(tallied, min(period, final or period)[0], end).latest(end)
    since = max(change.day if change else start, start)
    period, completed = (max(period[0], since), max(period[1], since)), None
    waiting = awaits_labels(tallied, now, period[1])
    if waiting and may_estimate:
        completed = completed_bands(tallied, now, *period)
    uncut = latest_days(tallied, now, first, ended)
    if waiting and completed is None and final:
        uncut = final
        if final[1] >= since:
            period, waiting = (max(final[0], since), final[1]), False
    curve, at = threshold_curve(tallied, *period, completed, today), incident and incident[0].threshold
    floors = [floor for floor in tallied.model.floors if floor.threshold == at]
    advice = Advice(
        tallied.plan,
        period,
        curve,
        waiting or period[1] >= today,
        completed,
        None,
        tallied.plan.live_on(today) if at is None else tallied.plan.oriented(at),
        beta,
        [floor for floor in floors if not floor.column],
        only_volumes=waiting and completed is None,
        of_incident=incident is not None,
    )
    if change and since > uncut[0]:
        advice.notes.append(f"Earlier days are left out, since {change.text}.")
    if period[1] < ended:
        advice.notes.append(f"Left out as provisional: {formatting.days(period[1] + 1, end)}.")
    advice.notes += range_notes(tallied, *period)
    is_new = bool(change and since > end - maturity_days(tallied, now) - USUAL_DAYS) or tallied.part_of is not None
    advice.withheld = _withheld(advice, tallied, now, may_estimate, is_new)
    if advice.withheld is None:
        _pick(advice, tallied)
        advice.notes += _live_notes(advice, tallied, today)
        if columns := sorted({floor.column for floor in floors if floor.column}):
            advice.notes.append(
                f"Floors by {' and '.join(columns)} are not checked here. "
                f"See `monitor thresholds --segment {columns[0]}=VALUE`."
            )
    return advice


def _withheld(advice: Advice, tallied: TallySource, now: datetime, may_estimate: bool, is_new: bool) -> str | None:
    """`is_new` says that these scores have few days or rows of their own to estimate from."""
    if not has_scores(tallied, *advice.period):
        return "no prediction of these days has a score"
    if not len(advice.curve.thresholds):
        gone = "only their tallies are kept" if tallied.model.in_place else "`keep_days` has dropped their rows"
        return f"these days were counted under another `score_range`, and {gone}"
    if advice.only_volumes:
        wait = plural(maturity_days(tallied, now), "day")
        untold = ", and how many will still come cannot be told" * may_estimate
        return f"no day of this period is final yet, as labels keep arriving for {wait}{untold}"
    shares = version_shares(tallied, *advice.period)
    if max(shares.values(), default=1) < 1 - CANARY:
        named = " and ".join(f"{segment_value(name)} ({percent(shares[name])})" for name in list(shares)[:2])
        return (
            f"versions {named} share these days, and each may need its own. "
            f"See `monitor thresholds --segment {tallied.model.version_column}=VALUE`"
        )
    if advice.estimated and is_new:
        seen = tallied.daily(*advice.period).total()
        if seen.of(FN, measure=LABELLED) < _MIN_MISSES and advice.curve.live.fn > 2 * seen.fn + 1:
            return "most misses of these scores are still to be reported, and too few have been to estimate the rest"
    return hidden_outcomes(tallied, now, *advice.period)


def _live_notes(advice: Advice, tallied: TallySource, today: int) -> list[str]:
    """Someone may have acted since these days began."""
    live, plan, at = advice.live_threshold, advice.plan, advice.picks.get("meets_floors")
    if at is None or live is None or live == plan.live_on(advice.period[0]) or advice.floors[0].threshold is not None:
        return []
    since = eras(tallied.part_of or tallied, advice.period[1], today)
    if (change := since.latest(today)) and since.of(advice.period[1]) != since.of(today):
        return [f"This is no advice for today's scores, since {change.text}."]
    does = "meets" if advice.meets_floors[advice.curve.thresholds == live].any() else "misses"
    return [f"The threshold in the config is now {score(plan.oriented(live))}, which {does} the floors on these days."]


def _pick(advice: Advice, tallied: TallySource) -> None:
    counts, costs = advice.curve.counts, tallied.model.costs
    merits = {"best_f_beta": f_beta(counts, advice.beta)}
    if costs and not counts.can_price(costs):
        lack = (tallied.part_of or tallied).unpriced
        why = lack.summary if lack else "`costs` uses the amount, which these predictions lack"
        advice.notes.append(f"None is the cheapest: {why}.")
    elif costs:
        merits = {"cheapest": -counts.cost(costs)} | merits
    if advice.floors and (allowed := advice.meets_floors & advice.usable).any():
        merit = merits.get("cheapest", merits["best_f_beta"])
        merits = {"meets_floors": np.where(allowed, merit, -np.inf)} | merits
    best = {name: _best(advice, merit) for name, merit in merits.items()}
    advice.picks = {name: at for name, at in best.items() if advice.usable[at]}
    titles = {"cheapest": "lowest cost", "best_f_beta": f"best F{advice.beta:g}"}
    if useless := [titles[name] for name in best if name not in advice.picks]:
        advice.notes.append(
            f"The {' and the '.join(useless)} {'are' if len(useless) > 1 else 'is'} reached only by flagging most "
            "negatives, which is no advice."
        )


def _best(advice: Advice, merit: Floats) -> int:
    """Among equals the smallest change from the live threshold, or else the one that flags least."""
    tied = np.flatnonzero(np.isclose(merit, merit.max(), rtol=TIE, atol=0))
    if advice.live_threshold is None:
        return int(tied[-1])
    return int(tied[np.argmin(abs(advice.curve.thresholds[tied] - advice.live_threshold))])


def range_notes(tallied: TallySource, first: int, last: int) -> list[str]:
    """Says so if scores lie beyond the thresholds that were tried."""
    tallies, (low, high) = tallied.total(BY_BAND, first, last), tallied.plan.score_range
    n, band = tallies.sums[:, N], tallies.band
    under = (band >= LOWEST) & (band < low)
    # The top band also holds the scores that equal its edge.
    over = (band >= high) & (tallies.sums[:, SCORE] - n * high > 1e-9 * n * (high - low))
    if not (under | over).any():
        return []
    low, high = tallied.model.score_range
    return [
        f"About {percent(n[under | over].sum() / n[band != UNSCORED].sum())} of the scores lie outside "
        f"`score_range` ({low:g} to {high:g}), where no threshold was tried. Widen it and run again."
    ]
