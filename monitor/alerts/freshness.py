"""How a model's data has been arriving: all that judging needs beside the tallies."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

import sqlalchemy as sa

from monitor.config.source import HANDED_SOURCES
from monitor.days import HOUR, to_micros, to_moment
from monitor.evaluate.history import History
from monitor.store.runs import run_started
from monitor.store.sources import StoredSource, latest_arrivals, stored_sources

OWN_LABELS = "the label column of the predictions"
# Six weeks of a feed that never rests, and longer for any other.
ARRIVALS_KEPT = 1000
# No feed is overdue sooner, unless its `stale_after` says so.
MIN_QUIET_HOURS = 48


@dataclass(frozen=True)
class SourceHealth:
    role: str
    name: str
    added_at: datetime
    error: str | None = None
    stale_after: timedelta | None = None
    newest: datetime | None = None
    """Its newest prediction."""
    labels: int = 0

    @property
    def key(self) -> str:
        return f"{self.role}: {self.name}"


@dataclass(frozen=True)
class LabelFeed:
    """One label source, or the label column of all the prediction sources."""

    name: str
    arrivals: Sequence[int]
    """The hours since 1970 in which those of its labels that match a prediction became known, in order."""
    watched_since: datetime
    """When it was first loaded. Earlier arrivals are only the dates that its labels bear."""
    stale_after: timedelta | None = None
    read_at: datetime | None = None
    """In a replay, when a run last looked at it. Whether it has been quiet since is not known."""

    @property
    def key(self) -> str:
        return f"labels: {self.name}"

    @property
    def newest(self) -> datetime | None:
        return to_moment(self.arrivals[-1] * HOUR) if self.arrivals else None


@dataclass(frozen=True)
class Health:
    first_run_at: datetime
    newest: datetime | None
    """The newest prediction that is not dated after the present."""
    days: Collection[int] = ()
    """The days that have predictions."""
    sources: Sequence[SourceHealth] = field(default_factory=list)
    """Those in the config."""
    feeds: Sequence[LabelFeed] = field(default_factory=list)

    def is_fresh(self, now: datetime, stale_after: timedelta) -> bool:
        return self.newest is not None and now - self.newest <= stale_after


def read_health(history: History, now: datetime, arrivals_kept: int | None = None) -> Health:
    """Of a model that has run. Unless told how many arrivals to keep, it reads only those that matter."""
    assert history.stored is not None
    connection, model, first_run_at = history.connection, history.model, history.stored.first_run_at
    stored = {(each.role, each.name): each for each in stored_sources(connection, history.stored.id)}
    health = Health(first_run_at, history.newest(now), history.newest_by_day)

    def started(run: int | None) -> datetime:
        return (run and run_started(connection, run)) or first_run_at

    def feed(name: str, parts: Sequence[StoredSource], stale_after: timedelta | None = None) -> LabelFeed:
        hour = to_micros(now) // HOUR
        arrivals = _arrivals(connection, parts, hour, arrivals_kept or 1)
        is_quiet = arrivals and hour - arrivals[-1] > MIN_QUIET_HOURS
        # A feed's rhythm matters only once it has been quiet for a while, and only beside fresh predictions.
        if arrivals_kept is None and is_quiet and health.is_fresh(now, model.stale_after):
            arrivals = _arrivals(connection, parts, hour, ARRIVALS_KEPT)
        run = None if name == OWN_LABELS else parts[0].first_run or parts[0].added_run
        return LabelFeed(name, arrivals, started(run), stale_after)

    sources, feeds = {}, {}
    for role, source in model.sources:
        if known := stored.get((role, source.name)):
            newest = to_moment(known.newest) if known.newest else None
            added_at = started(known.added_run if len(model.predictions) > 1 else None)
            sources[known.id] = SourceHealth(
                role, known.name, added_at, known.error, source.stale_after, newest, known.labels
            )
            if role == "labels":
                feeds[known.name] = feed(known.name, [known], source.stale_after)
    own = [each for each in stored.values() if each.role == "predictions"]
    if history.has("label") and (column := feed(OWN_LABELS, own)).arrivals:
        feeds[OWN_LABELS] = column
    # Beside other labels, those that a program hands over may be corrections, which keep no rhythm.
    handed = (stored[key] for name in HANDED_SOURCES if (key := ("labels", name)) in stored)
    feeds = feeds or {each.name: feed(each.name, [each]) for each in handed}
    return replace(health, sources=list(sources.values()), feeds=list(feeds.values()))


def _arrivals(connection: sa.Connection, parts: Sequence[StoredSource], last: int, most: int) -> list[int]:
    return sorted({hour for part in parts for hour in latest_arrivals(connection, part.id, last, most)})
