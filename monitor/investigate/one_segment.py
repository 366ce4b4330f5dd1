"""One value of a segment column as if it were a model, with the score bands that its stored tallies lack."""

from collections.abc import Mapping
from datetime import datetime

from monitor.config.values import suggest, term
from monitor.errors import UsageError
from monitor.evaluate.answering import check_segment, recount
from monitor.evaluate.history import History
from monitor.evaluate.late.chain_ladder import LEARNING_DAYS
from monitor.evaluate.late.delay import known_now, learn_delay
from monitor.evaluate.late.maturity import awaits_labels, first_provisional
from monitor.evaluate.plan import BY_BAND, BY_DAY, OTHER, by_segment
from monitor.evaluate.tallies import MemoryTallies
from monitor.formatting import segment_value
from monitor.investigate.answer import final_days, latest_days, stored_days


def one_segment(history: History, now: datetime, first: int, last: int, segment: Mapping[str, str]) -> MemoryTallies:
    """Counted afresh, for the days that advice on this period can rest on. It has the floors that bear on it."""
    from monitor.evaluate.sql.one_value import OneValueCounting

    if len(segment) > 1:
        raise UsageError("thresholds are tried on one segment at a time. Give --segment once.")
    ((column, value),) = segment.items()
    check_segment(history, column)
    grouping = by_segment(column)
    spans = history.value_days(grouping, *stored_days(history, now, first, last))
    if value not in spans:
        unless = f", unless among the small values of {OTHER}" * (OTHER in spans)
        raise UsageError(f"{history.name}: {column} is never '{value}' in this period{unless}. {suggest(value, spans)}")
    end = spans[value][1]
    # A day more, since the newest may be left out as unfinished.
    start = (final_days(history, now, first, end) or latest_days(history, now, first, end))[0] - 1
    if awaits_labels(history, now, end):
        start = min(start, first_provisional(history, now) - LEARNING_DAYS)
    needed = max(first, spans[value][0], latest_days(history, now, first, end)[0])
    start = min(needed, max(start, max(history.frozen, default=start - 1) + 1))
    question = f"trying thresholds on one {column}"
    counted = recount(history, start, end, question, history.plan.edges, OneValueCounting(column, value))
    tallies = known_now(counted, learn_delay(history, now)).tallies(grouping)
    own = tallies[tallies.value == value].of_no_value()
    groupings = {BY_DAY: own, BY_BAND: own}
    if (versions := history.model.version_column) not in (None, column):
        groupings[by_segment(str(versions))] = history.traffic(by_segment(str(versions)), start, end)
    floors = [
        floor.model_copy(update={"segment": None, "each": None})
        for floor in history.model.floors
        if floor.column in (None, column) and term((floor.segment or segment)[column]) == term(value)
    ]
    model = history.model.model_copy(update={"floors": floors})
    name = f"{history.name}, {column} {segment_value(value)}"
    return MemoryTallies(name, model, history.plan, groupings, part_of=history)
