"""The Python API. The command line is built on it."""

import functools
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, Self, cast, get_args

from monitor import formatting
from monitor.clock import Day, When, day, moment, period
from monitor.config import Config, load_config
from monitor.config.source import Role
from monitor.config.values import suggest
from monitor.errors import UsageError
from monitor.listings import Listing, Listings
from monitor.result import RunResult
from monitor.store.config_files import recalled
from monitor.store.database import Database

if TYPE_CHECKING:
    import pandas as pd

    from monitor.evaluate.history import History, View
    from monitor.evaluate.tallies import MemoryTallies
    from monitor.store.alerts import Silence


P = ParamSpec("P")


def _as_frame(
    listing: Callable[Concatenate[Listings, P], Listing],
) -> Callable[Concatenate["Monitor", P], "pd.DataFrame"]:
    @functools.wraps(listing)
    def frame(monitor: "Monitor", /, *arguments: P.args, **options: P.kwargs) -> "pd.DataFrame":
        return listing(monitor.rows, *arguments, **options).to_frame()

    return frame


def _recount_in_place(*request: Any) -> "MemoryTallies":
    from monitor.ingest.in_place.count import recounted_in_place

    return recounted_in_place(*request)


class Monitor:
    """One config and its database. Wrong input raises `MonitorError`.

    Every `now` defaults to the present, and every `by` that names a person to the user who is logged in.
    """

    def __init__(self, config: str | Path = "monitor.yaml") -> None:
        self._written = load_config(config)

    @functools.cached_property
    def database(self) -> Database:
        return Database(self._written.database.get_secret_value(), self._written.folder)

    @functools.cached_property
    def config(self) -> Config:
        """The models of an included file that is wrong are in it too, if a run has known them."""
        return recalled(self._written, self.database) if self._written.layout.with_memory else self._written

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        if "database" in vars(self):
            self.database.close()

    def moment(self, now: When = None) -> datetime:
        return moment(now, self._written.timezone)

    @contextmanager
    def histories(self, model: str | None = None) -> Iterator[list["History"]]:
        """One model's stored tallies, or every model's, in one consistent view."""
        from monitor.evaluate.history import open_histories

        with self.database.read() as connection:
            names = set(self.config.readable(model))
            yield [h for h in open_histories(connection, self.config, model, _recount_in_place) if h.name in names]

    def looking_back(self, now: When, as_of: When, days: tuple[int, int]) -> tuple[datetime, "View"]:
        """The time of a question about these days, and what gives each history as it was known then."""
        from monitor.evaluate.as_of import seen_at

        when = self.moment(now if as_of is None else as_of)
        if as_of is not None and when > self.moment(now):
            raise UsageError(f"--as-of {as_of} has not come yet. Give a past time.")

        def view(history: "History") -> "History":
            history.recounter = _recount_in_place
            return history if now is None and as_of is None else seen_at(history, when, days, as_of is not None)

        return when, view

    def check(self, model: str | None = None, sources: bool = True, now: When = None) -> RunResult:
        """Try the config and the first rows of each source. Nothing is stored or sent, and no database is opened.

        A wrong config raises `UsageError`. What is wrong in a source is among the result's `problems`.
        """
        from monitor.trial.check import check

        return check(self._written, model, sources, self.moment(now))

    def run(self, now: When = None, recount_from: Day = None, model: str | Sequence[str] | None = None) -> RunResult:
        """One pass of the whole flow, for every model or those named. See the result's `ok`, `problems` and `notes`."""
        from monitor import pipeline

        since = None if recount_from is None else day(recount_from)
        only = [model] if isinstance(model, str) else model
        return pipeline.run(self.config, self.database, self.moment(now), since, only)

    def ingest(self, model: str, frame: "pd.DataFrame", role: Role = "predictions", now: When = None) -> RunResult:
        """Store and count a frame of predictions or labels. The next run judges them."""
        from monitor import pipeline

        return pipeline.ingest(self.config, self.database, model, frame, role, self.moment(now))

    def forget(
        self,
        model: str,
        start: Day = None,
        end: Day = None,
        ids: Collection[object] | None = None,
        labels: str | None = None,
        now: When = None,
        yes: bool = False,
        by: str | None = None,
    ) -> RunResult:
        """Remove these ids, or these days, or one source's `labels`; with none of them, the whole model.

        Days that the sources could not bring back are removed only with `yes`.
        """
        from monitor import pipeline
        from monitor.alerts.on_call import author

        days = None if start is None and end is None else period(start, end)
        return pipeline.forget(self.config, self.database, model, days, ids, labels, self.moment(now), yes, author(by))

    def report(
        self,
        model: str | None = None,
        start: Day = None,
        end: Day = None,
        send: bool = False,
        now: When = None,
        output: str | Path | None = None,
        as_of: When = None,
    ) -> RunResult:
        """Write the reports from what is stored, and with `send` mail each entry under `reports`.

        With `output` they go to that folder, to keep, and the usual ones are left as they are. With `as_of` they
        have only what was known at that time.
        """
        from monitor.reports.files import write_copy, write_report

        if send and as_of is not None:
            raise UsageError("mailed reports are about the present. Leave out --send, or --as-of.")
        result, days = RunResult(), period(start, end)
        when, view = self.looking_back(now, as_of, days)
        if output is None:
            write_report(self.config, self.database, when, result, model, *days, view)
            if result.ok and (start or end or as_of):
                result.note("These replace the usual reports until the next run. To keep both, give --output DIR.")
        else:
            write_copy(self.config, self.database, when, result, Path(output).expanduser(), model, days, view)
        if send:
            from monitor.delivery.scheduled import send_reports_now

            send_reports_now(self.config, self.database, when, result)
        return result

    def ack(self, target: str, now: When = None, by: str | None = None, reason: str | None = None) -> RunResult:
        """Stop the daily reminders of the alert with this id, or of all that the model of this name has open."""
        from monitor.alerts.on_call import acknowledge

        result = RunResult()
        with self.database.act() as connection:
            for alert in acknowledge(connection, self.config, target, self.moment(now), by, reason):
                result.note(f"Acknowledged {alert.id} of {alert.model}: {alert.summary}")
        if not result.notes:
            result.note(f"{target}: nothing is open, so there is nothing to acknowledge.")
        return result

    def silence(
        self,
        target: str | None,
        duration: str | timedelta,
        reason: str,
        kind: str | None = None,
        now: When = None,
        by: str | None = None,
    ) -> "Silence":
        """Hold back the notices of an alert, a model, or (with None) every model. `lift` takes the result's `id`."""
        from monitor.alerts import on_call
        from monitor.alerts.alert import AlertKind

        if kind is not None and kind not in get_args(AlertKind):
            raise UsageError(f"'{kind}' is not a kind of alert. {suggest(kind, get_args(AlertKind))}")
        with self.database.act() as connection:
            return on_call.silence(
                connection, self.config, target, duration, reason, self.moment(now), cast(AlertKind | None, kind), by
            )

    def lift(self, number: int, now: When = None, by: str | None = None, reason: str | None = None) -> RunResult:
        """End a silence now."""
        from monitor.alerts.on_call import lift

        with self.database.act() as connection:
            lift(connection, int(number), self.moment(now), by, reason)
        return RunResult([f"Lifted silence {number}. The next run sends what is still firing."])

    def note(self, model: str, text: str, at: When = None, by: str | None = None, now: When = None) -> RunResult:
        """Record a deploy, a rollback or a finding, which the log and the charts then show."""
        from monitor.alerts.on_call import note

        present = self.moment(now)
        when = present if at is None else self.moment(at)
        with self.database.act() as connection:
            note(connection, self.config, model, text, when, present, by)
        return RunResult([f"{model}: noted at {formatting.moment(when, self.config.timezone)}."])

    def notify_test(self, channel: str | None = None, leave_open: bool = False, now: When = None) -> RunResult:
        """Send a test alert to one channel, or to all. Nothing is stored."""
        from monitor.delivery.notify_test import try_channels

        return try_channels(self._written, channel, self.moment(now), leave_open)

    @property
    def rows(self) -> Listings:
        """The listings below as plain rows, which need no pandas."""
        return Listings(self)

    metrics = _as_frame(Listings.metrics)
    status = _as_frame(Listings.status)
    rejects = _as_frame(Listings.rejects)
    breaches = _as_frame(Listings.breaches)
    alerts = _as_frame(Listings.alerts)
    backtest = _as_frame(Listings.backtest)
    silences = _as_frame(Listings.silences)
    log = _as_frame(Listings.log)
    segments = _as_frame(Listings.segments)
    cases = _as_frame(Listings.cases)
    thresholds = _as_frame(Listings.thresholds)
    tiers = _as_frame(Listings.tiers)
    compare = _as_frame(Listings.compare)
    sample = _as_frame(Listings.sample)
    matrix = _as_frame(Listings.matrix)
