"""The page cache: tells whether what was worked out for a model is still true, without reading its tallies."""

import hashlib
import json
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from monitor.days import day_of, day_start, to_micros
from monitor.evaluate.history import History
from monitor.reports.environment import template_folders
from monitor.reports.names import csv_name
from monitor.reports.overview import OverviewRow
from monitor.store.alerts import active_silences
from monitor.store.sources import page_inputs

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


def _digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:24]
