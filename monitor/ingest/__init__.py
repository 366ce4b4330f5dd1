"""Brings a model's tallies up to date with its sources: from stored rows, or counted in place."""

from datetime import datetime
from typing import TYPE_CHECKING

from monitor.config import Config
from monitor.config.source import API_SOURCE, Role
from monitor.errors import SourceError, UsageError
from monitor.ingest.load.ingestor import Ingestor
from monitor.ingest.load.recount import follow_config
from monitor.ingest.pushed import remove_loaded, waiting
from monitor.result import RunResult
from monitor.store.database import Database
from monitor.store.models import StoredModel, stored_model
from monitor.store.runs import start_run

if TYPE_CHECKING:
    import pandas as pd


def pull(
    config: Config,
    database: Database,
    name: str,
    stored: StoredModel | None,
    run: int,
    now: datetime,
    result: RunResult,
    recount_from: int | None = None,
) -> None:
    """Take in what is new in the model's sources. The caller holds the database's lock, as for `push`."""
    model = follow_config(config, database, name, stored, now, result)
    if config.models[name].in_place:
        from monitor.ingest.in_place.count import count_in_place

        count_in_place(config, database, model, run, now, result, recount_from)
    else:
        Ingestor(config, database, model, run, now, result).all_sources()


def push(
    config: Config, database: Database, name: str, frame: "pd.DataFrame", role: Role, now: datetime, result: RunResult
) -> None:
    """Take in a frame, as a run of its own. Raises SourceError if it is refused."""
    from monitor.ingest.sources.dataframe import FrameReader

    if config.models[name].in_place:
        raise UsageError(f"{name} is counted in place, so only its tallies are kept. Write to its source.")
    reader = FrameReader(frame, config, config.models[name], role)
    ingestor = _between_runs(config, database, name, now, result)
    if errors := ingestor.ingest(reader, ingestor.source(role, API_SOURCE), reader.reading):
        raise SourceError(f"{name}: {errors[0]}")


def empty_inbox(config: Config, database: Database, name: str, now: datetime, result: RunResult) -> None:
    """Take in the pushed rows that wait, as a run of its own."""
    if any(waiting(database, name)) and name in config.models and not config.models[name].in_place:
        if errors := _between_runs(config, database, name, now, result).pushed_rows():
            raise SourceError(f"{name}: {errors[0]}")
        remove_loaded(database, name)


def _between_runs(config: Config, database: Database, name: str, now: datetime, result: RunResult) -> Ingestor:
    with database.write() as connection:
        run, stored = start_run(connection, now), stored_model(connection, name)
    return Ingestor(config, database, follow_config(config, database, name, stored, now, result), run, now, result)
