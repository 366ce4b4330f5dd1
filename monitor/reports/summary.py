"""One model in ten seconds: its verdict and leading figures. The overview, its page and mail all start from this."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from monitor import formatting
from monitor.alerts.alert import Alert
from monitor.config import Floor
from monitor.evaluate.counts import Counts
from monitor.evaluate.history import History
from monitor.formatting import count, plural
from monitor.reports.measures import Figure, figure, leading_measures
from monitor.reports.period import ReportPeriod
from monitor.status.model import LEVELS, Condition, Level, ModelStatus, model_status

_ALERT_TITLES = {
    "floor": "A floor is missed",
    "no_data": "Predictions have stopped",
    "no_labels": "Labels have stopped",
    "ingest": "A source cannot be read",
    "flag_rate": "Scores or flags look wrong",
    "setup": "The data contradicts the config",
}
_NOUNS = {"fraud": "fraud", "spam": "spam message", "junk": "junk message"}


@dataclass(frozen=True)
class Verdict:
    level: Level
    title: str
    reasons: list[str]
    """A sentence each. Those of open alerts come first."""


def _title(status: ModelStatus) -> str:
    match status.condition:
        case Condition.ALERT:
            more = len(status.alerts) - 1
            return alert_title(status.alerts[0], status) + (f", and {plural(more, 'more alert')}" if more else "")
        case Condition.FLOOR_MISSED:
            return f"{_missed(next(each.floor for each in status.floors if each.state == 'under'))}, but not alerting"
        case Condition.OK if len(status.floors) > 1:
            return "Meets its floors"
    return status.condition.title


def _reasons(history: History, status: ModelStatus) -> list[str]:
    def floors(*states: str) -> list[str]:
        return [formatting.sentence(each.finding.summary) for each in status.floors if each.state in states]

    if status.broken:
        others = (formatting.sentence(alert.summary) for alert in status.alerts if alert.kind != "config")
        return [*status.broken.splitlines(), *others]
    reasons = [formatting.sentence(alert.summary) for alert in status.alerts]
    if status.stale:
        reasons.append("The config has changed what the stored counts mean. The next run counts them again.")
    elif status.newest_prediction and not status.fresh and all(alert.kind != "no_data" for alert in status.alerts):
        newest = formatting.moment(status.newest_prediction, history.config.timezone)
        reasons.append(f"The newest prediction is from {newest}, so nothing here says how the model does now.")
    reasons += floors("under") + floors("blind") + status.warnings
    match status.condition:
        case Condition.NEVER_RUN:
            reasons.append("Nothing is stored for this model. Run `monitor run`.")
        case Condition.NO_PREDICTIONS:
            reasons.append("No source has given a prediction to judge.")
        case Condition.WARNINGS | Condition.MISSES_UNSEEN | Condition.TOO_FEW | Condition.NO_CASES:
            reasons += floors("unknown", "too_few")
        case Condition.NO_FLOORS:
            reasons.append("Add `floors` to the config to be told when it slips.")
        case Condition.OK if history.model.unlabelled == "as_predicted":
            reasons.append("That holds only if users report every mistake: the figures are upper bounds.")
    return reasons


def alert_title(alert: Alert, status: ModelStatus) -> str:
    floor = next((each.floor for each in status.floors if each.alert == alert), None)
    return _missed(floor) if floor else _ALERT_TITLES[alert.kind]


def _missed(floor: Floor) -> str:
    name = formatting.metric_name(floor.metric) + (f" of {floor.class_}" if floor.class_ else "")
    side = "under its floor" if floor.max is None else "over its limit"
    return f"{name} is {side}" + (f" by {floor.column}" if floor.column else "")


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

    @property
    def newest(self) -> datetime | None:
        return self.status.newest_prediction

    @property
    def rank(self) -> tuple[int, int, str]:
        """The most troubled sorts first."""
        return LEVELS.index(self.verdict.level), -len(self.status.alerts), self.name.casefold()


def summarise(history: History, now: datetime, period: ReportPeriod | None) -> Summary:
    status = model_status(history, now)
    verdict = Verdict(status.level, _title(status), _reasons(history, status))
    if period is None:
        return Summary(history.name, status, verdict, None, None, [])
    figures = [figure(history, now, each, period, status) for each in leading_measures(history.model)]
    sentence = _sentence(history, status, history.daily(period.first, period.last).total(), figures)
    return Summary(history.name, status, verdict, period, sentence, figures)


def failed_summary(name: str, problem: str) -> Summary:
    """Stands in where a model's figures could not be worked out."""
    return Summary(name, ModelStatus(name), Verdict("warning", "Cannot be shown", [problem]), None, None, [])


def headline(levels: Iterable[Level]) -> str:
    tally = Counter(levels)
    if not tally:
        return "No models yet"
    worst, total = min(tally, key=LEVELS.index), tally.total()
    one, many = {
        "alert": ("is alerting", "are alerting"),
        "warning": ("needs a look", "need a look"),
        "unknown": ("cannot be judged", "cannot be judged"),
        "ok": ("meets its floors", "meet their floors"),
    }[worst]
    if tally[worst] == total:
        return f"The model {one}" if total == 1 else f"{'Both' if total == 2 else f'All {total:,}'} models {many}"
    return f"{tally[worst]:,} of {total:,} models {one if tally[worst] == 1 else many}"


def positive_noun(history: History) -> str:
    """What the model looks for, as far as its labels or its name say."""
    words = " ".join([*(history.model.positive or ()), history.name.lower()])
    return next((noun for word, noun in _NOUNS.items() if word in words), "positive")


def _lacks_misses(recall: Figure) -> bool:
    return recall.blind or recall.unsettled or (recall.estimated and recall.value < recall.seen)


def _sentence(history: History, status: ModelStatus, counts: Counts, figures: list[Figure]) -> str:
    model, positives, flags = history.model, counts.tp + counts.fn, counts.tp + counts.fp
    if counts.unlabelled == counts.volume:
        return f"Made {plural(counts.volume, 'prediction')}, none of which has a label yet."
    if status.voided.keys() & {"recall", "precision"}:
        return f"Made {plural(counts.volume, 'prediction')}. How many were right cannot be told."
    to_come = ""
    if model.classes:
        said = f"Right on {count(counts.tp)} of {plural(positives, 'labelled prediction')}"
    else:
        noun = positive_noun(history)
        said = f"Caught {count(counts.tp)} of {plural(positives, noun)}" if positives else f"No {noun}s are known"
        if positives and any(each.metric == "recall" and _lacks_misses(each) for each in figures):
            to_come = " Misses may be going unseen." if status.blind else " Misses are still to come."
            said = f"Caught {plural(counts.tp, noun)} and missed {count(counts.fn)}"
        if not counts.flagged:
            said += "; nothing was flagged"
        elif flags and not status.unconfirmed:
            kind = "labelled flag" if counts.unlabelled else "flag"
            said += f"; {count(counts.fp)} of {plural(flags, kind)} {'was' if counts.fp == 1 else 'were'} wrong"
    if model.unlabelled == "as_predicted":
        return f"{said}, if every mistake was reported.{to_come}"
    if to_come or any(each.estimated or each.unsettled for each in figures):
        return f"{said}, on the labels so far.{to_come}"
    return f"{said}, by sampling weight." if history.has("weight") or model.holdout else f"{said}."
