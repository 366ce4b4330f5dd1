"""The answer of `monitor cases`: the predictions that were missed or wrongly flagged."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np
import pyarrow as pa

from monitor import arrays, formatting
from monitor.config.values import term
from monitor.days import FIRST_DAY, LAST_DAY, DayRange, to_date, to_moment
from monitor.errors import UsageError
from monitor.evaluate.answering import check_scores, check_segment
from monitor.evaluate.counts import FN, FP, N
from monitor.evaluate.figures import Row
from monitor.evaluate.history import History
from monitor.evaluate.late.maturity import first_provisional
from monitor.evaluate.plan import BY_DAY
from monitor.evaluate.reviews.codes import SAMPLED, Codes
from monitor.evaluate.sql.stored_rows import marked_rows, of_segment, possible_mistakes, segment_column
from monitor.evaluate.tallies import Ints
from monitor.investigate.answer import Answer, latest_days
from monitor.investigate.classes import class_place
from monitor.store.rows import RowFilter

COLUMNS = ("model", "id", "kind", "timestamp", "day", "score", "predicted", "label", "amount", "provisional")
KINDS = {"missed": FN, "wrongly_flagged": FP}
FOR_MORE = "For more, raise --limit."
_SPARE = 2000


def cases(
    history: History,
    now: datetime,
    first: int = FIRST_DAY,
    last: int = LAST_DAY,
    kind: str | None = None,
    threshold: float | None = None,
    segment: Mapping[str, str] | None = None,
    class_: str | None = None,
    limit: int | None = None,
) -> Answer:
    """Largest amount first, then newest. With `classes` and no class named, every wrong answer is a miss."""
    segment, place = segment or {}, class_place(history, class_)
    for column in segment:
        check_segment(history, column)
    if threshold is not None:
        threshold = history.plan.oriented(threshold)
        check_scores(history, threshold)
    if kind is not None and kind not in KINDS:
        raise UsageError(f"unknown kind '{kind}'. Write {' or '.join(KINDS)}.")
    if limit is not None and limit < 1:
        raise UsageError("the limit is a number of cases, from 1 up.")
    first, last = latest_days(history, now, first, last)
    wanted = [KINDS[kind]] if kind else list(KINDS.values())
    search = _Search(history, (first, last), wanted, threshold, segment, place, limit)
    is_tracked = threshold in history.plan.tracked and not history.unanswerable_days(BY_DAY, threshold)
    is_tallied = (threshold is None or is_tracked) and not segment and not history.reviews
    found, counted = search.largest() if limit and is_tallied else search.among(None)
    provisional_from = first_provisional(history, now)
    weighted = any(record.get("weight", 1) != 1 for record in found)
    rows = [_row(history, record, provisional_from, weighted) for record in found]
    kinds = (f"{counted[outcome]:,} {name.replace('_', ' ')}" for name, outcome in KINDS.items() if outcome in wanted)
    lines = [f"{history.name}, {formatting.days(first, last)}: {' and '.join(kinds)}."]
    if len(rows) < sum(counted.values()):
        lines.append(f"These are the first {len(rows):,}. {FOR_MORE}")
    if any(row["label"] is None for row in rows):
        lines.append("A case without a label counts as a mistake only through `unlabelled`: its label may yet come.")
    return Answer(rows, [*COLUMNS, *(_listed_name(column) for column in history.model.segments)], lines)


@dataclass(frozen=True)
class _Search:
    history: History
    days: DayRange
    wanted: list[int]
    threshold: float | None
    segment: Mapping[str, str]
    class_: int | None
    limit: int | None

    def among(self, most: int | None) -> tuple[list[Row], dict[int, int]]:
        """The first mistakes among the `most` largest candidates, and how many of each outcome are there."""
        found: list[Row] = []
        counted = dict.fromkeys(self.wanted, 0)
        sieve = replace(self._narrowed(possible_mistakes(self.history, self.threshold)), most=most)
        for marked, tallies in marked_rows(self.history, *self.days, sieve):
            # A reported mistake is listed even on a day that a review sample leaves without figures.
            known = replace(tallies, label=Codes.of(tallies.label).label)
            outcomes = self.history.outcomes(known, self.threshold, self.class_)
            chosen = np.isin(outcomes, self.wanted)
            for column, value in self.segment.items():
                chosen &= of_segment(self.history, marked, column, str(value))
            for outcome in counted:
                counted[outcome] += int((outcomes[chosen] == outcome).sum())
            found = sorted([*found, *_records(marked, outcomes, chosen)], key=_order)[: self.limit]
        return found, counted

    def _narrowed(self, sieve: RowFilter) -> RowFilter:
        """Fetching is most of the work. A miss has a label, unless one is assumed, and a wrong flag was flagged."""
        # Databases agree on the case of ASCII letters alone, and one refuses a NUL.
        terms = [each for each in map(term, map(str, self.segment.values())) if each.isascii() and each.isprintable()]
        sieve = replace(sieve, segment_value=max(terms, key=len, default=""))
        model = self.history.model
        if model.classes or model.unlabelled == "as_predicted" or len(self.wanted) > 1:
            return sieve
        return replace(sieve, least_score=None, decisions=()) if FN in self.wanted else replace(sieve, labels=())

    def largest(self) -> tuple[list[Row], dict[int, int]]:
        """The same for the whole period, where tallies have the totals and so few rows need fetching."""
        total = self.history.daily(*self.days, self.threshold, self.class_).total()
        counted = {outcome: int(total.of(outcome, measure=N)) for outcome in self.wanted}
        needed = min(self.limit or 0, sum(counted.values()))
        # Candidates are the flagged and the positive, so this many should hold twice the mistakes needed.
        candidates = int(total.flagged + total.of(FN, measure=N))
        found, _ = self.among(_SPARE + 2 * needed * candidates // max(sum(counted.values()), 1))
        return (found if len(found) == needed else self.among(None)[0]), counted


def _records(marked: pa.Table, outcomes: Ints, chosen: arrays.Mask) -> list[Row]:
    names = [
        name
        for name in marked.column_names
        if name in ("id", "ts", "day", "score", "predicted", "label", "amount", "worth", "currency", "weight")
        or name.startswith("segment_")
    ]
    places = np.flatnonzero(chosen)
    taken = marked.select(names).take(arrays.to_arrow(places))
    return [
        record | {"outcome": outcome}
        for record, outcome in zip(taken.to_pylist(), outcomes[places].tolist(), strict=True)
    ]


def _order(record: Row) -> tuple[bool, float, int, str]:
    amount = record.get("worth")
    return amount is None, -(amount or 0), -record["ts"], record["id"]


def _row(history: History, record: Row, provisional_from: int, weighted: bool) -> Row:
    labels = history.model.classes or ("negative", "positive")
    row = dict.fromkeys(COLUMNS) | prediction_cells(history, record)
    row["kind"] = "missed" if record["outcome"] == FN else "wrongly_flagged"
    row["label"] = labels[record["label"] % SAMPLED] if record["label"] >= 0 else None
    row["provisional"] = record["day"] >= provisional_from
    return row | ({"weight": record["weight"]} if weighted else {})


def prediction_cells(history: History, record: Row) -> Row:
    """What a listing shows of a marked row."""
    row = {
        "model": history.name,
        "id": record["id"],
        "timestamp": to_moment(record["ts"]),
        "day": to_date(record["day"]),
        "score": history.plan.oriented(record.get("score")),
        "predicted": record.get("predicted"),
        "amount": record.get("amount"),
    }
    row |= {"currency": record["currency"]} if "currency" in record else {}
    return row | {_listed_name(column): record[segment_column(history, column)] for column in history.model.segments}


def _listed_name(column: str) -> str:
    return f"segment_{column}" if column in (*COLUMNS, "weight", "stands_for") else column
