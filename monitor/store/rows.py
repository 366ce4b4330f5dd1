"""One model's stored predictions and labels, found by key so that the cost follows the keys asked for."""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import compress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from monitor import arrays
from monitor.columns import OPTIONAL_COLUMNS
from monitor.days import DAY, FIRST_DAY, LAST_DAY
from monitor.store import bulk
from monitor.store.id_filters import Hashes, IdFilters, hashed
from monitor.store.models import StoredModel
from monitor.store.schema import labels, predictions

BATCH_ROWS = 200_000
LABEL_COLUMNS = [column.name for column in labels.c if column.name != "model_id"]
_FOR_REPEATS = ("run", "lineage", "label_ts", "label_run")
_COMPARED = ("id", "utc_day", "run", "lineage", "score", "predicted", "label", "labelled_at", "label_run")
# A statement costs about as much as this many look-ups by key, so fewer ids are looked for in several days at once.
PROBES_PER_STATEMENT = 500
# Listing the ids anew costs as much as searching a day, so it waits until this share of them may have been found.
_SHARE_FOUND = 0.3

_Tuple = Sequence[Any]
# A search asks the same few questions of each day, and parsing one takes longer than answering it.
_statement = lru_cache(100)(sa.text)


class _Ids:
    """Ids to search for. They are listed only where each must be looked up."""

    def __init__(self, ids: pa.ChunkedArray) -> None:
        self.ids = ids

    @cached_property
    def spread(self) -> dict[str, Any]:
        return dict(pc.min_max(self.ids).as_py())

    @cached_property
    def listed(self) -> list[str]:
        return list(self.ids.unique().to_pylist())

    @cached_property
    def hashes(self) -> Hashes:
        return hashed(self.listed)

    @cached_property
    def as_json(self) -> str:
        return json.dumps(self.listed, ensure_ascii=False)


@dataclass(frozen=True)
class RowFilter:
    """Keeps a prediction that meets any of these, or its own threshold. The counting queries drop any surplus."""

    least_score: float | None = None
    decisions: Collection[str] = ()
    labels: Collection[str] = ()
    """Whether in its own row or apart, and whether or not another label outranks it."""
    unlike_decision: bool = False
    """A label in a prediction's own row then keeps it only if it is not the recorded decision."""
    segment_value: str = ""
    """Besides, this text must be somewhere among its segments, in any case."""
    most: int | None = None
    """Keeps only this many: the largest amounts, then the newest."""
    negated: bool = False
    """Whether `least_score` bounds the negated score."""
    rates: Mapping[str, float] | None = None
    """What amounts are multiplied by to find the largest."""


class StoredRows:
    def __init__(self, connection: sa.Connection, model: StoredModel, to_count: bool = False) -> None:
        """Predictions that are fetched only `to_count` them come without what settles a repeat."""
        self.connection, self.model_id = connection, model.id
        self.filters = IdFilters(connection, model.id)
        self._sqlite = connection.dialect.name == "sqlite"
        # Columns that no row has filled are never fetched. The first three are relied on by place.
        self.columns = ["id", "ts", "utc_day", "run", "lineage"]
        self.columns += [name for name in OPTIONAL_COLUMNS if name in model.filled]
        self.columns += ["known_at", "label_ts", "label_run"] if "label" in model.filled else []
        self.columns = [name for name in self.columns if not (to_count and name in _FOR_REPEATS)]
        self.columns += ["segments"] if model.segment_order else []

    def clear_from(self) -> int:
        """The UTC day from which a new prediction can meet no stored one, and no label."""
        last = LAST_DAY if self._select(labels, ["id"], "TRUE LIMIT 1") else self._day_before(None)
        return FIRST_DAY if last is None else last + 1

    def ids_met(self, keys: pa.Table) -> list[str]:
        """The ids of those sorted (utc_day, id) that have a stored prediction, or any label."""
        found = [row for day, ids in _by_day(keys) for row in self._find(predictions, ["id"], ids, day)]
        return [each for (each,) in found + self._find(labels, ["id"], keys["id"])]

    def predictions_at(self, keys: pa.Table) -> pa.Table:
        """The predictions with these (utc_day, id), which come sorted."""
        found = [row for day, ids in _by_day(keys) for row in self._find(predictions, self.columns, ids, day)]
        return bulk.to_arrow(predictions, self.columns, found)

    def predictions_until(self, ids: pa.ChunkedArray, ends: pa.ChunkedArray | None = None) -> pa.Table:
        """The predictions of these sorted, distinct ids: from the newest back to at least one made before the id's end.

        Labels are mostly for recent predictions, so the search seldom reaches far into history. It may store filters.
        """
        found, newest = [bulk.to_arrow(predictions, self.columns, [])], self._day_before(None)
        day = newest
        while len(ids) and day is not None:
            wanted, read = _Ids(ids), list[_Tuple]()
            while day is not None and len(read) <= _SHARE_FOUND * len(ids):
                days = range(day - PROBES_PER_STATEMENT // len(ids), day + 1)
                # The newest day is still growing, so its filter would not last.
                sifted = len(days) == 1 and day != newest
                read += self._search(predictions, self.columns, wanted, days, sifted)
                day = self._day_before(days[0])
            rows = bulk.to_arrow(predictions, self.columns, read)
            places = pc.index_in(ids, rows["id"])
            found.append(rows.filter(pc.is_in(rows["id"], ids.filter(places.is_valid()))))
            if ends is not None:
                goes_on = pc.or_kleene(places.is_null(), pc.greater_equal(rows["ts"].take(places), ends))
                ids, ends = ids.filter(goes_on), ends.filter(goes_on)
        return pa.concat_tables(found)

    def labels_of(self, ids: pa.ChunkedArray) -> pa.Table:
        return bulk.to_arrow(labels, LABEL_COLUMNS, self._find(labels, LABEL_COLUMNS, ids))

    def between(self, start: int, end: int) -> Iterator[tuple[pa.Table, pa.Table]]:
        """Batches of the predictions made in a span of microseconds, each with the labels that they own."""
        after: _Tuple = (start // DAY - 1, None)
        made = f"utc_day <= {(end - 1) // DAY} AND ts >= {int(start)} AND ts < {int(end)}"
        while True:
            onward = "utc_day > :day" if after[1] is None else "(utc_day, id) > (:day, :id)"
            found = self._select(
                predictions, self.columns, f"{onward} AND {made} ORDER BY utc_day, id LIMIT {BATCH_ROWS}",
                day=after[0], id=after[1],
            )  # fmt: skip
            if not found:
                return
            last = (found[-1][2], found[-1][0])
            owned = self._select(
                labels, LABEL_COLUMNS, f"{onward} AND (utc_day, id) <= (:last_day, :last_id)",
                day=after[0], id=after[1], last_day=last[0], last_id=last[1],
            )  # fmt: skip
            yield bulk.to_arrow(predictions, self.columns, found), bulk.to_arrow(labels, LABEL_COLUMNS, owned)
            after = last

    def given_by(self, table: sa.Table, lineages: Collection[int], first: int, last: int) -> Iterator[pa.Table]:
        """Batches of the rows that these files gave between two instants, with their time as `t`."""
        if table is labels:
            time, names = "labelled_at", ["id", "label", "lineage"]
            # For the index. The margins allow for any change of the clocks.
            days = f"AND day_end BETWEEN {first - DAY} AND {last + 3 * DAY}"
        else:
            time, names = "ts", [name for name in _COMPARED if name in self.columns]
            days = f"AND utc_day BETWEEN {first // DAY} AND {last // DAY}"
        rows = sa.text(
            f"SELECT {', '.join(names)}, {time} FROM {table.name} WHERE model_id = {self.model_id} {days} "
            f"AND lineage IN ({', '.join(map(str, lineages))}) AND {time} BETWEEN {first} AND {last}"
        )
        with self.connection.execute(rows.execution_options(yield_per=BATCH_ROWS)) as result:
            for found in result.partitions(BATCH_ROWS):
                yield bulk.to_arrow(table, [*names, time], found).rename_columns([*names, "t"])

    def candidates(self, start: int, end: int, wanted: RowFilter) -> Iterator[tuple[pa.Table, pa.Table]]:
        """Like `between`, for the few predictions that a question can be about."""
        own, days = predictions.c, (start // DAY, (end - 1) // DAY)
        told = own.label.in_(wanted.labels)
        tests: list[sa.ColumnElement[bool]] = [
            told & own.label.is_distinct_from(own.predicted) if wanted.unlike_decision else told,
            own.predicted.in_(wanted.decisions),
        ]
        tests += (
            [] if wanted.least_score is None else [(-own.score if wanted.negated else own.score) >= wanted.least_score]
        )
        if "threshold" in self.columns:
            tests.append(own.score <= own.threshold if wanted.negated else own.score >= own.threshold)
        by_own_row = sa.func.coalesce(sa.or_(*tests), sa.false())
        made = sa.select(*(own[name] for name in self.columns)).where(
            own.model_id == self.model_id, own.ts >= start, own.ts < end
        )
        if wanted.segment_value:
            made = made.where(own.segments.icontains(wanted.segment_value, autoescape=True))
        labelled = sa.select(labels.c.utc_day, labels.c.id).where(
            labels.c.model_id == self.model_id, labels.c.utc_day.between(*days), labels.c.label.in_(wanted.labels)
        )
        # Apart, so that the second finds its rows by key. Written as a join, SQLite may try every pair.
        kept = sa.union_all(
            made.where(own.utc_day.between(*days), by_own_row),
            made.where(sa.tuple_(own.utc_day, own.id).in_(labelled), ~by_own_row),
        ).subquery()
        chosen = sa.select(kept)
        if wanted.most is not None:
            rate: Any = 1
            if wanted.rates and "currency" in kept.c:
                rate = sa.case(dict(wanted.rates), value=sa.func.lower(kept.c.currency), else_=1.0)
            largest = [(sa.func.abs(kept.c.amount) * rate).desc().nulls_last()] if "amount" in kept.c else []
            chosen = chosen.order_by(*largest, kept.c.ts.desc(), kept.c.id).limit(wanted.most)
        with self.connection.execute(chosen.execution_options(yield_per=BATCH_ROWS)) as result:
            for found in result.partitions():
                batch = bulk.to_arrow(predictions, self.columns, found)
                yield batch, self.labels_of(batch["id"])

    def delete(self, table: sa.Table, rows: pa.Table) -> None:
        keys = [column for column in table.primary_key if column.name != "model_id"]
        if len(rows):
            matches = (column == sa.bindparam(column.name) for column in keys)
            statement = table.delete().where(table.c.model_id == self.model_id, *matches)
            self.connection.execute(statement, rows.select([column.name for column in keys]).to_pylist())

    def _find(
        self, table: sa.Table, names: Sequence[str], ids: pa.ChunkedArray, day: int | None = None
    ) -> list[_Tuple]:
        days = () if day is None else [day]
        if not len(ids) or not self._select(table, ["id"], "TRUE LIMIT 1", days=days):
            return []
        if not (found := self._search(table, names, _Ids(ids), days)):
            return []
        return list(compress(found, arrays.to_mask(pc.is_in(arrays.texts([row[0] for row in found]), ids))))

    def _search(
        self, table: sa.Table, names: Sequence[str], wanted: _Ids, days: Sequence[int], sifted: bool = False
    ) -> list[_Tuple]:
        """The rows with these ids. Where the ids lie thick, their whole range is read, with others among it.

        Otherwise they are looked up: all, or those that are `sifted` through the day's filter.
        """
        # Reading a row in passing costs about as much as looking one up, and a filter spares most look-ups.
        in_range, most = "id BETWEEN :min AND :max", len(wanted.ids) // (8 if sifted else 1)
        beyond = f"{in_range} ORDER BY id LIMIT 1 OFFSET :most"
        if len(days) <= 1 and not self._select(table, ["id"], beyond, days=days, most=most, **wanted.spread):
            return self._select(table, names, in_range, days=days, **wanted.spread)
        if sifted:
            wanted = _Ids(wanted.ids.filter(arrays.to_arrow(self.filters.may_hold(days[0], wanted.hashes))))
        if not self._sqlite:
            return self._select(table, names, "id = ANY(:ids)", days=days, ids=wanted.listed)
        # CROSS JOIN fixes the order: the ids drive the look-ups.
        joined = f"(SELECT value FROM json_each(:ids)) CROSS JOIN {table.name}"
        return self._select(table, names, "id = value", joined, days=days, ids=wanted.as_json)

    def _day_before(self, day: int | None) -> int | None:
        before = LAST_DAY + 2 if day is None else day
        found = self._select(predictions, ["utc_day"], "utc_day < :day ORDER BY utc_day DESC LIMIT 1", day=before)
        return found[0][0] if found else None

    def _select(
        self,
        table: sa.Table,
        names: Sequence[str],
        where: str,
        source: str | None = None,
        days: Sequence[int] = (),
        **values: Any,
    ) -> list[_Tuple]:
        """The model's rows, and only those of the UTC `days` if any are given."""
        on = {f"on_{place}": day for place, day in enumerate(days)}
        mine = "model_id = :model" + (f" AND utc_day IN (:{', :'.join(on)})" if on else "")
        sql = f"SELECT {', '.join(names)} FROM {source or table.name} WHERE {mine} AND {where}"
        with self.connection.execute(_statement(sql), values | on | {"model": self.model_id}) as result:
            # The driver's own tuples, at a third of the cost of SQLAlchemy's rows.
            cursor: Any = result.cursor
            rows: list[_Tuple] = cursor.fetchall()
        return rows


def _by_day(keys: pa.Table) -> Iterator[tuple[int, pa.ChunkedArray]]:
    start = 0
    for counted in pc.value_counts(keys["utc_day"]).to_pylist():
        yield counted["values"], keys["id"].slice(start, counted["counts"])
        start += counted["counts"]
