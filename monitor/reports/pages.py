"""Writes the overview, and each model's page and CSV, to the config's `output` folder."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from urllib.parse import quote

from sqlalchemy.exc import DBAPIError

from monitor.config import Config
from monitor.days import FIRST_DAY, LAST_DAY
from monitor.errors import MonitorError, unexpected
from monitor.evaluate.history import History, open_histories, open_history
from monitor.outcome import Outcome
from monitor.progress import with_progress
from monitor.redaction import redact
from monitor.reports.kept import KEPT, Kept, as_written, read_kept
from monitor.reports.names import OVERVIEW, csv_name, page_name, page_names
from monitor.reports.overview import Row, overview_page, overview_row
from monitor.reports.stamps import input_digests, stamp
from monitor.reports.summary import failed_summary
from monitor.store.database import Database

__all__ = ["page_name", "write_pages", "write_report"]

LOCK_SECONDS = 600
_OUT_OF_DATE = "the pages are not up to date. "


def write_pages(config: Config, database: Database, now: datetime, outcome: Outcome) -> None:
    """A run's part. A page that is still true is left as it is."""
    with _output(config, outcome):
        _write_all(config, database, now, outcome, (FIRST_DAY, LAST_DAY), afresh=False)


def write_report(
    config: Config,
    database: Database,
    now: datetime,
    outcome: Outcome,
    model: str | None = None,
    first: int = FIRST_DAY,
    last: int = LAST_DAY,
) -> None:
    """Every page afresh, or one model's alone."""
    config.model_names(model)
    with _output(config, outcome):
        if model is None:
            _write_all(config, database, now, outcome, (first, last), afresh=True)
            return
        name = page_name(model, config.models)
        with database.read() as connection:
            if _write_model(open_history(connection, config, model), now, name, (first, last), outcome)[1]:
                outcome.note(f"Wrote {config.output / name}")


def _write_all(
    config: Config, database: Database, now: datetime, outcome: Outcome, days: tuple[int, int], afresh: bool
) -> None:
    folder, names = config.output, page_names(config.models)
    before, after = read_kept(folder), {}
    # The page of a model that has left the config would go on showing its last health for ever.
    for name in before.keys() - set(names.values()):
        (folder / name).unlink(missing_ok=True)
        (folder / csv_name(name)).unlink(missing_ok=True)
    with database.read() as connection:
        inputs = input_digests(open_histories(connection, config), now, days)
        for model, name in with_progress(names.items(), "Pages", len(names), lambda _: 1, "pages"):
            kept = None if afresh else before.get(name)
            if kept is None or not kept.holds(inputs[model], now, as_written(folder, name)):
                history = open_history(connection, config, model)
                row, done = _write_model(history, now, name, days, outcome)
                kept = Kept(stamp(history, now, inputs[model]), as_written(folder, name) if done else None, row)
            after[name] = kept
        _replace(folder / OVERVIEW, overview_page(config, connection, now, (kept.row for kept in after.values())))
    if after != before:
        _replace(folder / KEPT, json.dumps(after))
    outcome.note(f"Wrote {folder / OVERVIEW}")


def _write_model(
    history: History, now: datetime, name: str, days: tuple[int, int], outcome: Outcome
) -> tuple[Row, bool]:
    """Its row of the overview, and whether its page was written. One that fails holds up no other."""
    from monitor.reports.model_page import ModelPage

    row = None
    try:
        page = ModelPage(history, now, *days)
        row = overview_row(history, now, page.summary, quote(name), page.trends if page.summary.period else None)
        files = {csv_name(name): page.csv(), name: page.html(OVERVIEW, quote(csv_name(name)))}
    except DBAPIError:
        raise  # No page can be read from a transaction that has failed.
    except Exception as error:
        foreseen = isinstance(error, MonitorError)
        problem = redact(_OUT_OF_DATE + str(error) if foreseen else f"{name}: {unexpected(error)}")
        # A broken template fails alike for every model, and is reported once.
        if problem not in outcome.problems:
            outcome.problem(problem)
        return row or overview_row(history, now, failed_summary(history.name, problem), quote(name)), False
    for file, text in files.items():
        _replace(history.config.output / file, text)
    return row, True


@contextmanager
def _output(config: Config, outcome: Outcome) -> Iterator[None]:
    """One writer at a time. A fault of the disk or of a template is a problem of the outcome."""
    from filelock import FileLock

    try:
        config.output.mkdir(parents=True, exist_ok=True)
        with FileLock(config.output / ".pages.lock", timeout=LOCK_SECONDS):
            yield
    except OSError as error:
        outcome.problem(
            f"output: cannot write the pages in {config.output}: {error.strerror or error}. "
            "Check that it is a writable folder with free space."
        )
    except MonitorError as error:
        outcome.problem(_OUT_OF_DATE + str(error))


def _replace(path: Path, text: str) -> None:
    """A reader gets the old file or the new one, never a part."""
    partial = path.with_name(".partial")
    try:
        partial.write_bytes(text.encode(errors="replace"))
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
