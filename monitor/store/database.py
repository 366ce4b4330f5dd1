"""Opens our database, at the current revision, and gives out its transactions."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from monitor.errors import MonitorError, UsageError
from monitor.redaction import mask_url, redact
from monitor.store.queued_actions import ActionQueue, on_copies, replay
from monitor.store.revisions import REVISIONS, VERSION_TABLE, create_schema, upgrade_schema
from monitor.store.run_lock import NO_IDLE_LIMIT, WAIT_SECONDS, RunLock
from monitor.store.urls import PSYCOPG_OPTIONS, engine_url, server_encoding

_SCHEMA_LOCK = 0x6D6F6E02


class TransactionLost(MonitorError):
    """Nothing that was written `together` is stored."""


@dataclass
class _Shared(threading.local):
    """The transaction that this thread's reads and writes are steps of."""

    connection: sa.Connection | None = None
    lost: str | None = None
    """Why it has ended early."""


def insert_row(connection: sa.Connection, table: sa.Table, /, **values: Any) -> dict[str, Any]:
    """The row as it is stored, with its new id. SQLite before 3.35, as on RHEL 9, has no RETURNING."""
    key: Any = connection.execute(table.insert().values(values)).inserted_primary_key
    return connection.execute(table.select().where(table.c.id == key.id)).one()._asdict()


class Database:
    def __init__(self, url: str, folder: Path) -> None:
        self.name = mask_url(url)
        self.url = engine_url(url, folder)
        self._current = False
        self._run_lock = RunLock(self.name)
        self._shared = _Shared()
        self._actions = ActionQueue(self.file) if self.file else None
        if self.url.drivername == "postgresql+psycopg":
            options = {"connect_timeout": 30, "client_encoding": "utf8", **PSYCOPG_OPTIONS}
            self.engine = sa.create_engine(self.url, pool_pre_ping=True, hide_parameters=True, connect_args=options)
        elif self.url.drivername == "sqlite" and self.url.database and ":memory:" not in url:
            self.engine = sa.create_engine(self.url, hide_parameters=True, connect_args={"timeout": WAIT_SECONDS})
            sa.event.listen(self.engine, "connect", _set_up_sqlite)
        else:
            raise UsageError(f"database: cannot store in {self.name}. Use sqlite:///FILE or postgresql://HOST/NAME.")

    @property
    def file(self) -> Path | None:
        return Path(str(self.url.database)) if self.url.drivername == "sqlite" else None

    @cached_property
    def inbox(self) -> "Database":
        """Where pushed rows wait, apart from a run's transactions. On SQLite that takes a second file."""
        url = self.url.set(database=f"{self.file.name}.inbox") if self.file else self.url
        return Database(url.render_as_string(hide_password=False), self.file.parent if self.file else Path())

    @property
    def may_exist(self) -> bool:
        return self.file is None or self.file.exists()

    def require_folder(self) -> None:
        if self.file and not self.file.parent.is_dir():
            raise UsageError(f"database: the folder {self.file.parent} does not exist. Create it.")

    def close(self) -> None:
        self.engine.dispose()
        if "inbox" in vars(self):
            self.inbox.close()

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        """One consistent view, which no writer blocks."""
        self._prepare()
        if self._shared.connection:
            with self._step(self._shared.connection) as connection:
                yield connection
            return
        queued = self._actions and self._actions.read()
        with self._transaction(write=False) as connection, on_copies(connection, queued) if queued else nullcontext():
            yield connection

    @contextmanager
    def peek(self) -> Iterator[sa.Connection | None]:
        """Like `read`, but it creates and upgrades nothing. None before the first run."""
        if not self.may_exist:
            yield None
            return
        with self._transaction(write=False, engine=self._untouching_engine()) as connection:
            yield connection if self.revision(connection) else None

    def _untouching_engine(self) -> sa.Engine:
        if self.file is None:
            return self.engine
        # A writable session merges the log that a killed run left, and a read-only one leaves an empty log behind.
        mode = "ro" if Path(f"{self.file.resolve()}-wal").exists() else "rw"
        url = self.url.set(database=self.file.absolute().as_uri(), query={"mode": mode, "uri": "true"})
        options = {"timeout": WAIT_SECONDS, "isolation_level": None}
        return sa.create_engine(url, poolclass=sa.NullPool, hide_parameters=True, connect_args=options)

    @contextmanager
    def write(self) -> Iterator[sa.Connection]:
        """All or nothing."""
        self._prepare()
        with self._step(self._shared.connection) if self._shared.connection else self._write() as connection:
            if self._actions:
                replay(connection, self._actions.read())
            yield connection

    @contextmanager
    def together(self) -> Iterator[None]:
        """Others see this thread's writes all at once, at the end. One that fails is still undone alone."""
        self._prepare()
        failure = None
        try:
            with self._write() as connection:
                if not self.file:
                    # It is idle while a source is read.
                    connection.exec_driver_sql(NO_IDLE_LIMIT)
                self._shared.connection = connection
                try:
                    yield
                except Exception as error:
                    failure = error
                if self._shared.lost:
                    raise MonitorError(self._shared.lost)
                self._run_lock.check(connection)
        except MonitorError as error:
            raise TransactionLost(str(error)) from None
        finally:
            self._shared.connection = self._shared.lost = None
        if failure:
            raise failure

    @contextmanager
    def act(self) -> Iterator[sa.Connection]:
        """A write by on-call, which ends with an entry in the log. It does not wait for a load."""
        self._prepare()
        if self._actions is None:
            with self._transaction(write=True) as connection:
                yield connection
            return
        with self._actions.locked(), self._explained(), self.engine.connect() as connection:
            queued = self._actions.read()
            if _begin_unless_busy(connection):
                replay(connection, queued)
                yield connection
                connection.commit()
                self._actions.remove_stored(connection)
            else:
                connection.exec_driver_sql("BEGIN")
                with on_copies(connection, queued), self._actions.adding(connection):
                    yield connection

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Held by whoever changes rows, tallies or alerts. A second run waits for the first."""
        self._prepare()
        with (
            self._explained(),
            self._run_lock.on_file(self.file) if self.file else self._run_lock.on_server(self.engine),
        ):
            yield

    @contextmanager
    def _write(self) -> Iterator[sa.Connection]:
        with self._transaction(write=True) as connection:
            self._run_lock.check(connection)
            yield connection
            if self._actions:
                connection.commit()
                self._actions.remove_stored(connection)

    @contextmanager
    def _step(self, connection: sa.Connection) -> Iterator[sa.Connection]:
        if self._shared.lost:
            raise MonitorError(self._shared.lost)
        try:
            with self._explained():
                connection.exec_driver_sql("SAVEPOINT step")
                yield connection
                connection.exec_driver_sql("RELEASE step")
        except Exception as error:
            try:
                connection.exec_driver_sql("ROLLBACK TO step")
                connection.exec_driver_sql("RELEASE step")
            except sa.exc.SQLAlchemyError:
                # The session has gone, or SQLite has ended the transaction itself, as it does on a full disk.
                self._shared.lost = str(error)
            raise

    @contextmanager
    def _transaction(self, write: bool, engine: sa.Engine | None = None) -> Iterator[sa.Connection]:
        with self._explained(), (engine or self.engine).connect() as connection:
            if self.file:
                connection.exec_driver_sql("BEGIN IMMEDIATE" if write else "BEGIN")
            elif not write:
                connection.execution_options(isolation_level="REPEATABLE READ")
            yield connection
            connection.commit()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        # Bulk rows go straight through the driver, whose errors SQLAlchemy does not wrap.
        try:
            yield
        except (sa.exc.DBAPIError, self.engine.dialect.loaded_dbapi.Error) as error:
            cause = " ".join(str(getattr(error, "orig", error)).split()).rstrip(".")
            raise MonitorError(
                redact(
                    f"database {self.name}: {cause}. The unfinished step was undone. "
                    "Check that it is reachable, writable and has free space, then run again."
                )
            ) from None

    def _prepare(self) -> None:
        if self._current:
            return
        self.require_folder()
        with self._transaction(write=False) as connection:
            # SQL_ASCII takes any bytes, and so keeps our UTF-8 as it is.
            if not self.file and (encoding := server_encoding(connection.connection)) not in ("UTF8", "SQL_ASCII"):
                raise UsageError(
                    f"database {self.name} is encoded in {encoding}, which cannot hold every segment, id and message. "
                    "Make one with `createdb -E UTF8 -T template0`, and copy any history into it with pg_dump."
                )
            revision = self.revision(connection)
        if revision != REVISIONS[-1]:
            self.migrate()
        self._current = True

    def revision(self, connection: sa.Connection) -> str | None:
        if not connection.dialect.has_table(connection, VERSION_TABLE):
            return None
        revision: str | None = connection.scalar(sa.text(f"SELECT version_num FROM {VERSION_TABLE}"))
        if revision and revision not in REVISIONS:
            raise MonitorError(
                f"database {self.name} was written by a newer release (schema {revision}). "
                "It has not been touched. Upgrade monitor."
            )
        return revision

    def migrate(self, revision: str = "head") -> None:
        """Create or upgrade the schema, in one transaction."""
        with self._transaction(write=True) as connection:
            if not self.file:
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_SCHEMA_LOCK)))
            if revision == "head" and not connection.dialect.has_table(connection, VERSION_TABLE):
                create_schema(connection)
            else:
                upgrade_schema(connection, revision)


def _begin_unless_busy(connection: sa.Connection) -> bool:
    connection.exec_driver_sql("PRAGMA busy_timeout = 0")
    try:
        connection.exec_driver_sql("BEGIN IMMEDIATE")
    except sa.exc.OperationalError as error:
        if not getattr(error.orig, "sqlite_errorname", "").startswith("SQLITE_BUSY"):
            raise
        return False
    finally:
        connection.exec_driver_sql(f"PRAGMA busy_timeout = {WAIT_SECONDS * 1000}")
    return True


def _set_up_sqlite(connection: sqlite3.Connection, _: Any) -> None:
    # We write BEGIN ourselves, which also makes schema changes transactional.
    connection.isolation_level = None
    for pragma in ("page_size = 16384", "journal_mode = WAL", "cache_size = -16384", "journal_size_limit = 67108864"):
        connection.execute(f"PRAGMA {pragma}")
