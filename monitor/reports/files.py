"""Writes the overview, and each model's page and CSV, to the config's `output` folder."""

import json
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from sqlalchemy.exc import DBAPIError

from monitor.config import Config
from monitor.days import FIRST_DAY, LAST_DAY
from monitor.errors import MonitorError, UsageError, unexpected
from monitor.evaluate.history import History, View, as_stored, open_histories, open_history
from monitor.evaluate.late.hindsight import PastEstimate
from monitor.own_files import MANIFEST, ForeignFile, OwnFiles, replace_whole
from monitor.progress import with_progress
from monitor.redaction import redact
from monitor.reports.cache import (
    INDEX,
    CachedPage,
    as_written,
    cache_key,
    cached_pages,
    estimated_before,
    input_digests,
    settings_digest,
)
from monitor.reports.names import OVERVIEW, csv_name, page_name, page_names
from monitor.reports.overview import OverviewRow, overview_page, overview_row
from monitor.reports.summary import failed_summary
from monitor.result import RunResult
from monitor.store.database import Database

LOCK_SECONDS = 600
_OUT_OF_DATE = "the reports are not up to date. "


class _Written(NamedTuple):
    row: OverviewRow
    whole: bool
    past_estimates: list[PastEstimate]


def write_pages(
    config: Config, database: Database, now: datetime, result: RunResult, judged: dict[str, History]
) -> None:
    """A run's part. A page that is still true is left as it is. It uses up the histories that were `judged`."""
    with _reported(result), _output(config) as output:
        _write_all(config, database, output, now, result, (FIRST_DAY, LAST_DAY), judged, afresh=False)


def write_report(
    config: Config,
    database: Database,
    now: datetime,
    result: RunResult,
    model: str | None = None,
    first: int = FIRST_DAY,
    last: int = LAST_DAY,
    view: View = as_stored,
) -> None:
    """Every page afresh, or one model's alone."""
    config.model_names(model)
    with _reported(result), _output(config) as output:
        if model is None:
            _write_all(config, database, output, now, result, (first, last), {}, afresh=True, view=view)
            return
        name = page_name(model, config.models)
        with database.read() as connection:
            history = view(open_history(connection, config, model))
            if _write_model(history, output, now, name, (first, last), result).whole:
                result.note(f"Wrote {config.output / name}")


def write_copy(
    config: Config,
    database: Database,
    now: datetime,
    result: RunResult,
    folder: Path,
    model: str | None,
    days: tuple[int, int],
    view: View,
) -> None:
    """A report to keep, in a folder that no run writes to. Its overview lists only the models that lie beside it."""
    if folder.resolve() == config.output.resolve():
        raise UsageError(f"--output: the next run would replace a report in {folder}. Name a folder of its own.")
    models, names = config.model_names(model), page_names(config.models)
    with _reported(result), _output(config.model_copy(update={"output": folder})) as output:
        with database.read() as connection:
            histories = (view(open_history(connection, config, each)) for each in models)
            rows = [_write_model(each, output, now, names[each.name], days, result).row for each in histories]
            overview = overview_page(config, connection, now, rows)
        output.write(OVERVIEW, overview.encode(errors="replace"))
        result.note(f"Wrote {folder / OVERVIEW}")


def _write_all(
    config: Config,
    database: Database,
    output: OwnFiles,
    now: datetime,
    result: RunResult,
    days: tuple[int, int],
    judged: dict[str, History],
    afresh: bool,
    view: View = as_stored,
) -> None:
    folder, names = config.output, page_names(config.models)
    before, after = cached_pages(folder), {}
    # The page of a model that has left the config would go on showing its last health for ever.
    for name in output.names - {OVERVIEW, *names.values(), *map(csv_name, names.values())}:
        output.remove(name)
    with database.read() as connection:
        inputs = input_digests(open_histories(connection, config), now, days)
        for model, name in with_progress(names.items(), "Reports", len(names), lambda _: 1, "reports"):
            kept = None if afresh else before.get(name)
            if kept is None or not kept.holds(inputs[model], now, as_written(folder, name)):
                known = judged.pop(model, None)
                history = known.carried_to(connection) if known else view(open_history(connection, config, model))
                past = estimated_before(kept, history)
                row, done, past = _write_model(history, output, now, name, days, result, past)
                written = as_written(folder, name) if done and not history.as_of else None
                kept = CachedPage(cache_key(history, now, inputs[model]), written, row, settings_digest(history), past)
            after[name] = kept
        overview = overview_page(config, connection, now, (kept.row for kept in after.values()))
    output.write(OVERVIEW, overview.encode(errors="replace"))
    if after != before:
        replace_whole(folder / INDEX, json.dumps(after).encode())
    result.note(f"Wrote {folder / OVERVIEW}")


def _write_model(
    history: History,
    output: OwnFiles,
    now: datetime,
    name: str,
    days: tuple[int, int],
    result: RunResult,
    past: Sequence[PastEstimate] = (),
) -> _Written:
    """One that fails holds up no other."""
    from monitor.reports.model_page import ModelPage

    row = None
    try:
        page = ModelPage(history, now, *days)
        page.estimated_before = past
        row = overview_row(history, now, page.summary, quote(name), page.trends if page.summary.period else None)
        files = {csv_name(name): page.csv(), name: page.html(OVERVIEW, quote(csv_name(name)))}
        made = page.past_estimates if page.summary.period else []
    except DBAPIError:
        raise  # No page can be read from a transaction that has failed.
    except Exception as error:
        foreseen = isinstance(error, MonitorError)
        problem = redact(_OUT_OF_DATE + str(error) if foreseen else f"{name}: {unexpected(error)}")
        result.problem(problem)
        row = row or overview_row(history, now, failed_summary(history.name, problem), quote(name))
        return _Written(row, False, [])
    written = True
    for file, text in files.items():
        try:
            output.write(file, text.encode(errors="replace"))
        except ForeignFile as error:
            result.problem(error)
            written = False
    return _Written(row, written, made)


@contextmanager
def _output(config: Config) -> Iterator[OwnFiles]:
    """One writer at a time."""
    from filelock import FileLock

    folder = config.output
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / ".pages.lock", timeout=LOCK_SECONDS), closing(_open_output(folder)) as output:
            yield output
    except OSError as error:
        raise MonitorError(
            f"output: cannot write the reports in {folder}: {error.strerror or error}. "
            "Check that it is a writable folder with free space."
        ) from None
    except MonitorError as error:
        raise MonitorError(_OUT_OF_DATE + str(error)) from None


@contextmanager
def _reported(result: RunResult) -> Iterator[None]:
    try:
        yield
    except MonitorError as error:
        result.problem(error)


def _open_output(folder: Path) -> OwnFiles:
    output = OwnFiles(folder)
    # Release 0.1.0 kept no manifest, only a list of the pages.
    if not (folder / MANIFEST).exists():
        with suppress(OSError, ValueError, TypeError):
            pages = [name for name in json.loads((folder / INDEX).read_bytes()) if Path(name).name == name]
            output.adopt([OVERVIEW, *pages, *(name for name in map(csv_name, pages) if _is_figures(folder / name))])
    return output


def _is_figures(path: Path) -> bool:
    return path.is_file() and path.read_bytes().startswith(b"model,day,segment,class,threshold,live,")
