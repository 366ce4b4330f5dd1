"""Reads inputs into a DuckDB table: typed rows, the bad ones with their reason."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from monitor.arrays import present, to_arrow, to_numpy
from monitor.columns import COLUMNS, OPTIONAL_COLUMNS
from monitor.config.read_options import ReadOptions
from monitor.errors import MonitorError
from monitor.evaluate.sql.duck import Duck, Relation, view
from monitor.ingest.formats.raw_input import RawInput
from monitor.ingest.limits import MAX_BAD_ROWS, MAX_BAD_ROWS_KEPT, MAX_BAD_SHARE
from monitor.ingest.parse.locale import infer_locale
from monitor.ingest.parse.parsed import FormatHint
from monitor.ingest.parse.validate import HintedCell, read_rows, with_every_row
from monitor.progress import with_progress
from monitor.redaction import redact

# Batches are gathered up to either size, so that small files share the cost of a query.
GATHER_ROWS = 240_000
GATHER_BYTES = 32_000_000

# Even an empty column takes memory, so the table gains these only as rows bring them.
_OPTIONAL = {name: COLUMNS[name].sql_type for name in OPTIONAL_COLUMNS}


@dataclass
class InputResult:
    rows: int = 0
    """The good ones."""
    bad: int = 0
    last_line: int = 0
    columns: frozenset[str] = frozenset()
    """Which of our columns the input has."""
    error: str | None = None
    """Why the whole input is refused."""
    cursor: str | None = None


class Staging:
    """Reads the inputs, and judges each as a whole. `strict` refuses one with over 5% of bad rows.

    The rows of `table` are in no set order. Their `origin` is the place of their input, and of its result.
    """

    def __init__(
        self, duck: Duck, inputs: Sequence[RawInput], reading: ReadOptions, strict: bool = True, name: str = "staged"
    ) -> None:
        self.duck, self.inputs, self.reading, self.table = duck, inputs, reading, Relation(name)
        self.results = [InputResult() for _ in inputs]
        self.seen: dict[int, dict[FormatHint, HintedCell]] = defaultdict(dict)
        self.without_ids: set[int] = set()
        self._lacking = dict(_OPTIONAL)
        segments = "".join(f"segment_{place} VARCHAR DEFAULT '', " for place in range(len(reading.segments)))
        columns = f"origin INTEGER, line BIGINT, id VARCHAR, ts BIGINT, {segments}reason VARCHAR"
        duck.execute(f"CREATE OR REPLACE TABLE {self.table} ({columns})")
        self._stage(range(len(inputs)), reading)
        self._settle_conventions()
        self._require_ids()
        self._refuse_the_bad(MAX_BAD_SHARE if strict else 1)
        self._drop_refused()

    @property
    def rows(self) -> Relation:
        """The table, with NULL in the optional columns that it lacks."""
        blank = (f", NULL::{kind} AS {name}" for name, kind in self._lacking.items())
        return Relation(f"(SELECT *{''.join(blank)} FROM {self.table})")

    def _stage(self, places: Iterable[int], reading: ReadOptions) -> None:
        def keep(cells: list[pa.Table]) -> None:
            for rows in self._rows(cells, reading):
                self._keep(rows)

        # One batch is checked and stored while the next is read.
        tables = (table for place in places for table in self._batches(place))
        with ThreadPoolExecutor(1) as storer:
            storing = None
            for cells in _gathered(with_progress(tables, "Reading", None, len)):
                if storing:
                    storing.result()
                storing = storer.submit(keep, cells)
            if storing:
                storing.result()

    def _batches(self, place: int) -> Iterator[pa.Table]:
        raw, result = self.inputs[place], self.results[place]
        try:
            for table in raw.batches():
                if result.bad > MAX_BAD_ROWS:
                    return
                if len(table):
                    result.columns |= {name for name in table.column_names if name in COLUMNS}
                    result.last_line = table["line"][-1].as_py()
                    if "id" not in table.column_names:
                        self.without_ids.add(place)
                    yield table.append_column("origin", to_arrow(np.full(len(table), place, np.int32)))
            result.cursor = raw.cursor()
        except Exception as error:  # Drivers and codecs raise what they like, and the other inputs carry on.
            self._refuse(place, error)

    def _rows(self, tables: list[pa.Table], reading: ReadOptions) -> Iterator[pa.Table]:
        try:
            rows, hinted_cells = read_rows(pa.concat_tables(tables), reading)
        except (pa.ArrowException, ValueError, OverflowError) as error:
            if len(tables) == 1:
                self._refuse(tables[0]["origin"][0].as_py(), error)
            else:
                yield from (rows for table in tables for rows in self._rows([table], reading))
            return
        for hinted in hinted_cells:
            self.seen[hinted.origin].setdefault(hinted.hint, hinted)
        if rows is not None:
            rows = with_every_row(rows, reading)
            self._count(rows)
            yield rows

    def _count(self, rows: pa.Table) -> None:
        origins = to_numpy(rows["origin"].chunk(0), np.int32)
        every = np.bincount(origins)
        faulty = origins[present(rows["reason"].chunk(0))] if "reason" in rows.column_names else origins[:0]
        bad = np.bincount(faulty, minlength=len(every))
        for place in np.flatnonzero(every):
            self.results[place].rows += int(every[place] - bad[place])
            self.results[place].bad += int(bad[place])

    def _keep(self, rows: pa.Table) -> None:
        for name in self._lacking.keys() & rows.column_names:
            self.duck.execute(f"ALTER TABLE {self.table} ADD COLUMN {name} {self._lacking.pop(name)}")
        parsed = view(self.duck, "parsed_rows", rows)
        self.duck.execute(f"INSERT INTO {self.table} BY NAME FROM {parsed}")
        self.duck.unregister(parsed)

    def _refuse(self, place: int, why: Exception | str) -> None:
        if not isinstance(why, MonitorError | str):
            cause = getattr(why, "strerror", None) or " ".join(str(why).split())[:300]
            why = f"cannot be read ({cause}). Check the file, and the right to read it."
        message = redact(f"{self.inputs[place].name}: {why}").replace("\0", "")
        self.results[place].error = self.results[place].error or message

    def _settle_conventions(self) -> None:
        again = defaultdict(list)
        for place, seen in self.seen.items():
            try:
                settings = infer_locale(seen, self.reading, self.inputs[place].unit)
            except MonitorError as error:
                self._refuse(place, error)
            else:
                if settings and not self.results[place].error:
                    again[tuple(settings.items())].append(place)
        for changes, places in again.items():
            self.duck.execute(f"DELETE FROM {self.table} WHERE {_among(places)}")
            for place in places:
                self.results[place] = InputResult()
            self._stage(places, self.reading.model_copy(update=dict(changes)))

    def _require_ids(self) -> None:
        """A JSON file can show that it has ids only after its first batches."""
        for place in self.without_ids:
            if "id" in (result := self.results[place]).columns:
                ((count,),) = self.duck.execute(
                    f"UPDATE {self.table} SET reason = 'id is empty' "
                    f"WHERE origin = {place} AND id IS NULL AND reason IS NULL"
                ).fetchall()
                result.rows, result.bad = result.rows - count, result.bad + count

    def _refuse_the_bad(self, most_share: float) -> None:
        places = [p for p, r in enumerate(self.results) if r.bad > min(most_share * (r.rows + r.bad), MAX_BAD_ROWS)]
        if not places:
            return
        for place, line, reason in self.duck.execute(
            f"SELECT origin, min(line), arg_min(reason, line) FROM {self.table} "
            f"WHERE reason IS NOT NULL AND {_among(places)} GROUP BY origin"
        ).fetchall():
            result = self.results[place]
            total = result.rows + result.bad
            how_many = (
                f"over {MAX_BAD_ROWS:,} rows are bad, the limit"
                if result.bad > MAX_BAD_ROWS
                else f"{result.bad:,} of {total:,} rows are bad, which is over {most_share:.0%}"
            )
            self._refuse(
                place,
                f"{how_many}, so none was loaded. The first is on {self.inputs[place].unit} {line}: "
                f"{reason}. `monitor rejects` lists them.",
            )

    def _drop_refused(self) -> None:
        if not (places := [place for place, result in enumerate(self.results) if result.error]):
            return
        self.duck.execute(
            f"DELETE FROM {self.table} WHERE {_among(places)} AND (reason IS NULL OR (origin, line) NOT IN ("
            f"SELECT (origin, unnest(min(line, {MAX_BAD_ROWS_KEPT}))) FROM {self.table} "
            f"WHERE reason IS NOT NULL AND {_among(places)} GROUP BY origin))"
        )
        for place in places:
            self.results[place].rows, self.results[place].cursor = 0, None


def _among(places: list[int]) -> str:
    return f"origin IN (SELECT unnest({places}))"


def _gathered(tables: Iterable[pa.Table]) -> Iterator[list[pa.Table]]:
    """Runs of batches that have the same columns and types."""
    waiting: dict[tuple[object, ...], list[pa.Table]] = defaultdict(list)
    rows = size = 0
    for table in tables:
        waiting[*table.column_names, *table.schema.types].append(table)
        rows, size = rows + len(table), size + table.get_total_buffer_size()
        if rows >= GATHER_ROWS or size >= GATHER_BYTES:
            yield from waiting.values()
            waiting.clear()
            rows = size = 0
    yield from waiting.values()
