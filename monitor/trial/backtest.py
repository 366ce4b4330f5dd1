"""`monitor backtest`: where the stored counts do not fit the config, a copy of the history is counted again."""

import logging
from collections.abc import Iterator
from datetime import datetime

import sqlalchemy as sa

from monitor.config import Config
from monitor.config.read_options import reading_digests
from monitor.errors import MonitorError
from monitor.evaluate.history import History, open_history
from monitor.evaluate.sql.spill import spill_folder
from monitor.ingest import pull
from monitor.ingest.load.recount import follow_config
from monitor.ingest.renames import follow_renames
from monitor.result import RunResult
from monitor.store.database import Database
from monitor.store.models import StoredModel, stored_model
from monitor.store.revisions import REVISIONS
from monitor.store.runs import start_run
from monitor.store.scratch import copy_history, scratch_database
from monitor.store.sources import stored_sources

log = logging.getLogger(__name__)


def tried_histories(config: Config, database: Database, names: list[str], now: datetime) -> Iterator[History]:
    """Each is good until the next is asked for."""
    with database.peek() as connection:
        is_current = connection and database.revision(connection) == REVISIONS[-1]
        for name in names:
            if connection and is_current:
                history = open_history(connection, config, name)
                if history.stored and not history.stale and _has_read_all(config, history.stored):
                    yield history
                    continue
            with spill_folder() as folder, scratch_database(folder) as scratch:
                if connection:
                    copy_history(database, connection, [name, config.models[name].renamed_from or name], scratch)
                _count(config, scratch, name, now)
                with scratch.read() as counted:
                    yield open_history(counted, config, name)


def _has_read_all(config: Config, stored: StoredModel) -> bool:
    return reading_digests(config, config.models[stored.name]).items() <= stored.readings.items()


def _count(config: Config, scratch: Database, name: str, now: datetime) -> None:
    """The sources are asked only for what the stored rows lack, such as a new segment."""
    result = RunResult()
    follow_renames(config, scratch, name, now, result)
    with scratch.write() as connection:
        run, before = start_run(connection, now), stored_model(connection, name)
        known = _errors(connection, before) if before else []
    stored = follow_config(config, scratch, name, before, now, result, restate=True)
    if not _has_read_all(config, stored) or (config.models[name].in_place and stored != before):
        pull(config, scratch, name, stored, run, now, result)
    with scratch.read() as connection:
        # A file that the last run refused too is no part of the stored history either.
        errors = [error for error in _errors(connection, stored) if error not in known or config.models[name].in_place]
    if errors:
        raise MonitorError(f"{name}: this config cannot be tried without reading its sources. {errors[0]}")
    for line in (*result.notes, *result.problems):
        log.info("In a temporary copy, %s", line)


def _errors(connection: sa.Connection, model: StoredModel) -> list[str]:
    return [source.error for source in stored_sources(connection, model.id) if source.error]
