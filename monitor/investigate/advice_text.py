"""The advice on a threshold in one sentence, which alerts, `monitor thresholds` and reports all give."""

from monitor.config.model import Floor
from monitor.evaluate.counts import DECIDED
from monitor.formatting import bound, percent, plural, quantity, score
from monitor.investigate.advice import Advice, meets


def advice_sentence(advice: Advice) -> str | None:
    """None for a model without floors, whose advice is only the cheapest threshold and the best F-beta."""
    if advice.withheld:
        return f"No threshold is suggested: {advice.withheld}."
    if not advice.floors:
        return None
    missed = [floor for floor in advice.floors if not meets(advice.as_run, floor)]
    if not missed:
        return "Taken together, these days meet the floors at the present threshold."
    return _restoring(advice, missed[0]) if "meets_floors" in advice.picks else _none_meets(advice)


def _restoring(advice: Advice, floor: Floor) -> str:
    curve, at, before = advice.curve, advice.picks["meets_floors"], advice.as_run
    then, basis = curve.counts[at], "Estimated from the labels so far," if advice.estimated else "On these days"
    # Recorded decisions may rest on more than the score.
    how = " on the score alone" if floor.threshold is None and curve.live.of(measure=DECIDED) else ""
    other = "recall" if floor.metric == "precision" else "precision"
    bounds = [each.bound for each in advice.floors if each.metric == other]
    return (
        f"{basis} a threshold of {score(advice.thresholds[at])}{how} would restore {floor.metric} to "
        f"{percent(then.ratio(floor.metric), floor.bound)}, with {other} {percent(then.ratio(other), bounds)} "
        f"(now {percent(before.ratio(other), bounds)}) and {quantity(then.flagged / curve.days)} flagged a day "
        f"(now {quantity(before.flagged / curve.days)})."
    )


def _none_meets(advice: Advice) -> str:
    def reach(floor: Floor) -> str:
        meeting = meets(advice.curve.counts, floor)
        if (meeting & advice.usable).any():
            low, high = advice.thresholds[meeting].min(), advice.thresholds[meeting].max()
            where = f"only between {score(low)} and {score(high)}"
            if meeting.all():
                where = "at every threshold"
            elif low == advice.thresholds.min():
                where = f"only at a threshold of {score(high)} or under"
            elif high == advice.thresholds.max():
                where = f"only at a threshold of {score(low)} or over"
        else:
            where = "only by flagging most negatives" if meeting.any() else "nowhere"
        return f"{floor.metric} {bound(floor.bound)} is met {where}"

    unscored = advice.curve.live.unscored
    reasons = [*map(reach, advice.floors), *[f"{plural(unscored, 'prediction')} had no score"] * bool(unscored)]
    return f"No threshold meets the floors: {'; '.join(reasons)}."
