"""The lock that lets one run write at a time: a file beside SQLite, or an advisory lock on PostgreSQL."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from monitor.errors import MonitorError

log = logging.getLogger(__name__)

WAIT_SECONDS = 3600
_RUN_LOCK, _WRITE_LOCK = 0x6D6F6E01, 0x6D6F6E03
NO_IDLE_LIMIT = (
    "SELECT set_config(name, '0', true) FROM pg_settings "
    "WHERE name IN ('idle_in_transaction_session_timeout', 'transaction_timeout')"
)


class RunLock:
    def __init__(self, name: str) -> None:
        self.name = name
        self._session: Any = None
        """While we hold the lock on PostgreSQL: the driver's session that holds it."""

    @contextmanager
    def on_file(self, file: Path) -> Iterator[None]:
        from filelock import FileLock, Timeout

        lock = FileLock(f"{file.resolve()}.lock")
        try:
            try:
                lock.acquire(blocking=False)
            except Timeout:
                self._say_waiting()
                lock.acquire(timeout=WAIT_SECONDS)
        except Timeout:
            raise MonitorError(f"another run has held {self.name} for an hour. Stop it, or try later.") from None
        except OSError as error:
            raise MonitorError(f"{lock.lock_file}: {error.strerror}. Make its folder writable.") from None
        try:
            yield
        finally:
            lock.release()

    @contextmanager
    def on_server(self, engine: sa.Engine) -> Iterator[None]:
        """Held by an open transaction, since a pooler would hand a session's lock on to its next client."""
        # At this level an idle transaction keeps no snapshot, and so holds up no vacuum.
        with engine.connect().execution_options(isolation_level="READ COMMITTED") as connection:
            try:
                connection.exec_driver_sql(f"SET LOCAL lock_timeout = '{WAIT_SECONDS}s'; {NO_IDLE_LIMIT}")
                if not connection.scalar(sa.select(sa.func.pg_try_advisory_xact_lock(_RUN_LOCK))):
                    self._say_waiting()
                    connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_RUN_LOCK)))
                # A run whose session was ended may still be in its last write. Rolling back frees this lock alone.
                connection.exec_driver_sql(
                    f"SAVEPOINT waiting; SELECT pg_advisory_xact_lock({_WRITE_LOCK}); ROLLBACK TO waiting"
                )
                self._session = connection.connection.driver_connection
                try:
                    yield
                finally:
                    self._session = None
            finally:
                # Closing frees the lock whatever state the connection is in, but not at once.
                with suppress(sa.exc.DBAPIError):
                    connection.rollback()
                connection.invalidate()

    def check(self, connection: sa.Connection) -> None:
        """The lock dies with its session, as in a restart. Another run may then have changed what we have read."""
        if (session := self._session) is None:
            return
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock_shared(_WRITE_LOCK)))
        try:
            session.execute("SELECT 1")
        except connection.dialect.loaded_dbapi.Error:
            raise MonitorError(
                f"database {self.name}: this run lost its lock when its session ended, as it does in a restart, "
                "and so writes nothing more. The next run carries on."
            ) from None

    def _say_waiting(self) -> None:
        log.info("Waiting for another run on %s to finish.", self.name)
