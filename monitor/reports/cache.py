"""The page cache: tells whether what was worked out for a model is still true, without reading its tallies."""

import hashlib
import json
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

from monitor.days import day_of, day_start, to_micros
from monitor.evaluate.history import History
from monitor.reports.environment import template_folders
from monitor.reports.names import csv_name
from monitor.reports.overview import OverviewRow
from monitor.store.alerts import active_silences
from monitor.store.sources import page_inputs

T = TypeVar("T")
# The list of the pages in the output folder.
INDEX = ".pages.json"


class CacheKey(NamedTuple):
    inputs: str
    since: float
    until: float
    """In seconds since 1970. Outside these, time alone has changed something."""

    def holds(self, inputs: str, now: datetime) -> bool:
        return self.inputs == inputs and self.since <= now.timestamp() < self.until


def input_digests(histories: Sequence[History], now: datetime, *more: object) -> dict[str, str]:
    """For each model, a digest of all that its figures and page depend on, bar the time."""
    if not histories:
        return {}
    config, connection = histories[0].config, histories[0].connection
    # An upgrade rewrites our own files, so their times stand for the release.
    files = [file for folder in template_folders(config) for file in folder.rglob("*")]
    files += Path(__file__).parent.parent.rglob("*.py")
    written = sorted((str(file), file.stat().st_mtime_ns) for file in files if file.is_file())
    shared = _digest(written, config.timezone, str(connection.engine.url), more)
    stored, silences = page_inputs(connection), active_silences(connection, now)
    return {
        history.name: _digest(
            shared,
            history.model.model_dump_json(exclude_defaults=True),
            history.broken,
            history.stored,
            history.stored and stored.get(history.stored.id),
            [silence for silence in silences if silence.model in (None, history.name)],
        )
        for history in histories
    }


def cache_key(history: History, now: datetime, inputs: str) -> CacheKey:
    """Good until the day ends, the newest prediction grows old, or one that was dated ahead becomes present."""
    today, newest = day_of(now, history.plan.zone), history.newest(now)
    ends = [day_start(today + 1, history.plan.zone)]
    if newest and newest + history.model.stale_after >= now:
        ends.append(newest + history.model.stale_after)
    if history.newest_by_day.get(today, 0) > to_micros(now):
        ends.append(now)
    return CacheKey(inputs, now.timestamp(), min(ends).timestamp())


class CachedPage(NamedTuple):
    key: CacheKey
    written: list[int] | None
    row: OverviewRow

    def holds(self, inputs: str, now: datetime, written: list[int] | None) -> bool:
        return written is not None and written == self.written and self.key.holds(inputs, now)


def cached_pages(folder: Path) -> dict[str, CachedPage]:
    """By file name. Without the record, every page is simply written again."""
    with suppress(OSError, ValueError, AttributeError, TypeError):
        return {
            name: CachedPage(CacheKey(*key), written, OverviewRow(*row))
            for name, (key, written, row) in json.loads((folder / INDEX).read_bytes()).items()
            if Path(name).name == name and name.endswith(".html")
        }
    return {}


def as_written(folder: Path, name: str) -> list[int] | None:
    """Changes if a page or its CSV is removed, or written by anyone else."""
    with suppress(FileNotFoundError):
        stats = [(folder / each).stat() for each in (name, csv_name(name))]
        return [figure for stat in stats for figure in (stat.st_mtime_ns, stat.st_size)]
    return None


class Memo(Generic[T]):
    """A value for each model, worked out again only once it has stopped being true."""

    def __init__(self) -> None:
        self._held: dict[str, tuple[CacheKey, T]] = {}
        # Requests that come together wait for one of them to do the work.
        self._lock = threading.Lock()

    def offer(self, held: dict[str, tuple[CacheKey, T]]) -> None:
        """Take up values that were worked out elsewhere, where they are newer than ours."""
        with self._lock:
            for name, offered in held.items():
                if name not in self._held or self._held[name][0].since < offered[0].since:
                    self._held[name] = offered

    def values(
        self, histories: list[History], now: datetime, inputs: dict[str, str], work: Callable[[History], T]
    ) -> list[T]:
        """Empties `histories` as it goes, so that only one model's tallies are held at a time."""
        with self._lock:
            fresh = {}
            while histories:
                history = histories.pop()
                held = self._held.get(history.name)
                if held is None or not held[0].holds(inputs[history.name], now):
                    held = cache_key(history, now, inputs[history.name]), work(history)
                fresh[history.name] = held
            self._held = fresh
        return [value for _, value in reversed(fresh.values())]


def _digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:24]
