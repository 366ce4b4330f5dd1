"""Database URLs as users write them, for our own database and for SQL sources."""

import os
from pathlib import Path

import sqlalchemy as sa

from monitor.errors import UsageError, require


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
        return url.set(drivername="postgresql+psycopg")
    if url.drivername == "trino":
        require("trino", "trino")
    if url.get_backend_name() == "sqlite" and url.database:
        return url.set(database=str(folder / os.path.expanduser(url.database)))  # noqa: PTH111
    return url
