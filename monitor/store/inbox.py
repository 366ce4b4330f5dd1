"""Pushed rows that wait for a run. Adding to them never waits for one."""

import secrets
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise
from typing import NamedTuple, Self

import sqlalchemy as sa

from monitor.store.database import Database
from monitor.store.erasure import overwrite_deleted
from monitor.store.schema import inbox

_INBOX_LOCK = 0x6D6F6E10
# Batches are read and removed so many at a time, or fewer where they pass the bytes. A push waits for one removal.
PAGE_BATCHES, PAGE_BYTES = 500, 4_000_000
# SQLite would have the server's threads wait for each other in ever longer sleeps.
_one_writer = threading.Lock()


class Mark(NamedTuple):
    """A batch. The token tells it from one with the same number in an inbox that was lost or restored."""

    number: int
    token: str

    def __str__(self) -> str:
        return f"{self.number} {self.token}"

    @classmethod
    def parse(cls, text: str) -> Self:
        number, token = text.split()
        return cls(int(number), token)


class Inbox:
    """One model's predictions or labels."""

    def __init__(self, database: Database, model: str, role: str) -> None:
        self.database, self.model, self.role = database.inbox, model, role
        self._ours = (inbox.c.model == model) & (inbox.c.role == role)

    def add(self, rows: bytes) -> None:
        """Returns once they are on disk."""
        batch = {"model": self.model, "role": self.role, "token": secrets.token_hex(8), "size": len(rows), "rows": rows}
        with self._adding() as connection:
            connection.execute(inbox.insert(), batch)

    @contextmanager
    def _adding(self) -> Iterator[sa.Connection]:
        if self.database.file:
            with _one_writer, self.database.write() as connection:
                yield connection
        else:
            with self.database.write() as connection:
                connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock_shared({_INBOX_LOCK})")
                yield connection

    def size(self) -> int:
        with self.database.read() as connection:
            return int(connection.scalar(sa.select(sa.func.sum(inbox.c.size)).where(self._ours)) or 0)

    def newest(self) -> Mark | None:
        """No batch with a lower number can still arrive."""
        if not self.database.may_exist:
            return None
        last = sa.select(inbox.c.number, inbox.c.token).where(self._ours).order_by(inbox.c.number.desc()).limit(1)
        with self.database.read() as connection:
            row = connection.execute(last).first()
        if row and not self.database.file:
            # PostgreSQL gives out numbers before their transactions end, so wait for those that are under way.
            with self.database.write() as connection:
                connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_INBOX_LOCK})")
        return row and Mark(*row)

    def holds(self, mark: Mark) -> bool:
        with self.database.read() as connection:
            found = sa.select(inbox.c.token).where(self._ours, inbox.c.number == mark.number)
            return mark.token in connection.scalars(found).all()

    def newest_first(self, after: int, upto: int) -> Iterator[Sequence[bytes]]:
        for page in reversed(self._pages(after, upto)):
            with self.database.read() as connection:
                batches = connection.scalars(sa.select(inbox.c.rows).where(page).order_by(inbox.c.number.desc())).all()
            yield batches

    def remove(self, upto: Mark) -> None:
        """The marked batch goes last, so that a run which is killed here still knows that the others are loaded."""
        for page in self._pages(0, upto.number):
            with self.database.write() as connection:
                overwrite_deleted(connection)
                connection.execute(inbox.delete().where(page))

    def _pages(self, after: int, upto: int) -> list[sa.ColumnElement[bool]]:
        sizes = sa.select(inbox.c.number, inbox.c.size).where(self._ours, inbox.c.number.between(after + 1, upto))
        ends, batches, total = [after], 0, 0
        with self.database.read() as connection:
            for number, size in connection.execute(sizes.order_by(inbox.c.number)):
                batches, total = batches + 1, total + size
                if batches == PAGE_BATCHES or total >= PAGE_BYTES or number == upto:
                    ends.append(number)
                    batches = total = 0
        return [self._ours & inbox.c.number.between(start + 1, end) for start, end in pairwise(ends)]
