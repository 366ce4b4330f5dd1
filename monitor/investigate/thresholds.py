"""The answers of `monitor thresholds`: the curve with its advice in words, and several thresholds read as tiers."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime

import numpy as np

from monitor import formatting
from monitor.days import FIRST_DAY, LAST_DAY
from monitor.errors import UsageError
from monitor.evaluate.answering import answering, check_scores
from monitor.evaluate.counts import AMOUNT, FN, FP, TN, TP, Counts, safe_divide
from monitor.evaluate.figures import ENDS, Columns, cells, count_cells, estimate_columns, figure_columns, to_rows
from monitor.evaluate.history import History
from monitor.evaluate.plan import BY_BAND
from monitor.evaluate.tallies import TallySource
from monitor.formatting import percent, plural, quantity, score
from monitor.investigate.advice import Advice, Alerting, advise, f_beta, final_at, incident_of
from monitor.investigate.advice_text import advice_sentence
from monitor.investigate.answer import Answer, period_cells
from monitor.investigate.one_segment import one_segment

COLUMNS = (
    *("model", "threshold", "live", "advice", "meets_floors", "precision", "recall", "f_beta"),
    *("flagged", "flagged_per_day", "flag_rate", "tp", "fp", "fn", "tn", "from", "to", "provisional", "estimated"),
)
# The columns that need no labels.
_VOLUMES = ("volume", "flagged", "unscored", "unlabelled")
_TIER_FIGURES = (
    *("volume", "volume_per_day", "volume_share"),
    *(
        "positives",
        "negatives",
        "unlabelled",
        "positive_rate",
        "positive_share",
        "from",
        "to",
        "provisional",
        "estimated",
    ),
)


def thresholds(
    history: History,
    now: datetime,
    first: int = FIRST_DAY,
    last: int = LAST_DAY,
    beta: float = 1.0,
    segment: Mapping[str, str] | None = None,
    alerting: Alerting = (),
) -> Answer:
    """A row for each band edge. Where days can be neither estimated nor left out, only volumes are filled."""
    check_scores(history)
    incident = incident_of(alerting, first, last) if (first, last) == (FIRST_DAY, LAST_DAY) else None
    tallied = one_segment(history, now, *(incident[1] if incident else (first, last)), segment) if segment else history
    advice = advise(tallied, now, first, last, beta, incident=incident)
    curve, places = advice.curve, range(len(advice.curve.thresholds))
    columns = figure_columns(curve.counts, history.has("amount"), history.model.costs)
    columns["f_beta"] = cells(f_beta(curve.counts, beta))
    if advice.estimated:
        columns |= _estimated_intervals(tallied, now, advice)
    if advice.only_volumes:
        columns = {name: values if name in _VOLUMES else [None] * len(places) for name, values in columns.items()}
    judged = advice.floors and not advice.withheld
    columns |= {
        "threshold": advice.thresholds.tolist(),
        "live": (curve.thresholds == advice.live_threshold).tolist(),
        "advice": [" ".join(name for name, at in advice.picks.items() if at == p) or None for p in places],
        "meets_floors": advice.meets_floors.tolist() if judged else [None] * len(places),
        "flagged_per_day": cells(safe_divide(curve.counts.flagged, curve.days)),
        "flag_rate": cells(safe_divide(curve.counts.flagged, curve.counts.volume)),
    }
    if "cost" in columns:
        columns["cost_per_day"] = cells(safe_divide(np.array(columns["cost"], np.float64), curve.days))
    for column, value in (segment or {}).items():
        columns |= {"segment_column": [column] * len(places), "segment": [value] * len(places)}
    lines = _advice_lines(tallied, now, advice, columns)
    lines += ["These are the days of the open alert. --from and --to choose others."] * advice.of_incident
    return _answer(tallied, advice, columns, COLUMNS, lines)


def _estimated_intervals(tallied: TallySource, now: datetime, advice: Advice) -> Columns:
    """Each takes an estimate of its own, so only the live and the advised thresholds have them."""
    live = np.flatnonzero(advice.curve.thresholds == advice.live_threshold).tolist()
    finals = {place: final_at(tallied, now, advice, place) for place in {*live, *advice.picks.values()}}
    found = {place: estimate_columns(final, False, None) for place, final in finals.items() if final}
    places = range(len(advice.curve.thresholds))
    return {
        f"{metric}{end}": [found[at][f"{metric}_estimate{end}"][0] if at in found else None for at in places]
        for metric in ("precision", "recall")
        for end in ENDS[1:]
    }


def _advice_lines(tallied: TallySource, now: datetime, advice: Advice, columns: Columns) -> list[str]:
    conclusion = list(filter(None, [advice_sentence(advice), *advice.notes]))
    if advice.withheld:
        return conclusion
    curve, model = advice.curve, tallied.model

    def effect(counts: Counts, ends: Iterable[object]) -> str:
        recall, low, high = (percent(each, model.bounds("recall")) for each in (counts.ratio("recall"), *ends))
        precision = percent(counts.ratio("precision"), model.bounds("precision"))
        flagged = quantity(counts.flagged / curve.days)
        said = f"recall {recall} ({low} to {high}), precision {precision}, {flagged} flagged a day"
        if model.costs and curve.counts.can_price(model.costs):
            said += f", cost {quantity(counts.cost(model.costs) / curve.days)} a day"
        return said

    final = final_at(tallied, now, advice, None)
    ends = np.ravel(final.ratio("recall"))[1:] if final else curve.live.interval("recall")
    lines = [f"As run: {effect(curve.live, ends)}."]
    titles = {"meets_floors": "Meets the floors", "cheapest": "Cheapest", "best_f_beta": f"Best F{advice.beta:g}"}
    for name, at in advice.picks.items():
        said = effect(curve.counts[at], (columns["recall_low"][at], columns["recall_high"][at]))
        lines.append(f"{titles[name]}: {score(advice.thresholds[at])}, with {said}.")
        if name == "meets_floors":
            lines[-1] += _others_meeting(advice, at)
    return lines + conclusion


def _answer(tallied: TallySource, advice: Advice, columns: Columns, always: Sequence[str], lines: list[str]) -> Answer:
    shared = {
        "model": (tallied.part_of or tallied).name,
        **period_cells(*advice.period),
        "provisional": advice.provisional,
    }
    shared["estimated"] = advice.estimated
    basis = "estimated" if advice.estimated else "provisional" if advice.provisional else "final"
    heading = f"{tallied.name}, {formatting.days(*advice.period)} ({basis})."
    return Answer(to_rows(shared, columns), always, [heading, *lines])


def _others_meeting(advice: Advice, at: int) -> str:
    """The unbroken run of thresholds around the chosen one."""
    failing = np.flatnonzero(~(advice.meets_floors & advice.usable))
    low = failing[failing < at].max(initial=-1) + 1
    high = failing[failing > at].min(initial=len(advice.curve.thresholds)) - 1
    ends = np.sort(advice.thresholds[[low, high]])
    return f" Any from {score(ends[0])} to {score(ends[1])} does." if low < high else ""


def tiers(
    history: History, now: datetime, first: int = FIRST_DAY, last: int = LAST_DAY, cuts: Sequence[float] = ()
) -> Answer:
    """A row for each range of scores between the cuts, which default to the tracked thresholds."""
    plan = history.plan
    cuts = sorted(set(map(plan.oriented, cuts)) or plan.tracked)
    check_scores(history, *cuts)
    if not cuts:
        raise UsageError(f"{history.name} tracks no threshold. Name the cuts, as in --tiers 0.5,0.9.")
    # Expected labels are spread over bands, so a cut inside a band has only final days.
    advice = advise(history, now, first, last, may_estimate=set(cuts) <= set(plan.edges))
    tallied, _ = answering(history, *advice.period, cuts)
    tallies = tallied.total(BY_BAND, *advice.period) if advice.completed is None else advice.completed
    counts = tallied.count(tallies, np.searchsorted(cuts, tallies.band, side="right"), len(cuts) + 1)
    labelled = _labelled_columns(counts, history.has("amount"))
    reviews = ["review"] if len(cuts) == 2 else [f"review {place}" for place in range(1, len(cuts))]
    # A cut belongs to the riskier tier, so the bounds have other names where that is the lower one.
    ends = {"score_from": [None, *cuts], "score_under": [*cuts, None]}
    if plan.flags_low:
        ends = {"score_over": ends["score_under"], "score_up_to": ends["score_from"]}
    columns: Columns = {
        "tier": ["allow", *reviews, "block"],
        **{name: [plan.oriented(cut) for cut in each] for name, each in ends.items()},
        "volume": count_cells(counts.volume),
        "volume_per_day": cells(safe_divide(counts.volume, advice.curve.days)),
        "volume_share": cells(safe_divide(counts.volume, counts.volume.sum())),
        "unlabelled": count_cells(counts.unlabelled),
        **(dict.fromkeys(labelled, [None] * (len(cuts) + 1)) if advice.only_volumes else labelled),
    }
    lines = []
    if advice.withheld:
        lines.append(f"Only the volumes can be relied on: {advice.withheld}.")
    if unscored := counts.unscored.sum():
        lines.append(f"The allow tier includes {plural(unscored, 'prediction')} without a score.")
    return _answer(history, advice, columns, ("model", "tier", *ends, *_TIER_FIGURES), lines)


def _labelled_columns(counts: Counts, with_amounts: bool) -> Columns:
    positives, negatives = counts.of(TP, FN), counts.of(FP, TN)
    told = np.where(counts.hidden > 0, np.nan, 1)
    columns: Columns = {
        "positives": count_cells(positives),
        "negatives": count_cells(negatives),
        "positive_rate": cells(counts.positive_rate),
        "positive_share": cells(safe_divide(positives, positives.sum() * (not counts.hidden.any()))),
    }
    if with_amounts:
        columns["positive_amount"] = cells((counts.of(TP, FN, measure=AMOUNT) * told).round(6))
        columns["negative_amount"] = cells((counts.of(FP, TN, measure=AMOUNT) * told).round(6))
    return columns
