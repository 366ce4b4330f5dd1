"""The page cache: tells whether what was worked out for a model is still true, without reading its tallies."""

import functools
import hashlib
import json
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from monitor.days import day_of, day_start, to_micros
from monitor.evaluate.history import History
from monitor.evaluate.late.hindsight import PastEstimate
from monitor.reports.environment import BUILT_IN
from monitor.reports.names import csv_name
from monitor.reports.overview import OverviewRow
from monitor.store.alerts import active_silences
from monitor.store.page_inputs import page_inputs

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
    shared = _digest(config.templates and _written(config.templates, "*"), str(connection.engine.url), more)
    stored, silences = page_inputs(connection), active_silences(connection, now)
    return {
        history.name: _digest(
            shared,
            settings_digest(history),
            history.stored,
            history.stored and stored.get(history.stored.id),
            [silence for silence in silences if silence.model in (None, history.name)],
        )
        for history in histories
    }


def settings_digest(history: History) -> str:
    """The part of those inputs that says how figures are worked out."""
    model = history.model.model_dump_json(exclude_defaults=True)
    return _digest(_release(), history.config.timezone, model, history.broken)


@functools.cache
def _release() -> str:
    """An upgrade rewrites our own files, so their times stand for the release."""
    return _digest(_written(Path(__file__).parent.parent, "*.py"), _written(BUILT_IN, "*"))


def _written(folder: Path, pattern: str) -> list[tuple[str, int]]:
    return sorted((str(file), file.stat().st_mtime_ns) for file in folder.rglob(pattern) if file.is_file())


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
    settings: str
    past_estimates: list[PastEstimate]
    """These outlast the page, since they take longer than all the rest of it."""

    def holds(self, inputs: str, now: datetime, written: list[int] | None) -> bool:
        return written is not None and written == self.written and self.key.holds(inputs, now)


def estimated_before(page: CachedPage | None, history: History) -> list[PastEstimate]:
    return page.past_estimates if page and page.settings == settings_digest(history) else []


def cached_pages(folder: Path) -> dict[str, CachedPage]:
    """By file name. Without the record, every page is simply written again."""
    with suppress(OSError, ValueError, AttributeError, TypeError):
        return {
            name: CachedPage(CacheKey(*key), written, OverviewRow(*row), settings, [PastEstimate(*e) for e in past])
            for name, (key, written, row, settings, past) in json.loads((folder / INDEX).read_bytes()).items()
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
