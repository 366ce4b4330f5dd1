"""Puts a question of the command line or the Python API to the models that can answer it."""

import importlib
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Any, Literal

from monitor.errors import MonitorError, StaleCounts, UsageError
from monitor.evaluate.history import History
from monitor.investigate.answer import Answer

Question = Literal["cases", "compare", "matrix", "where", "thresholds", "tiers"]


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

    `alerting` finds the open alerts whose days `where` defaults to.
    """
    # Each has a module and a function of its name. Only `cases` always needs DuckDB, which is slow to import.
    answer = getattr(importlib.import_module(f"monitor.investigate.{question}"), question)
    if not histories:
        raise UsageError("the config has no model. Add one under `models`.")
    if question == "compare":
        return [answer(histories, now, first, last, **options)]
    answers, errors = [], []
    for history in histories:
        try:
            known = {"alerting": alerting(history, now)} if alerting else {}
            answers.append(answer(history, now, first, last, **options, **known))
        except MonitorError as error:
            if isinstance(error, StaleCounts):
                raise
            errors.append(error)
            answers.append(Answer([], (), [str(error)]))
    if len(errors) == len(histories):
        raise errors[0]
    return answers
