"""Hands history and alerts on to a model with `renamed_from`, or a source with `moved_from`. Each happens once."""

from datetime import datetime
from functools import partial
from pathlib import Path

import sqlalchemy as sa

from monitor.config import Config, Source
from monitor.config.source import Role
from monitor.config.values import suggest
from monitor.errors import UsageError
from monitor.ingest.sources.files import fixed_part
from monitor.redaction import mask_url
from monitor.result import RunResult
from monitor.store.database import Database
from monitor.store.log import add_entry
from monitor.store.models import stored_model, stored_models
from monitor.store.renames import rename_inbox, rename_model, rename_source
from monitor.store.sources import stored_sources


def follow_renames(config: Config, database: Database, name: str, now: datetime, result: RunResult) -> None:
    """The caller holds the database's lock. Raises UsageError where going on would start the history afresh."""
    model = config.models[name]
    moved = [(role, source) for role, source in model.sources if source.moved_from and not source.unset]
    if not (model.renamed_from or moved):
        return
    with database.write() as connection:
        done = [_rename(connection, config, name), *(_move(connection, config, name, *each) for each in moved)]
        for text in filter(None, done):
            add_entry(connection, now, name, "config", None, text)
    for text in filter(None, done):
        result.note(f"{name}: {text}")
    # In every run, since a server that has the old config goes on taking rows under the old name.
    if model.renamed_from and database.inbox.may_exist:
        with database.inbox.write() as connection:
            rename_inbox(connection, model.renamed_from, name)


def _rename(connection: sa.Connection, config: Config, name: str) -> str | None:
    if (old := config.models[name].renamed_from) is None:
        return None
    stored = stored_models(connection)
    if old in stored and name in stored:
        raise UsageError(
            f"{name}: it has a history of its own, so it cannot take over that of {old}. "
            f"Remove `renamed_from`, or first run `monitor forget {name}`."
        )
    if old in stored:
        rename_model(connection, stored[old], name)
        return f"Renamed from {old}, whose history and alerts it keeps."
    left = stored.keys() - config.models.keys() - {each.renamed_from for each in config.models.values()}
    if name not in stored and left:
        raise UsageError(f"{name}: nothing is stored for '{old}', which `renamed_from` names. {suggest(old, left)}")
    return None


def _move(connection: sa.Connection, config: Config, name: str, role: Role, source: Source) -> str | None:
    if (model := stored_model(connection, name)) is None:
        return None
    in_use = config.models[name].source_names(role)
    stored = {each.name: each for each in stored_sources(connection, model.id) if each.role == role}
    left = [each for each in stored if each not in in_use]
    if source.name in stored or not left:
        return None
    given = list(map(mask_url, source.moved_from))
    fitting = [each for each in given if each in left][:1] or [
        # A table's name is its URL, a space and the table.
        each
        for each in left
        if "://" in each and {*given} & {*each.split(" ", 1)}
    ]
    if len(fitting) != 1:
        raise UsageError(
            f"{name}: '{given[-1]}', which `moved_from` names, is not one of its earlier sources of {role}. "
            f"{suggest(given[0], left)}"
        )
    (old,) = fitting
    places = (old, source.name) if source.url else (_place(each, config.folder) for each in (old, source.name))
    rename_source(connection, model, stored[old], source.name, partial(_moved, *places))
    return f"The {role} of {old} have moved to {source.name}, which keeps their history and alerts."


def _place(pattern: str, folder: Path) -> str:
    return fixed_part(pattern, folder).rstrip("/")


def _moved(old: str, new: str, path: str) -> str:
    """Where a file would lie now. If it does not, it is still known by its content."""
    if path == old:
        return new
    if not path or not path.startswith(f"{old}/" if old else ""):
        return path
    return "/".join(filter(None, [new, path.removeprefix(old).lstrip("/")]))
