"""One model in ten seconds: its verdict and leading figures. The overview, its page and mail all start from this."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from monitor.config import Model
from monitor.evaluate.counts import Counts
from monitor.evaluate.history import History
from monitor.reports import wording
from monitor.reports.measures import Figure, figure, leading_measures
from monitor.reports.period import Period
from monitor.reports.verdict import LEVELS, Verdict


@dataclass(frozen=True)
class Summary:
    name: str
    verdict: Verdict
    period: Period | None
    sentence: str | None
    figures: list[Figure]
    newest: datetime | None

    @property
    def rank(self) -> tuple[int, str]:
        return LEVELS.index(self.verdict.level), self.name


def summarise(history: History, now: datetime, period: Period | None) -> Summary:
    verdict = Verdict("unknown", "Not judged", [])
    if period is None:
        return Summary(history.name, verdict, None, None, [], history.newest(now))
    figures = [figure(history, now, each, period, compare=True) for each in leading_measures(history.model)]
    counts = history.daily(period.first, period.last).total()
    return Summary(
        history.name, verdict, period, _sentence(history.model, counts), figures, history.newest(now)
    )


def headline(summaries: Sequence[Summary]) -> str:
    alerting = sum(summary.verdict.level == "alert" for summary in summaries)
    return f"{alerting} of {len(summaries)} models alerting"


def _sentence(model: Model, counts: Counts) -> str:
    return f"Caught {wording.count(counts.tp)} of {wording.count(counts.tp + counts.fn)}"
