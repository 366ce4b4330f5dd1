"""What each file of the config said in the last run that could read it."""

from dataclasses import asdict

import sqlalchemy as sa

from monitor.config import Config
from monitor.config.layout import MAIN, FileRecord, Memory
from monitor.store.database import Database
from monitor.store.schema import config_files, models


def recalled(config: Config, database: Database) -> Config:
    """With what earlier runs knew of its wrong files, and of sources whose variables are not set."""
    if config.layout.with_memory is None:
        return config
    with database.peek() as connection:
        if connection is None:
            return config
        files = _records(connection) if sa.inspect(connection).has_table(config_files.name) else {}
        sources = {name: list(read) for name, read in connection.execute(sa.select(models.c.name, models.c.readings))}
    return config.layout.with_memory(Memory(files, sources))


def remember_files(connection: sa.Connection, config: Config) -> None:
    before = _records(connection)
    if (records := _records_of(config, before)) != before:
        connection.execute(config_files.delete())
        for path, record in records.items():
            connection.execute(config_files.insert().values(path=path, **asdict(record)))


def _records(connection: sa.Connection) -> dict[str, FileRecord]:
    return {path: FileRecord(*record) for path, *record in connection.execute(config_files.select())}


def _records_of(config: Config, before: dict[str, FileRecord]) -> dict[str, FileRecord]:
    """What a run leaves for the day on which a file cannot be read. A wrong file keeps what it had."""
    layout = config.layout
    records = {file: record for file, record in before.items() if file in layout.faults}
    for name, file in layout.model_files.items():
        if file not in layout.faults and name in config.models:
            records.setdefault(file, FileRecord()).models[name] = config.all_channels_of(name)
    for name, file in layout.channel_files.items():
        if file not in layout.faults and file != MAIN:
            earlier = before.get(file, FileRecord()).channels.get(name)
            records.setdefault(file, FileRecord()).channels[name] = layout.written_channels.get(name, earlier)
    return records
