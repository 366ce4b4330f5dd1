"""Database URLs as users write them, for our own store and for sources."""

import os
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from monitor.errors import UsageError, require

# A pooler may give each transaction another session, which would not know a statement prepared in the last.
PSYCOPG_OPTIONS = {"prepare_threshold": None}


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


def server_encoding(connection: Any) -> str:
    """Of a PostgreSQL database, given a connection from SQLAlchemy's pool."""
    return str(connection.driver_connection.info.parameter_status("server_encoding"))
