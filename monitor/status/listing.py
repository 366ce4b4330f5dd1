"""What `monitor status` prints: every model, and the monitor's own runs and notices."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import chain
from typing import Self

import sqlalchemy as sa

from monitor import formatting
from monitor.alerts.alert import Alert
from monitor.alerts.floors import floor_name
from monitor.alerts.listings import open_alerts
from monitor.config import Config
from monitor.evaluate.figures import Row
from monitor.evaluate.history import View, as_stored, open_histories
from monitor.formatting import plural
from monitor.status.model import RECENT_DAYS, FloorStatus, ModelStatus, model_status
from monitor.store.alerts import Silence, active_silences
from monitor.store.notices import Notice, unsent
from monitor.store.runs import StoredRun, last_run
from monitor.tables import one_line

COLUMNS = (
    *("model", "state", "floor", "floor_state", "metric", "value", "min", "max", "estimated", "too_few"),
    *("newest_prediction", "newest_label", "label_coverage", "unmatched_labels", "bad_rows", "open_alerts"),
    *("silences", "unsent_notices", "last_run", "summary", "warnings", "value_low", "value_high"),
)
_STATES = {
    "broken": "BROKEN: its config cannot be used, so it is not watched",
    "alert": "ALERT",
    "never_run": "not run yet: `monitor run` loads it",
    "stale": "counts are stale",
    "history": "old history, not live data",
    "unknown": "unknown",
    "warning": "needs a look",
    "ok": "ok",
}
_FLOOR_STATES = {
    "alert": "ALERT",
    "under": "missed",
    "blind": "cannot tell",
    "bounded": "cannot tell",
    "too_few": "cannot tell",
    "unknown": "unknown",
    "unmeasurable": "not measurable",
    "ok": "ok",
}


@dataclass(frozen=True)
class StatusReport:
    now: datetime
    zone: str
    models: list[ModelStatus]
    alerts: list[Alert]
    """The open ones, with those of a model that has left the config since the last run."""
    silences: list[Silence]
    unsent: list[Notice]
    last_run: StoredRun | None
    faults: list[str]
    """Of the included files whose models are not known."""

    @classmethod
    def read(
        cls, connection: sa.Connection, config: Config, now: datetime, model: str | None = None, view: View = as_stored
    ) -> Self:
        histories = list(map(view, open_histories(connection, config, model)))
        models = [model_status(history, now) for history in histories]
        past = {history.name: status.alerts for history, status in zip(histories, models, strict=True) if history.as_of}
        present = [alert for alert in open_alerts(connection, model) if alert.model not in past]
        return cls(
            now,
            config.timezone,
            models,
            [*present, *chain.from_iterable(past.values())],
            [each for each in active_silences(connection, now) if model is None or each.model in (None, model)],
            [notice for notice in unsent(connection) if model in (None, notice.alert["model"])],
            last_run(connection),
            [] if model else config.layout.faults_without_models,
        )

    def rows(self) -> list[Row]:
        """One for each floor, or one for a model that shows none."""
        owed = Counter(notice.alert["model"] for notice in self.unsent)
        rows = []
        for status in self.models:
            shared = dict.fromkeys(COLUMNS) | {
                "model": status.name,
                "state": status.state,
                "newest_prediction": status.newest_prediction,
                "newest_label": status.newest_label,
                "label_coverage": status.coverage,
                "unmatched_labels": status.unmatched,
                "bad_rows": status.bad_rows,
                "open_alerts": len(status.alerts),
                "silences": len(status.silences),
                "unsent_notices": owed[status.name],
                "last_run": self.last_run and self.last_run.finished_at,
                "warnings": " ".join(filter(None, [status.stale, *status.warnings])) or None,
            }
            rows += [shared | _floor_cells(floor) for floor in status.floors] or [shared]
        return rows

    def text(self) -> str:
        # Whatever needs attention comes last, where a terminal leaves it in view.
        blocks = [self._model_lines(status) for status in self.models]
        blocks += [self._alert_lines(), self._own_lines()]
        return "\n\n".join(filter(None, ("\n".join(map(one_line, block)) for block in blocks))) + "\n"

    def _ago(self, moment: datetime) -> str:
        age = f" ({formatting.duration(self.now - moment)} ago)" if moment <= self.now else ""
        return formatting.moment(moment, self.zone) + age

    def _hour_ago(self, start: datetime) -> str:
        """Labels' arrivals are kept only to the hour."""
        span = self.now - start
        age = plural(1, "hour") if span < timedelta(hours=2) else formatting.duration(span - timedelta(minutes=30))
        said = "within the hour" if span <= timedelta(hours=1) else f"about {age} ago"
        return f"{formatting.hour(start, self.zone)} ({said})"

    def _model_lines(self, status: ModelStatus) -> Iterator[str]:
        why = f" ({status.condition.title.lower()})" if status.state == "unknown" else ""
        yield f"{status.name}: {_STATES[status.state]}{why}"
        yield from (f"  ! {line}" for line in (status.broken or "").splitlines())
        if status.never_run or status.broken:
            return
        names = [floor_name(each.floor, formatting.bound) for each in status.floors]
        for name, floor in zip(names, status.floors, strict=True):
            yield f"  {name:<{max(map(len, names))}}  {_floor_text(floor)}"
        if status.recent is not None and status.recent.volume and not status.floors:
            names = ["accuracy"] if status.has_classes else ["recall", "precision"][: 1 if status.unconfirmed else 2]
            untold = {*status.voided, *["recall"] * bool(status.blind)}
            ratios = {name: None if name in untold else float(status.recent.ratio(name)) for name in names}
            figures = ", ".join(f"{name} {formatting.percent(r)}" for name, r in ratios.items())
            yield f"  no floors    {figures} as seen over its latest {RECENT_DAYS} days"
        newest, label = status.newest_prediction, status.newest_label
        overdue = "" if status.fresh or status.is_history else "; past `stale_after`"
        yield f"  predictions  {f'newest {self._ago(newest)}{overdue}' if newest else 'none yet'}"
        covered = (
            ""
            if status.coverage is None
            else f"; coverage {formatting.percent(status.coverage)} over {RECENT_DAYS} days"
        )
        yield f"  labels       {f'newest {self._hour_ago(label)}' if label else 'none yet'}{covered}"
        for source in status.sources:
            if source.role == "labels":
                last = f", newest {self._hour_ago(source.newest_label)}" if source.newest_label else ""
                matched = f"{plural(source.labels, 'label')}, {source.unmatched:,} unmatched"
                yield f"    {source.name}: {matched}{last}"
        errors = [source.error for source in status.sources]
        yield from (f"  ! {line}" for line in (status.stale, *errors, *status.warnings, status.next_step) if line)

    def _alert_lines(self) -> Iterator[str]:
        yield f"{plural(len(self.alerts), 'open alert')}:" if self.alerts else "No open alerts."
        for alert in self.alerts:
            marks = ["acknowledged"] * bool(alert.acked_at)
            marks += ["silenced"] * alert.is_silenced(self.silences)
            said = ", ".join([alert.model, f"opened {self._ago(alert.opened_at)}", *marks])
            yield f"  {alert.id}  {said}"
            yield f"    {alert.summary}"
            if alert.ack_reason:
                yield f"    {alert.acked_by or 'On call'}: {alert.ack_reason}"

    def _own_lines(self) -> Iterator[str]:
        yield from (f"! {line}" for fault in self.faults for line in fault.splitlines())
        for silence in self.silences:
            yield silence.describe(self.zone) + (f" ({silence.by})" if silence.by else "")
        for channel, count in Counter(notice.channel for notice in self.unsent).items():
            oldest = next(notice for notice in self.unsent if notice.channel == channel)
            since, why = self._ago(oldest.created_at), f": {oldest.error}" if oldest.error else "."
            yield f"{plural(count, 'unsent notice')} for {channel}, since {since}{why}"
        if self.last_run and self.last_run.finished_at:
            problems = f", with {plural(self.last_run.problems, 'problem')}" if self.last_run.problems else ""
            yield f"Last run: {self._ago(self.last_run.finished_at)}{problems}."
        else:
            yield "No run has finished yet."


def _floor_text(floor: FloorStatus) -> str:
    if floor.state == "unmeasurable":
        return f"{_FLOOR_STATES[floor.state]}: see below"
    # The summary itself says when the value is an estimate, or the cases are too few.
    return f"{_FLOOR_STATES[floor.state]}: {floor.finding.summary}"


def _floor_cells(floor: FloorStatus) -> Row:
    return {
        "floor": floor.name,
        "floor_state": floor.state,
        "metric": floor.floor.metric,
        "value": floor.value,
        "value_low": floor.bounds[0],
        "value_high": floor.bounds[1],
        "min": floor.floor.min,
        "max": floor.floor.max,
        "estimated": floor.estimated,
        "too_few": floor.too_few,
        "summary": None if floor.state == "unmeasurable" else floor.finding.summary,
    }
