"""A floor's finding in words, for someone who has just been woken."""

from monitor.alerts.alert import Conclusion
from monitor.alerts.facts import FloorFacts, FloorFigure
from monitor.alerts.floors import misses
from monitor.alerts.rules.floor.test import LATEST_DAYS
from monitor.config.model import Floor
from monitor.evaluate.coverage import rests_on_confirmations
from monitor.evaluate.late.delay import Delay
from monitor.evaluate.late.overdue import WAIT_DAYS
from monitor.formatting import bound, count, day, metric_name, money, percent, plural, score, segment_value
from monitor.metrics import METRICS

MAX_LISTED = 10


def describe(
    best_case: bool, floor: Floor, verdict: Conclusion, facts: FloorFacts, delay: Delay
) -> tuple[str, list[str]]:
    """The summary, and the lines that go under it. `best_case` says that only reported mistakes are counted."""
    figure, segments, limit = facts.figure, facts.segments or [], limit_of(floor)
    if figure is None:
        if verdict == "recovered":
            return f"Each {floor.each} that missed {limit} has been unused for {LATEST_DAYS} days.", []
        return cannot_tell(floor, "its latest days have no cases"), []
    subject, value = subject_of(floor, figure.segment), f"{_value(best_case, floor, figure)} {_days(figure, delay)}"
    wrong, right = ("under", "over") if floor.max is None else ("over", "under")
    is_open = verdict == "failing" or facts.waiting
    overdue = figure.estimated and misses(floor, figure.value) and rests_on_confirmations(floor) and delay.lacks_reviews
    others = f", and so in {plural(len(segments) - 1, 'other')}" if len(segments) > 1 else ""
    if facts.waiting and misses(floor, figure.value) and figure.days[1] < delay.today - 1 and not figure.estimated:
        summary = f"{subject} was {value}, {wrong} {limit}{others}; the alert waits for evidence of recovery."
    elif is_open and misses(floor, figure.value):
        summary = f"{subject} is {value}, {wrong} {limit}{others}."
    elif verdict == "failing":
        summary = f"{subject} is {value}, and its worst days are {wrong} {limit}{others}."
    elif figure.bounded == "undecided":
        summary = f"{subject} is {value}, so whether it meets {limit} cannot be told."
    elif is_open:
        summary = f"{subject} is {value}, against {limit}; the alert waits for evidence of recovery."
    elif verdict == "recovered" and figure.reason == "withdrawn":
        summary = f"{subject} now stands at {value}, which meets {limit}."
    elif verdict == "recovered":
        if best_case and not figure.bounded:
            value = f"{_value(False, floor, figure)} {_days(figure, delay)} by the mistakes reported"
        summary = f"{subject} has recovered: it is {value}, {'at' if figure.value == floor.bound else right} {limit}."
    else:
        lack = "too little is known of late labels" if figure.unsure else "too few cases"
        lack = "; confirmations are overdue" if overdue else f"; {lack} to judge" * facts.too_few
        summary = f"{subject} is {value}, against {limit}{lack}."
    details = [_counts(floor, figure)]
    if is_open and len(segments) > 1:
        details = [
            f"{segment_value(each.segment or '')}: {_value(best_case, floor, each)} {_days(each, delay)}. "
            + _counts(floor, each)
            for each in segments[:MAX_LISTED]
        ] + [f"And {plural(len(segments) - MAX_LISTED, 'other')}."] * (len(segments) > MAX_LISTED)
    details += _caveats(best_case, floor, figure, delay)
    if verdict == "failing" and figure.reason == "long":
        details.append(f"No one day stands out: the last {LATEST_DAYS} final days miss it together.")
    if is_open and figure.unsure and delay.note:
        details.append("The alert cannot resolve until that delay is learned, which is sooner with `maturity_days`.")
    if facts.waiting and misses(floor, figure.value):
        details.append("The alert stays open until later days give evidence of recovery.")
    if facts.waiting and figure.bounded == "undecided":
        details.append("The alert stays open until the worst case meets the floor, or the floor is changed.")
    if overdue and not is_open:
        details.append(
            f"Fewer flags than usual have been confirmed. Reviews may only be slow, so an alert waits {WAIT_DAYS} days."
        )
    elif facts.too_few and not figure.unsure and figure.bounded != "undecided":
        details.append("With this few cases, chance alone could have put the figure on this side of the floor.")
    return summary, details


def cannot_tell(floor: Floor, cause: str) -> str:
    return f"{subject_of(floor, None)} cannot be judged against {limit_of(floor)}: {cause}."


def subject_of(floor: Floor, segment: str | None) -> str:
    parts = [
        metric_name(floor.metric),
        floor.class_ and f"of {floor.class_}",
        floor.threshold is not None and f"at threshold {score(floor.threshold)}",
        segment is not None and f"in {floor.column} {segment_value(segment)}",
    ]
    return " ".join(part for part in parts if part)


def limit_of(floor: Floor) -> str:
    return f"its {'floor' if floor.max is None else 'limit'} of {bound(floor.bound)}"


def _value(best_case: bool, floor: Floor, figure: FloorFigure) -> str:
    value, low, high = (percent(each, floor.bound) for each in (figure.value, figure.low, figure.high))
    if figure.bounded and not (figure.estimated and figure.bounded == "best"):
        return f"{'estimated to be ' * figure.estimated}between {low} and {high}"
    is_bound = best_case or (figure.unsure and figure.value != figure.seen) or figure.bounded
    limit = ("at most " if floor.max is None else "at least ") * bool(is_bound)
    estimated = ("estimated to be " if limit else "an estimated ") * figure.estimated
    return f"{estimated}{limit}{value}{f' ({low} to {high})' * (low != high)}"


def _days(figure: FloorFigure, delay: Delay) -> str:
    first, last = figure.days
    if first == last:
        return f"{'so far ' * (last == delay.today)}on {day(last)}"
    # An estimate stops short of the youngest days only because their labels have yet to come.
    newest = delay.last if figure.estimated and delay.last else last
    current = newest >= delay.today - 1 and figure.reason != "long"
    return f"since {day(first)}" if current else f"from {day(first)} to {day(last)}"


def _counts(floor: Floor, figure: FloorFigure) -> str:
    tp, fp, fn, tn = figure.tp, figure.fp, figure.fn, figure.tn
    caught = f"Caught {count(tp)} of {count(tp + fn)}; missed {count(fn)}"
    by_amount = f". By amount, caught {money(figure.hits)} and missed {money(figure.rest)}"
    said = {
        "precision": f"Of {count(tp + fp)} flagged, {count(tp)} were right and {count(fp)} wrong",
        "f1": f"{caught}; wrongly flagged {count(fp)}",
        "accuracy": f"Right on {count(tp + tn)} of {count(tp + fp + fn + tn)}; wrong on {count(fp + fn)}",
        "fpr": f"Wrongly flagged {count(fp)} of {count(fp + tn)} negatives",
        "amount_recall": caught + by_amount * (not figure.bounded),
    }.get(floor.metric, caught)
    if figure.bounded:
        said = f"Of the outcomes that are known: {said[0].lower()}{said[1:]}"
    return f"{said}{', by the labels so far' * (figure.estimated or figure.unsure)}."


def _caveats(best_case: bool, floor: Floor, figure: FloorFigure, delay: Delay) -> list[str]:
    notes, metric = [], METRICS[floor.metric]
    unweighted = figure.tp + figure.fn if metric.of_amounts else figure.hits + figure.rest
    if figure.estimated:
        seen = "" if figure.seen is None else f" The labels so far give {percent(figure.seen, floor.bound)}."
        notes.append(
            f"This is an estimate: it allows for labels still to come, which take up to "
            f"{plural(delay.maturity_days, 'day')}.{seen}"
        )
    elif figure.unsure and delay.note:
        notes.append(f"{delay.note} Only what the labels so far prove is judged.")
    elif metric.hit_worth == 1 and figure.cases < 0.9 * unweighted:
        notes.append(f"Cases differ in weight, so these tell as much as {plural(figure.cases, 'plain case')}.")
    if figure.bounded:
        notes.append("What is blocked shows no outcome, so there are only bounds. A `holdout` would give a figure.")
    if best_case:
        notes.append("Only reported mistakes are counted, so the true figure may be worse.")
    return notes
