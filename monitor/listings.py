"""Every listing, as plain rows. Commands print them, and `Monitor` turns them into DataFrames."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, Any

from monitor.clock import Day, When, period
from monitor.days import day_of
from monitor.tables import Rows, columns_of

if TYPE_CHECKING:
    import pandas as pd

    from monitor.api import Monitor
    from monitor.evaluate.history import History
    from monitor.investigate.answer import Answer
    from monitor.investigate.questions import Question
    from monitor.status.listing import StatusReport

# Columns of text or times. Any other that is undefined throughout is still a column of numbers.
_NOT_FIGURES = {"day", "segment", "segment_column", "class", "metric", "advice", "predicted", "label", "resolution"}
_NOT_FIGURES |= {"model", "kind", "alert_id", "by", "acked_by", "ack_reason"}


@dataclass(frozen=True)
class Listing:
    rows: Rows
    columns: Collection[str]
    """Those that even an empty listing has."""
    empty: str = "None."
    """What to tell a person when there is no row."""
    answers: Sequence["Answer"] = ()
    """For a question: each model's rows, with the sentences that go with them."""
    notes: Sequence[str] = ()
    """Why figures are left empty."""

    @property
    def passed(self) -> bool | None:
        """For a comparison with requirements: whether all are shown to hold."""
        return self.answers[0].passed if self.answers else None

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        frame = pd.DataFrame(list(self.rows), columns=columns_of(self.rows, self.columns))
        blank = [name for name in frame.columns if self.rows and name not in _NOT_FIGURES and frame[name].isna().all()]
        frame = frame.astype({name: "datetime64[us, UTC]" if name.endswith("_at") else float for name in blank})
        if self.answers or self.notes:
            frame.attrs["notes"] = [*(line for answer in self.answers for line in answer.lines), *self.notes]
        if self.passed is not None:
            frame.attrs["passed"] = self.passed
        return frame


@dataclass(frozen=True, kw_only=True)
class StatusListing(Listing):
    report: "StatusReport"


def _void_notes(histories: Sequence["History"], now: datetime, last: int, as_seen: bool) -> list[str]:
    from monitor.evaluate.voided import void_notice

    return list(filter(None, (void_notice(history, now, last, as_seen=as_seen) for history in histories)))


class Listings:
    def __init__(self, monitor: "Monitor") -> None:
        self.monitor, self.config, self.database = monitor, monitor.config, monitor.database

    def metrics(
        self,
        model: str | None = None,
        start: Day = None,
        end: Day = None,
        threshold: float | None = None,
        by: str | None = None,
        total: bool = False,
        now: When = None,
        step: str = "day",
        as_of: When = None,
    ) -> Listing:
        """The rows of `monitor metrics`."""
        from monitor.evaluate.listing import COLUMNS, asked_of, metric_rows
        from monitor.evaluate.steps import check_step, step_columns, step_rows

        check_step(step, total)
        when, view = self.monitor.looking_back(now, as_of, days := period(start, end))
        with self.monitor.histories(model) as histories:
            shown = list(map(view, asked_of(histories, threshold, by)))
            rows = [
                row
                for history in shown
                for row in (
                    metric_rows(history, when, *days, threshold, by, total)
                    if step == "day"
                    else step_rows(history, when, *days, threshold, by, step)
                )
            ]
            notes = _void_notes(shown, when, days[1], as_seen=True)
        columns = COLUMNS if step == "day" else step_columns(step)
        return Listing(rows, columns, "No predictions in this period.", notes=notes)

    def status(self, model: str | None = None, now: When = None) -> StatusListing:
        """The rows of `monitor status`."""
        from monitor.status.listing import COLUMNS, StatusReport
        from monitor.status.model import RECENT_DAYS

        today = day_of(self.monitor.moment(now), self.config.timezone)
        when, view = self.monitor.looking_back(now, None, (today - RECENT_DAYS, today))
        with self.database.read() as connection:
            report = StatusReport.read(connection, self.config, when, model, view)
            return StatusListing(report.rows(), COLUMNS, report=report)

    def rejects(self, model: str | None = None) -> Listing:
        """The rows of `monitor rejects`."""
        from monitor.store.sources import REJECT_COLUMNS, list_rejects

        with self.database.read() as connection:
            rows = list_rejects(connection, self.config.model_names(model))
        return Listing(rows, REJECT_COLUMNS, "Nothing is set aside.")

    def breaches(self, model: str | None = None, start: Day = None, end: Day = None, now: When = None) -> Listing:
        """The rows of `monitor breaches`."""
        from monitor.alerts.breaches import BREACH_COLUMNS, breach_rows

        when, view = self.monitor.looking_back(now, None, days := period(start, end))
        with self.monitor.histories(model) as histories:
            shown = list(map(view, histories))
            rows = [row for history in shown for row in breach_rows(history, when, *days)]
            notes = _void_notes(shown, when, days[1], as_seen=False)
        rows = [{name: row[name] for name in BREACH_COLUMNS} for row in rows]
        return Listing(rows, BREACH_COLUMNS, "No breaches.", notes=notes)

    def alerts(self, model: str | None = None, start: Day = None, end: Day = None, only_open: bool = False) -> Listing:
        """The rows of `monitor alerts`."""
        from monitor.alerts.alert import COLUMNS
        from monitor.alerts.listings import list_alerts

        with self.database.read() as connection:
            found = list_alerts(connection, self.config, model, *period(start, end))
        return Listing([each.to_row() for each in found if not (only_open and each.resolved_at)], COLUMNS, "No alerts.")

    def backtest(self, model: str | None = None, start: Day = None, end: Day = None, now: When = None) -> Listing:
        """The rows of `monitor backtest`."""
        from monitor.alerts.backtest import COLUMNS, backtest_rows
        from monitor.trial.backtest import tried_histories

        when, days = self.monitor.moment(now), period(start, end)
        rows, has_predictions = [], False
        for history in tried_histories(self.config, self.database, self.config.readable(model), when):
            rows += backtest_rows(history, when, *days)
            has_predictions |= bool(history.span())
        empty = "No alert would have opened." if has_predictions else "There are no predictions to try it on."
        return Listing(rows, COLUMNS, empty)

    def silences(self, now: When = None) -> Listing:
        """The rows of `monitor silence --list`."""
        from monitor.alerts.listings import SILENCE_COLUMNS, silence_rows

        with self.database.read() as connection:
            return Listing(silence_rows(connection, self.monitor.moment(now)), SILENCE_COLUMNS, "No silences.")

    def log(self, model: str | None = None, start: Day = None, end: Day = None) -> Listing:
        """The rows of `monitor log`."""
        from monitor.alerts.listings import log_rows
        from monitor.store.log import LOG_COLUMNS

        with self.database.read() as connection:
            rows = log_rows(connection, self.config, model, *period(start, end))
        return Listing(rows, LOG_COLUMNS, "Nothing is logged.")

    def segments(
        self,
        model: str | None = None,
        start: Day = None,
        end: Day = None,
        metric: str | None = None,
        by: str | None = None,
        class_: str | None = None,
        now: When = None,
    ) -> Listing:
        """The rows of `monitor segments`. Here and below, a frame has the sentences in `attrs["notes"]`."""
        from monitor.alerts.listings import alerting_floors

        return self._ask(
            "segments", model, start, end, now, metric=metric, by=by, class_=class_, alerting=alerting_floors
        )

    def cases(
        self,
        model: str | None = None,
        start: Day = None,
        end: Day = None,
        kind: str | None = None,
        segment: Mapping[str, str] | None = None,
        class_: str | None = None,
        threshold: float | None = None,
        limit: int | None = None,
        now: When = None,
    ) -> Listing:
        """The rows of `monitor cases`."""
        chosen = {"kind": kind, "segment": segment, "class_": class_, "threshold": threshold}
        return self._ask("cases", model, start, end, now, limit=limit, **chosen)

    def thresholds(
        self,
        model: str | None = None,
        start: Day = None,
        end: Day = None,
        beta: float = 1.0,
        now: When = None,
        segment: Mapping[str, str] | None = None,
    ) -> Listing:
        """The rows of `monitor thresholds`."""
        from monitor.alerts.listings import alerting_floors

        return self._ask("thresholds", model, start, end, now, beta=beta, segment=segment, alerting=alerting_floors)

    def tiers(
        self, model: str | None = None, start: Day = None, end: Day = None, cuts: Sequence[float] = (), now: When = None
    ) -> Listing:
        """The rows of `monitor thresholds --tiers`."""
        return self._ask("tiers", model, start, end, now, cuts=cuts)

    def compare(
        self,
        *names: str,
        model: str | None = None,
        start: Day = None,
        end: Day = None,
        by: str | None = None,
        now: When = None,
        require: str | Sequence[str] = (),
    ) -> Listing:
        """The rows of `monitor compare`. With `require`, such as "recall>=-0.01", a frame has `attrs["passed"]`."""
        from monitor.alerts.listings import open_fault

        for name in names if by is None else ():
            self.config.require_settings(name)
        gate = {"require": [require] if isinstance(require, str) else require, "fault_of": open_fault}
        return self._ask("compare", model, start, end, now, names=names, by=by, **gate)

    def matrix(self, model: str | None = None, start: Day = None, end: Day = None, now: When = None) -> Listing:
        """The rows of `monitor matrix`."""
        return self._ask("matrix", model, start, end, now)

    def sample(self, model: str, size: int, start: Day = None, end: Day = None, now: When = None) -> Listing:
        """The rows of `monitor sample`. It records the draw, so each call gives further predictions."""
        from monitor import pipeline

        answer = pipeline.sample(self.config, self.database, model, period(start, end), size, self.monitor.moment(now))
        return Listing(answer.rows, answer.columns, answers=[answer])

    def _ask(self, question: "Question", model: str | None, start: Day, end: Day, now: When, **options: Any) -> Listing:
        from monitor.investigate.questions import ask

        when, view = self.monitor.looking_back(now, None, days := period(start, end))
        with self.monitor.histories(model) as histories:
            answers = ask(question, list(map(view, histories)), when, *days, **options)
        columns = [name for answer in answers for name in answer.columns]
        return Listing([row for answer in answers for row in answer.rows], columns, answers=answers)
