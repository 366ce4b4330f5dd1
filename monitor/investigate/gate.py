"""`monitor compare --require`: a gate that passes only if the interval of a difference shows a requirement to hold."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, NamedTuple, Self

from monitor.config.values import suggest
from monitor.errors import UsageError
from monitor.evaluate.counts import FP, TP, N
from monitor.evaluate.coverage import hidden_by_blocks, rests_on_misses, unconfirmed_flags, uneven_labels, unseen_misses
from monitor.evaluate.history import History
from monitor.formatting import signed_points
from monitor.investigate.answer import final_days
from monitor.investigate.difference import Difference, Measured
from monitor.metrics import METRICS, TIE

# Finds what is wrong with a model's set-up or sources, as a clause.
FaultFinder = Callable[[History], str | None]
Verdict = Literal["holds", "fails", "not shown", "cannot be told"]

_WRITTEN = re.compile(r"\s*(\w+)\s*([<>]=?)\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*")


@dataclass(frozen=True)
class Requirement:
    metric: str
    operator: str
    limit: float

    @classmethod
    def parse(cls, text: str) -> Self:
        where = f"the requirement '{text}'"
        if not isinstance(text, str) or not (written := _WRITTEN.fullmatch(text)):
            raise UsageError(
                f"{where} cannot be read. Write a metric, >= or <=, and a limit on the second side less the first, "
                "such as 'recall>=-0.01' for at most one point less. In a shell, keep the quotes."
            )
        metric, operator, limit = written[1].lower(), written[2], float(written[3])
        if metric not in METRICS:
            raise UsageError(f"{where} names no metric. {suggest(metric, METRICS)}")
        if operator.startswith("<") != METRICS[metric].lower_is_better:
            example = f"{metric}<=0.01" if METRICS[metric].lower_is_better else f"{metric}>=-0.01"
            raise UsageError(f"{where} would pass a model for being worse. Write it like '{example}'.")
        if abs(limit) >= 1:
            raise UsageError(f"{where} needs a limit between -1 and 1. One point is 0.01.")
        return cls(metric, operator, limit)

    def __str__(self) -> str:
        return f"{self.metric}{self.operator}{self.limit:g}"

    def is_met_by(self, value: float) -> bool:
        margin = self.limit - value if self.operator.startswith("<") else value - self.limit
        return margin >= -TIE if self.operator.endswith("=") else margin > TIE

    def verdict(self, found: Difference | None) -> Verdict:
        if found is None or not found.shows_clumps:
            return "cannot be told"
        met = [self.is_met_by(end) for end in (found.low, found.high)]
        return "holds" if all(met) else "not shown" if any(met) else "fails"


class Ruling(NamedTuple):
    verdict: Verdict
    sentence: str


def check_applies(requirements: Sequence[Requirement], history: History) -> None:
    for each in requirements:
        if METRICS[each.metric].of_amounts and not history.has("amount") and not history.unpriced:
            raise UsageError(f"{history.name}: '{each}' needs amounts. Name their column as `amount` under `columns`.")


def rule(
    requirement: Requirement,
    both: Sequence[Measured],
    found: Difference | None,
    faults: Sequence[str],
    now: datetime,
    class_name: str | None,
) -> Ruling:
    """`faults` void any figure of these sides."""
    subject = f"{requirement} on {class_name}" if class_name else str(requirement)
    own = (f"for {each.side.title} {why}" for each in both if (why := _doubt(each, requirement.metric, now)))
    doubts = [*faults, *own]
    if doubts or found is None or not found.shows_clumps:
        one_day = "one day cannot show how far cases come in clumps. Compare several days"
        return Ruling("cannot be told", f"{subject} cannot be told, since {doubts[0] if doubts else one_day}.")
    verdict = requirement.verdict(found)
    # An interval that just misses its limit must not look as if it met it.
    near = any(signed_points(end) == signed_points(requirement.limit) for end in found[1:3])
    value, low, high = (f"{each * 100:+.3f}" if near else signed_points(each) for each in found[:3])
    said = f"the difference is {value} points ({low} to {high})"
    if verdict == "not shown":
        more = "final days" if any(each.awaits_labels for each in both) else "more days"
        return Ruling(verdict, f"{subject} is not shown: {said}, which may lie on either side. Try {more} (--from).")
    return Ruling(verdict, f"{subject} {verdict}: {said}.")


def _doubt(measured: Measured, metric: str, now: datetime) -> str | None:
    """Why this side's figure cannot be taken for the truth."""
    history, counts = measured.side.history, measured.counts
    if history.is_best_case(*measured.side.days):
        return "with `unlabelled: as_predicted` its ratios are only upper bounds. Review a sample (`monitor sample`)"
    if counts.is_bounded(metric):
        return hidden_by_blocks(counts)
    if METRICS[metric].of_amounts and history.unpriced:
        return "its amounts are in currencies that cannot be added up. Give them `rates`"
    if unconfirmed := unconfirmed_flags(history, now):
        return unconfirmed[0].lower() + unconfirmed[1:].removesuffix(".")
    if rests_on_misses(metric) and (unseen := unseen_misses(history, now)):
        return unseen
    if not counts.cases(metric):
        return f"these days have no labelled case of {metric}, or no verdicts that stand for their predictions"
    if not measured.figure(metric):
        return "labels for these days are still to come, and cannot be estimated yet"
    # Labels that are merely late would look uneven, so their reach is judged on final days.
    days = final_days(history, now) if measured.awaits_labels else measured.side.days
    all_flags_known = metric == "precision" and counts.flagged == counts.of(TP, FP, measure=N)
    return uneven_labels(history, *days) if days and not all_flags_known and not history.model.classes else None
