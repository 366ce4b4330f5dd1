"""What on-call did while a run was writing. SQLite has one writer, so the statements wait in a file beside it.

The next write runs them. Until then each reader runs them on temporary copies of the tables, and so sees them at once.
"""

import json
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from monitor.errors import MonitorError
from monitor.store.schema import alerts, log, silences

if TYPE_CHECKING:
    from filelock import BaseFileLock

# By key, in order: each action's statements with their parameters.
Actions = dict[str, list[tuple[str, list[Any]]]]
_TABLES = (alerts, silences, log)


class ActionQueue:
    def __init__(self, database: Path) -> None:
        self.path = Path(f"{database.resolve()}.actions")

    @cached_property
    def _lock(self) -> "BaseFileLock":
        from filelock import FileLock

        return FileLock(f"{self.path}.lock")

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Actions take turns, so that a silence keeps the number that it was given."""
        try:
            with self._lock:
                yield
        except OSError as error:
            raise MonitorError(f"{self.path}: {error.strerror}. Make its folder writable, with free space.") from None

    def read(self) -> Actions:
        """Call this before a transaction's first query, since an action leaves the file only once it is committed."""
        try:
            actions: Actions = json.loads(self.path.read_bytes())
        except FileNotFoundError:
            return {}
        except (OSError, ValueError) as error:
            raise MonitorError(
                f"{self.path} cannot be read ({error}). Delete it, and repeat what `monitor log` then lacks."
            ) from None
        return actions

    @contextmanager
    def adding(self, connection: sa.Connection) -> Iterator[None]:
        """Queue what is written to the copies on this connection. Call this while it is `locked`."""
        statements = []

        @sa.event.listens_for(connection, "after_cursor_execute")
        def record(_: Any, cursor: Any, statement: str, parameters: Any, context: Any, many: bool) -> None:
            if context.isinsert or context.isupdate:
                statements.append((statement, list(parameters)))

        yield
        if statements:
            self._save(self.read() | {secrets.token_hex(8): statements})

    def remove_stored(self, connection: sa.Connection) -> None:
        """Call this on a connection that has just committed. Should it fail, their keys keep them from a second run."""
        if self.path.exists():
            with suppress(MonitorError), self.locked():
                self._save(_unstored(connection, self.read()))

    def _save(self, actions: Actions) -> None:
        if not actions:
            self.path.unlink(missing_ok=True)
            return
        with (partial := Path(f"{self.path}.partial")).open("w", encoding="ascii") as file:
            json.dump(actions, file)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(self.path)


def replay(connection: sa.Connection, actions: Actions) -> None:
    """Each action ends in the log, where its key shows that it is stored."""
    newest = sa.select(sa.func.max(log.c.id)).scalar_subquery()
    for key, statements in _unstored(connection, actions).items():
        for statement, parameters in statements:
            connection.exec_driver_sql(statement, tuple(parameters))
        connection.execute(log.update().where(log.c.id == newest).values(queued_as=key))


@contextmanager
def on_copies(connection: sa.Connection, actions: Actions) -> Iterator[None]:
    """The tables as they will be after these actions. A temporary table hides the stored one of the same name."""
    for table in _TABLES:
        found = connection.exec_driver_sql("SELECT sql FROM main.sqlite_master WHERE name = ?", (table.name,))
        connection.exec_driver_sql(found.scalar_one().replace("TABLE", "TEMPORARY TABLE", 1))
        connection.exec_driver_sql(f"INSERT INTO temp.{table.name} SELECT * FROM main.{table.name}")
    replay(connection, actions)
    yield
    connection.rollback()


def _unstored(connection: sa.Connection, actions: Actions) -> Actions:
    stored = set(connection.scalars(sa.select(log.c.queued_as).where(log.c.queued_as.in_(actions)))) if actions else ()
    return {key: statements for key, statements in actions.items() if key not in stored}
