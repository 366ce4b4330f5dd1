"""Puts a question of the command line or the Python API to the models that can answer it."""

from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Any, Literal

from monitor.errors import MonitorError, StaleCounts, UsageError
from monitor.evaluate.history import History
from monitor.evaluate.voided import MAIN_RATIOS, void_notice
from monitor.investigate.answer import Answer
from monitor.investigate.compare import compare
from monitor.investigate.matrix import matrix
from monitor.investigate.segments import segments
from monitor.investigate.thresholds import thresholds, tiers

Question = Literal["cases", "compare", "matrix", "segments", "thresholds", "tiers"]


def _cases(*days: Any, **options: Any) -> Answer:
    # Only this question always needs DuckDB, which is slow to import.
    from monitor.investigate.cases import cases

    return cases(*days, **options)


_OF_ONE_MODEL: dict[Question, Callable[..., Answer]] = {
    "cases": _cases,
    "matrix": matrix,
    "segments": segments,
    "thresholds": thresholds,
    "tiers": tiers,
}
# These help to find what is wrong with a set-up, so they are answered whatever it is.
_OF_COUNTS = ("cases", "matrix")


def _require_ratios(history: History, now: datetime, last: int, metric: str | None) -> None:
    if notice := void_notice(history, now, last, [metric] if metric else MAIN_RATIOS):
        raise MonitorError(notice)


def ask(
    question: Question,
    histories: Sequence[History],
    now: datetime,
    first: int,
    last: int,
    alerting: Callable[[History, datetime], object] | None = None,
    **options: Any,
) -> list[Answer]:
    """An answer for each model, or one for a comparison. If only some cannot answer, theirs say why.

    `alerting` finds the open alerts whose days `segments` and `thresholds` default to.
    """
    if not histories:
        raise UsageError("the config has no model. Add one under `models`.")
    if question == "compare":
        return [compare(histories, now, first, last, **options)]
    answers, errors = [], []
    for history in histories:
        try:
            if question not in _OF_COUNTS:
                _require_ratios(history, now, last, options.get("metric"))
            known = {"alerting": alerting(history, now)} if alerting else {}
            answers.append(_OF_ONE_MODEL[question](history, now, first, last, **options, **known))
        except MonitorError as error:
            if isinstance(error, StaleCounts):
                raise
            errors.append(error)
            answers.append(Answer([], (), [str(error)]))
    if len(errors) == len(histories):
        raise errors[0]
    return answers
