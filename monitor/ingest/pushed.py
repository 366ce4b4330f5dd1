"""Moves pushed rows from the inbox into a model's history, each of them once.

A load saves the newest batch that it took in its own transaction. Only what a committed load has marked is removed.
"""

from collections.abc import Iterator
from typing import get_args

from monitor.config.source import HTTP_SOURCE, Role
from monitor.store.database import Database
from monitor.store.inbox import Inbox, Mark
from monitor.store.models import stored_model
from monitor.store.sources import stored_files


def waiting(database: Database, name: str) -> Iterator[tuple[Role, Inbox, Mark]]:
    """The model's inboxes that hold something, with their newest batch. Predictions come first."""
    for role in get_args(Role):
        inbox = Inbox(database, name, role)
        if newest := inbox.newest():
            yield role, inbox, newest


def remove_loaded(database: Database, name: str) -> None:
    for role, inbox, _ in waiting(database, name):
        with database.read() as connection:
            model = stored_model(connection, name)
            files = stored_files(connection, model.id, role) if model else []
        for mark in (Mark.parse(each.cursor) for each in files if each.path == HTTP_SOURCE and each.cursor):
            if inbox.holds(mark):
                inbox.remove(mark)


def discard(database: Database, name: str) -> None:
    for _, inbox, newest in waiting(database, name):
        inbox.remove(newest)
