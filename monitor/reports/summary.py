"""One model in ten seconds: its verdict and leading figures. The overview, its page and mail all start from this."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import datetime

from monitor import formatting
from monitor.days import FIRST_DAY, LAST_DAY, DayRange, day_of
from monitor.evaluate.history import History
from monitor.formatting import count, plural
from monitor.investigate.totals import final_total
from monitor.reports.incidents import Incident, missed_title, open_incidents, shortfall
from monitor.reports.measures import Figure, figure, leading_measures
from monitor.reports.period import ReportPeriod
from monitor.reports.review import Review, Verdict, alerting_verdict, review
from monitor.status.model import LEVELS, Condition, Level, ModelStatus, model_status

_NOUNS = {"fraud": "fraud", "spam": "spam message", "junk": "junk message"}
# For one model and for several: of now, then of a period.
_HEADLINES = {
    "alert": (("is alerting", "are alerting"), ("had an incident", "had incidents")),
    "warning": (("needs a look", "need a look"), ("missed a floor", "missed a floor")),
    "unknown": (("cannot be judged", "cannot be judged"),) * 2,
    "ok": (("meets its floors", "meet their floors"), ("met its floors", "met their floors")),
}


@dataclass(frozen=True)
class Summary:
    name: str
    status: ModelStatus
    verdict: Verdict
    """How the model stands now, whatever the period."""
    period: ReportPeriod | None
    """None where there are no counts to show."""
    sentence: str | None
    figures: list[Figure]
    incidents: list[Incident] = field(default_factory=list)
    """The open ones, worst first."""
    review: Review | None = None
    """Of the days asked for, if they have ended."""

    @property
    def newest(self) -> datetime | None:
        return self.status.newest_prediction

    @property
    def lead(self) -> Verdict:
        return self.review.verdict if self.review else self.verdict

    @property
    def worst(self) -> Verdict:
        """The present verdict, unless the period had more trouble than that shows."""
        is_worse = LEVELS.index(self.lead.level) < min(LEVELS.index(self.verdict.level), LEVELS.index("unknown"))
        return self.lead if is_worse else self.verdict

    @property
    def news(self) -> list[str]:
        """The reasons for the present verdict that the period's has not given."""
        return [reason for reason in self.verdict.reasons if not self.review or reason not in self.lead.reasons]

    def rank_by(self, verdict: Verdict) -> tuple[int, bool, float, str]:
        """The most troubled sorts first."""
        return LEVELS.index(verdict.level), verdict.past, -verdict.shortfall, self.name.casefold()

    @property
    def rank(self) -> tuple[int, bool, float, str]:
        return self.rank_by(self.lead)


def summarise(
    history: History, now: datetime, period: ReportPeriod | None, asked: DayRange = (FIRST_DAY, LAST_DAY)
) -> Summary:
    """`asked` are the days that `period` was chosen from."""
    status = model_status(history, now)
    incidents = open_incidents(history, now, status)
    verdict, status = _verdict(history, status, incidents), status.for_days_until(asked[1])
    summary = Summary(history.name, status, verdict, period, None, [], incidents)
    span = None if history.stale else history.span()
    if span and asked[1] < day_of(now, history.plan.zone):
        first = asked[0] if asked[0] != FIRST_DAY else period.first if period else asked[1]
        # Days before the model's first are no gap.
        first = max(first, span[0]) if span[0] <= asked[1] else first
        summary = replace(summary, review=review(history, now, status, (first, asked[1])))
    if period is None:
        stored = span and f"No predictions in the period asked for. Its history covers {formatting.days(*span)}."
        return replace(summary, sentence=stored)
    figures = [figure(history, now, each, period, status) for each in leading_measures(history.model)]
    return replace(summary, sentence=_sentence(history, now, status, period, figures), figures=figures)


def failed_summary(name: str, problem: str) -> Summary:
    """Stands in where a model's figures could not be worked out."""
    return Summary(name, ModelStatus(name), Verdict("warning", "Cannot be shown", [problem]), None, None, [])


def headline(verdicts: Iterable[tuple[Level, bool]]) -> str:
    """From each model's level, and whether that is of a past period."""
    tally = Counter(verdicts)
    if not tally:
        return "No models yet"
    level, past = worst = min(tally, key=lambda each: (LEVELS.index(each[0]), each[1]))
    (one, many), total = _HEADLINES[level][past], tally.total()
    if tally[worst] == total:
        return f"The model {one}" if total == 1 else f"{'Both' if total == 2 else f'All {total:,}'} models {many}"
    return f"{tally[worst]:,} of {total:,} models {one if tally[worst] == 1 else many}"


def _verdict(history: History, status: ModelStatus, incidents: list[Incident]) -> Verdict:
    level, reasons = status.level, _reasons(history, status)
    match status.condition:
        case Condition.BROKEN:
            said = [*(each.text for each in incidents), *reasons]
            return Verdict(level, status.condition.title, said, max((each.shortfall for each in incidents), default=0))
        case Condition.ALERT:
            return alerting_verdict(incidents, reasons)
        case Condition.FLOOR_MISSED:
            under = [(each.floor, each.finding.facts.figure) for each in status.floors if each.state == "under"]
            gap, title = max((shortfall(floor, shown.value), missed_title(floor)) for floor, shown in under if shown)
            return Verdict(level, f"{title}, but not alerting", reasons, gap)
        case Condition.OK if len(status.floors) > 1:
            return Verdict(level, "Meets its floors", reasons)
    return Verdict(level, status.condition.title, [*(each.text for each in incidents), *reasons])


def _reasons(history: History, status: ModelStatus) -> list[str]:
    """Beside the open alerts."""

    def floors(*states: str) -> list[str]:
        return [formatting.sentence(each.finding.summary) for each in status.floors if each.state in states]

    if status.broken:
        return status.broken.splitlines()
    reasons = list(filter(None, [status.next_step]))
    if status.stale:
        reasons.append("The config has changed what the stored counts mean. The next run counts them again.")
    elif status.newest_prediction and not status.fresh and all(alert.kind != "no_data" for alert in status.alerts):
        newest = formatting.moment(status.newest_prediction, history.config.timezone)
        reasons.append(f"The newest prediction is from {newest}, so nothing here says how the model does now.")
    if status.condition is not Condition.NO_LABELS:
        # An alert on the labels or on the set-up has said why nothing can be judged.
        is_said = status.voided or any(alert.kind == "no_labels" for alert in status.alerts)
        reasons += floors("under") + floors("bounded", *["blind"] * (not is_said)) + status.warnings
    match status.condition:
        case Condition.WARNINGS | Condition.MISSES_UNSEEN | Condition.TOO_FEW | Condition.NO_CASES:
            reasons += floors("unknown", "too_few")
        case Condition.OK if history.is_best_case():
            reasons.append("A mistake that nobody reports counts as right, so the true figures may be worse.")
    return reasons


def positive_noun(history: History) -> str:
    """What the model looks for, as far as its labels or its name say."""
    words = " ".join([*(history.model.positive or ()), history.name.lower()])
    return next((noun for word, noun in _NOUNS.items() if word in words), "positive")


def _sentence(history: History, now: datetime, status: ModelStatus, period: ReportPeriod, figures: list[Figure]) -> str:
    """From the same counts as the figures: estimated where they are."""
    model, days = history.model, (period.first, period.last)
    seen = history.daily(*days).total()
    if seen.unlabelled == seen.volume or status.condition is Condition.NO_LABELS:
        return f"Made {plural(seen.volume, 'prediction')}, none of which has a label yet."
    if status.miscounts:
        return f"Made {plural(seen.volume, 'prediction')}. How many were right cannot be told."
    if seen.hidden:
        hidden = f"{plural(seen.hidden, 'blocked prediction')} can never show an outcome"
        flagged = f"Flagged {count(seen.flagged)} of {plural(seen.volume, 'prediction')}"
        return f"{flagged}. {hidden}, so a ratio has only bounds."
    unsettled = any(each.unsettled or each.blind for each in figures)
    estimated = not unsettled and any(each.estimated for each in figures)
    counts = final_total(history, now, days).counts if estimated else seen
    positives, flags, about, to_come = counts.tp + counts.fn, counts.tp + counts.fp, "about " * estimated, ""
    if model.classes:
        said = f"Right on {about}{count(counts.tp)} of {plural(positives, 'labelled prediction')}"
    else:
        noun = positive_noun(history)
        said = (
            f"Caught {about}{count(counts.tp)} of {plural(positives, noun)}" if positives else f"No {noun}s are known"
        )
        if positives and (figures[0].blind or figures[0].unsettled):
            to_come = " Misses may be going unseen." if status.blind else " Misses are still to come."
            said = f"Caught {plural(counts.tp, noun)} and missed {count(counts.fn)}"
        if not counts.flagged:
            said += "; nothing was flagged"
        elif flags and not status.unconfirmed:
            kind = "labelled flag" if counts.unlabelled and not seen.represented else "flag"
            # Weighted by a holdout, the flags do not quite add up to their true number.
            number = plural(counts.fp, "flag") if model.holdout else f"{count(counts.fp)} of {plural(flags, kind)}"
            wrong = about * bool(counts.fp != seen.fp) + number
            said += f"; {wrong} {'was' if counts.fp == 1 else 'were'} wrong"
    if history.is_best_case(*days):
        return f"{said}, if every mistake {'is' if estimated else 'was'} reported.{to_come}"
    if estimated:
        return f"{said}, allowing for labels still to come."
    if unsettled:
        return f"{said}, on the labels so far.{to_come}"
    return f"{said}, by sampling weight." if history.has("weight") or model.holdout or seen.represented else f"{said}."
