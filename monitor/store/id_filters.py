"""A Bloom filter of each day's ids. A label does not say when its prediction was made, and these rule out most days.

A filter is made when it is first wanted, and dropped when its day's predictions change.
"""

from collections.abc import Collection, Iterable, Iterator

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from monitor.store.schema import id_filters, predictions

Hashes = NDArray[np.uint64]
# An id sets four bits of one word. With so many ids a word, about one absent id in 70 gets through.
_IDS_A_WORD, _WORD = 6, "<u8"
IDS_AT_A_TIME = 50_000
_READ = sa.select(id_filters.c.words).filter_by(model_id=sa.bindparam("model_id"), utc_day=sa.bindparam("utc_day"))


def hashed(ids: Iterable[str]) -> Hashes:
    """An id of several lines goes by its first, since a filter holds each line of its day's ids."""
    return _hashed_lines(each.partition("\n")[0].encode() for each in ids)


def _hashed_lines(lines: Iterable[bytes]) -> Hashes:
    """Stored filters depend on this, so another hash takes a migration that empties their table."""
    return np.fromiter(map(xxh3_64_intdigest, lines), np.uint64)


def _bits(hashes: Hashes) -> Hashes:
    bits = np.zeros_like(hashes)
    for shift in (40, 46, 52, 58):
        bits |= np.uint64(1) << (hashes >> np.uint64(shift) & np.uint64(63))
    return bits


class IdFilters:
    """One model's, in a transaction that writes."""

    def __init__(self, connection: sa.Connection, model_id: int) -> None:
        self.connection, self.model_id = connection, model_id
        self._outdated: set[int] = set()

    def may_hold(self, day: int, hashes: Hashes) -> NDArray[np.bool_]:
        """True for each id that has a prediction on this UTC day, and for a few others."""
        self.drop_outdated()
        key = {"model_id": self.model_id, "utc_day": day}
        if (stored := self.connection.scalar(_READ, key)) is None:
            stored = self._made(day)
            self.connection.execute(id_filters.insert(), key | {"words": stored})
        words, bits = np.frombuffer(stored, _WORD), _bits(hashes)
        return np.asarray(words[hashes % np.uint64(len(words))] & bits == bits)

    def outdate(self, days: Collection[int]) -> None:
        """Their predictions change. It leaves the connection alone, which may be busy writing those."""
        self._outdated.update(days)

    def drop_outdated(self) -> None:
        if self._outdated:
            own = id_filters.delete().filter_by(model_id=self.model_id)
            self.connection.execute(own.where(id_filters.c.utc_day.in_(self._outdated)))
            self._outdated = set()

    def _made(self, day: int) -> bytes:
        parts = [_hashed_lines(text.encode().split(b"\n")) for text in self._ids(day)]
        hashes = np.concatenate([np.zeros(0, np.uint64), *parts])
        words = np.zeros(len(hashes) // _IDS_A_WORD + 1, _WORD)
        np.bitwise_or.at(words, hashes % np.uint64(len(words)), _bits(hashes))
        return words.tobytes()

    def _ids(self, day: int) -> Iterator[str]:
        """Many at a time, one a line, which takes half as long to fetch as rows."""
        on_day = sa.select(predictions.c.id).filter_by(model_id=self.model_id, utc_day=day).order_by(predictions.c.id)
        after = ""
        while True:
            ids = on_day.where(predictions.c.id > after).limit(IDS_AT_A_TIME).subquery().c.id
            joined = sa.select(sa.func.aggregate_strings(ids, "\n"), sa.func.max(ids))
            text, after = self.connection.execute(joined).one()
            if text is None:
                return
            yield text
