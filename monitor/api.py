"""The Python API. The command line is built on it."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from monitor.config import load_config
from monitor.config.source import Role
from monitor.listing import Rows, columns_of
from monitor.moments import Day, When, moment, period
from monitor.outcome import Outcome
from monitor.store.database import Database

if TYPE_CHECKING:
    import pandas as pd

    from monitor.evaluate.history import History


def to_frame(rows: Rows, always: Collection[str] = ()) -> "pd.DataFrame":
    import pandas as pd

    frame = pd.DataFrame(list(rows), columns=columns_of(rows, always))
    # A figure that is undefined throughout is still a column of numbers.
    blank = [name for name in frame if name not in ("day", "segment", "class") and frame[name].isna().all()]
    return frame.astype(dict.fromkeys(blank, float)) if rows else frame


class Monitor:
    """One config and its database. Every `now` defaults to the present; wrong input raises `MonitorError`."""

    def __init__(self, config: str | Path = "monitor.yaml") -> None:
        self.path = Path(config)
        self.config = load_config(config)
        self.database = Database(self.config.database.get_secret_value(), self.config.folder)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        self.database.close()

    def moment(self, now: When = None) -> datetime:
        return moment(now, self.config.timezone)

    @contextmanager
    def histories(self, model: str | None = None) -> Iterator[list["History"]]:
        """One model's stored tallies, or every model's, in one consistent view."""
        from monitor.evaluate.history import open_histories

        with self.database.read() as connection:
            yield open_histories(connection, self.config, model)

    def run(self, now: When = None) -> Outcome:
        """One pass of the whole flow. See the outcome's `ok`, `problems` and `notes`."""
        from monitor import pipeline

        return pipeline.run(self.config, self.database, self.moment(now))

    def ingest(
        self, model: str, frame: "pd.DataFrame", role: Role = "predictions", now: When = None
    ) -> Outcome:
        """Store and count a frame of predictions or labels. The next run judges them."""
        from monitor import pipeline

        return pipeline.ingest(self.config, self.database, model, frame, role, self.moment(now))

    def metrics(
        self,
        model: str | None = None,
        start: Day = None,
        end: Day = None,
        threshold: float | None = None,
        by: str | None = None,
        total: bool = False,
        now: When = None,
    ) -> "pd.DataFrame":
        """The rows of `monitor metrics`."""
        from monitor.evaluate.metrics import COLUMNS

        return to_frame(
            self.metric_rows(model, start, end, now, threshold=threshold, by=by, total=total), COLUMNS
        )

    def metric_rows(
        self, model: str | None = None, start: Day = None, end: Day = None, now: When = None, **question: Any
    ) -> Rows:
        from monitor.evaluate.metrics import asked_of, metric_rows

        when, days = self.moment(now), period(start, end)
        with self.histories(model) as histories:
            chosen = asked_of(histories, question.get("threshold"), question.get("by"))
            return [row for history in chosen for row in metric_rows(history, when, *days, **question)]

    def forget(
        self,
        model: str,
        start: Day = None,
        end: Day = None,
        ids: Collection[object] | None = None,
        now: When = None,
    ) -> Outcome:
        """Remove these ids, or these days, or with neither the whole model."""
        from monitor import pipeline

        days = None if start is None and end is None else period(start, end)
        return pipeline.forget(self.config, self.database, model, days, ids, self.moment(now))
