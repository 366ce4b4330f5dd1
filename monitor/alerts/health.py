"""How a model's data has been arriving: all that judging needs beside the tallies."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from monitor.days import HOUR, to_micros, to_moment
from monitor.evaluate.history import History
from monitor.store.feeds import latest_arrivals, run_started
from monitor.store.sources import StoredSource, stored_sources

OWN_LABELS = "the label column of the predictions"
# Six weeks of a feed that never rests, and longer for any other.
ARRIVALS_KEPT = 1000
# No feed is overdue sooner, unless its `stale_after` says so.
LEAST_QUIET_HOURS = 48


@dataclass(frozen=True)
class SourceHealth:
    role: str
    name: str
    error: str | None = None
    stale_after: timedelta | None = None
    newest: datetime | None = None
    """Its newest prediction."""

    @property
    def key(self) -> str:
        return f"{self.role}: {self.name}"


@dataclass(frozen=True)
class Feed:
    """One label source, or the label column of all the prediction sources."""

    name: str
    arrivals: Sequence[int]
    """The hours since 1970 in which its labels became known, in order."""
    watched_since: datetime
    """When it was first loaded. Earlier arrivals are only the dates that its labels bear."""
    stale_after: timedelta | None = None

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
    feeds: Sequence[Feed] = field(default_factory=list)

    def is_fresh(self, now: datetime, stale_after: timedelta) -> bool:
        return self.newest is not None and now - self.newest <= stale_after


def read_health(history: History, now: datetime, arrivals_kept: int | None = None) -> Health:
    """Of a model that has run. Unless told how many arrivals to keep, it reads only those that matter."""
    assert history.stored is not None
    stored = stored_sources(history.connection, history.stored.id)
    by_name = {(source.role, source.name): source for source in stored}
    sources, feeds = {}, {}
    for role, source in history.model.sources:
        known = by_name.get((role, source.name))
        newest = known and known.newest
        sources[role, source.name] = SourceHealth(
            role,
            source.name,
            known and known.error,
            source.stale_after,
            to_moment(newest) if newest else None,
        )
        if role == "labels" and known:
            feeds[source.name] = _feed(history, source.name, [known], source.stale_after, now, arrivals_kept)
    if history.has("label"):
        own = [source for source in stored if source.role == "predictions"]
        feeds[OWN_LABELS] = _feed(history, OWN_LABELS, own, None, now, arrivals_kept)
    return Health(
        history.stored.first_run_at,
        history.newest(now),
        history.newest_by_day,
        list(sources.values()),
        list(feeds.values()),
    )


def _feed(
    history: History,
    name: str,
    sources: Sequence[StoredSource],
    stale_after: timedelta | None,
    now: datetime,
    kept: int | None,
) -> Feed:
    assert history.stored is not None
    hour, since = to_micros(now) // HOUR, history.stored.first_run_at

    def latest(most: int) -> list[int]:
        return sorted({h for s in sources for h in latest_arrivals(history.connection, s.id, hour, most)})

    arrivals = latest(kept or 1)
    # A feed's rhythm matters only once it has been quiet for a while, and only beside fresh predictions.
    if kept is None and arrivals and hour - arrivals[-1] > LEAST_QUIET_HOURS:
        newest = history.newest(now)
        if newest and now - newest <= history.model.stale_after:
            arrivals = latest(ARRIVALS_KEPT)
    if len(arrivals) > 1 and (first_runs := [s.first_run for s in sources if s.first_run is not None]):
        since = run_started(history.connection, min(first_runs)) or since
    return Feed(name, arrivals, since, stale_after)
