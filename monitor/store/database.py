"""Opens our database: its transactions, its schema revision and the lock that lets one run write."""

import logging
import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from functools import cached_property
from importlib.resources import files
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from monitor.errors import MonitorError, UsageError, require
from monitor.redaction import mask_url, redact
from monitor.store import schema
from monitor.store.queued_actions import ActionQueue, on_copies, replay

log = logging.getLogger(__name__)

MIGRATIONS = Path(str(files("monitor.migrations")))
# Each file is named for its revision, so that a current database needs no import of Alembic.
REVISIONS = sorted(path.name.partition("_")[0] for path in (MIGRATIONS / "versions").glob("[0-9]*.py"))
WAIT_SECONDS = 3600
_RUN_LOCK, _SCHEMA_LOCK, _WRITE_LOCK = 0x6D6F6E01, 0x6D6F6E02, 0x6D6F6E03
VERSION_TABLE = "monitor_version"
# A pooler may give each transaction another session, which would not know a statement prepared in the last.
PSYCOPG_OPTIONS = {"prepare_threshold": None}
_NO_IDLE_LIMIT = (
    "SELECT set_config(name, '0', true) FROM pg_settings "
    "WHERE name IN ('idle_in_transaction_session_timeout', 'transaction_timeout')"
)


class TransactionLost(MonitorError):
    """Nothing that was written `together` is stored."""


@dataclass
class _Shared(threading.local):
    """The transaction that this thread's reads and writes are steps of."""

    connection: sa.Connection | None = None
    lost: str | None = None
    """Why it has ended early."""


def engine_url(text: str, folder: Path) -> sa.URL:
    """Choose the driver that we ship, and start a relative SQLite path at the config's folder."""
    try:
        url = sa.make_url(text)
    except (sa.exc.ArgumentError, ValueError):
        # The text is not quoted: with its shape unknown, a password in it cannot be masked.
        raise UsageError(
            "a database URL in the config cannot be read. "
            "Write it as sqlite:///monitor.db or postgresql://user:password@host/name."
        ) from None
    if url.drivername in ("postgres", "postgresql", "postgresql+psycopg"):
        require("psycopg", "postgresql")
        # The server converts its text for us. Unasked, one in SQL_ASCII would send bytes.
        return url.set(drivername="postgresql+psycopg", query={"client_encoding": "utf8", **url.query})
    if url.drivername in ("mysql", "mariadb"):
        require("pymysql", "mysql")
        return url.set(drivername=f"{url.drivername}+pymysql")
    if url.drivername == "trino":
        require("trino", "trino")
    if url.get_backend_name() == "sqlite" and url.database:
        return url.set(database=str(folder / os.path.expanduser(url.database)))  # noqa: PTH111
    return url


def insert_row(connection: sa.Connection, table: sa.Table, /, **values: Any) -> dict[str, Any]:
    """The row as it is stored, with its new id. SQLite before 3.35, as on RHEL 9, has no RETURNING."""
    key: Any = connection.execute(table.insert().values(values)).inserted_primary_key
    return connection.execute(table.select().where(table.c.id == key.id)).one()._asdict()


def server_encoding(connection: Any) -> str:
    """Of a PostgreSQL database, given a connection from SQLAlchemy's pool."""
    return str(connection.driver_connection.info.parameter_status("server_encoding"))


class Database:
    def __init__(self, url: str, folder: Path) -> None:
        self.name = mask_url(url)
        self.url = engine_url(url, folder)
        self._current = False
        self._turn: Any = None
        """While we hold the lock on PostgreSQL: the driver's session that holds it."""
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
                    connection.exec_driver_sql(_NO_IDLE_LIMIT)
                self._shared.connection = connection
                try:
                    yield
                except Exception as error:
                    failure = error
                if self._shared.lost:
                    raise MonitorError(self._shared.lost)
                self._check_turn(connection)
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
        with self._explained(), self._file_lock(self.file) if self.file else self._advisory_lock():
            yield

    @contextmanager
    def _write(self) -> Iterator[sa.Connection]:
        with self._transaction(write=True) as connection:
            self._check_turn(connection)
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

    @contextmanager
    def _file_lock(self, file: Path) -> Iterator[None]:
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
    def _advisory_lock(self) -> Iterator[None]:
        """Held by an open transaction, since a pooler would hand a session's lock on to its next client."""
        # At this level an idle transaction keeps no snapshot, and so holds up no vacuum.
        with self.engine.connect().execution_options(isolation_level="READ COMMITTED") as connection:
            try:
                connection.exec_driver_sql(f"SET LOCAL lock_timeout = '{WAIT_SECONDS}s'; {_NO_IDLE_LIMIT}")
                if not connection.scalar(sa.select(sa.func.pg_try_advisory_xact_lock(_RUN_LOCK))):
                    self._say_waiting()
                    connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_RUN_LOCK)))
                # A run whose session was ended may still be in its last write. Rolling back frees this lock alone.
                connection.exec_driver_sql(
                    f"SAVEPOINT waiting; SELECT pg_advisory_xact_lock({_WRITE_LOCK}); ROLLBACK TO waiting"
                )
                self._turn = connection.connection.driver_connection
                try:
                    yield
                finally:
                    self._turn = None
            finally:
                # Closing frees the lock whatever state the connection is in, but not at once.
                with suppress(sa.exc.DBAPIError):
                    connection.rollback()
                connection.invalidate()

    def _check_turn(self, connection: sa.Connection) -> None:
        """The lock dies with its session, as in a restart. Another run may then have changed what we have read."""
        if (turn := self._turn) is None:
            return
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock_shared(_WRITE_LOCK)))
        try:
            turn.execute("SELECT 1")
        except self.engine.dialect.loaded_dbapi.Error:
            raise MonitorError(
                f"database {self.name}: this run lost its turn when its session ended, as it does in a restart, "
                "and so writes nothing more. The next run carries on."
            ) from None

    def _say_waiting(self) -> None:
        log.info("Waiting for another run on %s to finish.", self.name)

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
                _create(connection)
            else:
                _upgrade(connection, revision)


def _create(connection: sa.Connection) -> None:
    """What all the migrations would build, without the time that it takes to load them."""
    # A table of someone else's with one of our names must be an error.
    schema.metadata.create_all(connection, checkfirst=False)
    key = sa.PrimaryKeyConstraint("version_num", name=f"{VERSION_TABLE}_pkc")
    version = sa.Table(VERSION_TABLE, sa.MetaData(), sa.Column("version_num", sa.String(32), nullable=False), key)
    version.create(connection)
    connection.execute(version.insert().values(version_num=REVISIONS[-1]))


def _upgrade(connection: sa.Connection, revision: str) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection, "version_table": VERSION_TABLE})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    command.upgrade(config, revision)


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
