"""Puts a model's sources to the two counting queries, on the engine that they lie on."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import pyarrow as pa
import sqlalchemy as sa

from monitor import days
from monitor.columns import COLUMNS, VALUE_COLUMNS
from monitor.config import Config, Model
from monitor.evaluate.plan import Plan
from monitor.evaluate.reviews.codes import WEIGHTED_LABELS
from monitor.evaluate.sql.aggregate import DAILY, Counting, Span, day_end
from monitor.evaluate.sql.expressions import Sql, named, whole
from monitor.evaluate.sql.overflow import with_overflow
from monitor.evaluate.sql.resolve import matched, owned, resolve, utc_day
from monitor.evaluate.sql.shared_ids import count_shared_ids
from monitor.ingest.in_place.checkpoint import NO_DAY, LabelChecksum
from monitor.ingest.in_place.day_ranges import EVERY_DAY, DayRanges, since
from monitor.ingest.in_place.engine import Engine
from monitor.ingest.in_place.sources import InPlaceSource
from monitor.store.matching import LabelDay

QUERY_SECONDS = 3600
# As stored rows have them, since the order of values settles a tie between repeats.
_ORDER = ("id", "ts", *VALUE_COLUMNS)
# Labels and decisions are by then the numbers of their classes.
_TYPES = {name: column.type for name, column in COLUMNS.items() if column.kind not in ("label", "decision", "action")}


@contextmanager
def open_engine(config: Config, model: Model) -> Iterator[Engine]:
    given = [s.timeout.total_seconds() for _, s in model.sources if "timeout" in s.model_fields_set]
    seconds = max(int(max(given, default=QUERY_SECONDS)), 1)
    if model.predictions[0].path:
        from monitor.ingest.in_place.duck import open_files

        with open_files(seconds) as duck:
            yield duck
    else:
        from monitor.ingest.in_place.servers import open_server

        with open_server(model.predictions[0], config.folder, seconds) as server:
            yield server


def _union(parts: Sequence[sa.FromClause], names: Sequence[str]) -> sa.Subquery:
    """A column that a part lacks is NULL there."""

    def cell(part: sa.FromClause, name: str) -> Sql:
        kind = _TYPES.get(name, sa.String if name.startswith("segment_") else sa.BigInteger)
        return sa.type_coerce(part.c[name], kind) if name in part.c else sa.cast(sa.null(), kind)

    selects = [sa.select(*named({name: cell(part, name) for name in names})) for part in parts]
    if not selects:
        selects = [sa.select(*named({name: cell(sa.table(""), name) for name in names})).where(sa.false())]
    return (selects[0] if len(selects) == 1 else sa.union_all(*selects)).subquery()


@dataclass
class Ownership:
    by_day: dict[int, LabelChecksum] = field(default_factory=dict)
    """The labels that each day owns, with the rest under NO_DAY."""
    by_source: dict[int, dict[int, LabelDay]] = field(default_factory=dict)
    """Each source's labels by their own day."""
    matched: int = 0
    ambiguous: int = 0
    """Those that fit predictions of several days."""

    def add(self, source_id: int, day: int, dated: int, ambiguous: int, found: LabelChecksum) -> None:
        self.by_day[day] = self.by_day.get(day, LabelChecksum()).plus(found)
        own, unmatched = self.by_source.setdefault(source_id, {}), found.labels if day == NO_DAY else 0
        so_far = own.get(dated, LabelDay(dated, 0, 0))
        own[dated] = LabelDay(dated, so_far.labels + found.labels, so_far.unmatched + unmatched)
        self.matched += found.labels - unmatched
        self.ambiguous += ambiguous

    @property
    def waiting(self) -> dict[int, int]:
        return {source_id: sum(day.unmatched for day in own.values()) for source_id, own in self.by_source.items()}


class Queries:
    """`source_ids` go with `sources`. Every method takes UTC days."""

    def __init__(
        self, engine: Engine, sources: Sequence[InPlaceSource], source_ids: Sequence[int], plan: Plan, now: datetime
    ) -> None:
        self.engine, self.sources, self.plan, self.now = engine, sources, plan, days.to_micros(now)
        self.predictions = [source for source in sources if source.role == "predictions"]
        self.label_sources = [pair for pair in zip(sources, source_ids, strict=True) if pair[0].role == "labels"]
        self.filled: set[str] = set()
        """The optional columns that the queries have met."""

    def tallies(self, utc: DayRanges, owners_from: int, labels_from: int, by: Counting = DAILY) -> pa.Table:
        return self.engine.tallies(self.tally_query(utc, owners_from, labels_from, by))

    def tally_query(self, utc: DayRanges, owners_from: int, labels_from: int, by: Counting = DAILY) -> sa.Select[Any]:
        """For the predictions of these days. A label's own is sought among those from `owners_from` on."""
        predictions, unique = self._predictions(utc)
        labels = self._labels(labels_from)
        if labels is not None:
            labels = owned(labels, self._candidates(labels, owners_from))
        tallies = by.query(resolve(predictions, labels, self.plan, unique), self.plan, self._span())
        return with_overflow(tallies, by.kept(self.plan))

    def ownership(self, owners_from: int, labels_from: int) -> Ownership:
        owners = Ownership()
        if (labels := self._labels(labels_from)) is None:
            return owners
        rows = matched(labels, self._candidates(labels, owners_from)).c
        told = (rows[name] for name in ("id", "label", "known_at", "weight") if name in rows)
        words = [word for cell in told for word in (sa.func.coalesce(sa.cast(cell, sa.String), ""), " ")]
        marks = {
            "day": sa.func.coalesce(utc_day(rows.made_at), whole(NO_DAY)),
            "checksum": self.engine.hash(sa.func.concat(*words)),
            "is_early": rows.made_at >= rows.day_end,
            "dated": sa.func.coalesce(utc_day(rows.known_at), whole(NO_DAY)),
            "ambiguous": sa.case((rows.fits > whole(1), whole(1)), else_=whole(0)),
        }
        each = sa.select(rows.source_id, *named(marks)).subquery().c
        summed = each.checksum, sa.case((each.is_early, each.checksum), else_=whole(0))
        # Billions of them would overflow a BIGINT.
        sums: list[Sql] = [sa.func.sum(sa.cast(sql, sa.DECIMAL(38, 0))) for sql in summed]
        keys = each.source_id, each.day, each.dated
        query = sa.select(*keys, sa.func.sum(each.ambiguous), sa.func.count(), *sums).group_by(*keys)
        for source_id, day, dated, ambiguous, *found in self.engine.rows(query):
            owners.add(source_id, day, dated, int(ambiguous), LabelChecksum(*map(int, found)))
        return owners

    def shared_ids(self, utc: DayRanges) -> dict[int, tuple[int, int]]:
        """Each day's conflicts and replaced rows."""
        predictions, unique = self._predictions(utc)
        found = [] if unique else self.engine.rows(count_shared_ids(predictions, self.plan))
        return {day: (int(conflicts), int(replaced)) for day, conflicts, replaced in found}

    def _span(self) -> Span:
        day_stats = [each for s in self.sources for _, each in s.state.day_stats()]
        instants = [self.now, *(t for each in day_stats for t in (each.first, each.last, each.last_known) if t)]
        return min(instants) - 2 * days.DAY, max(instants) + 2 * days.DAY

    def _predictions(self, utc: DayRanges) -> tuple[sa.Subquery, bool]:
        """The rows, and whether they are free of repeats."""
        span = self._span()
        found = [(s, rows.good(utc, span)) for s in self.predictions for rows in s.rows(self.engine, utc)]
        parts = [part for _, part in found]
        unique = all(source.spec.unique_ids or "id" not in part.c for source, part in found)
        if not unique:
            parts = [part if "id" in part.c else _numbered(part, place) for place, part in enumerate(parts)]
        has = {"id", "ts", *(column.name for part in parts for column in part.c)}
        self.filled |= has
        segments = [f"segment_{self.plan.segments.index(s)}" for s in self.predictions[0].reading.segments]
        names = [*(n for n in _ORDER if n in has), *segments, *(n for n in ("label", "labelled_at") if n in has)]
        return _union(parts, names), unique

    def _candidates(self, labels: sa.FromClause, first: int) -> sa.Subquery:
        """The id and time of each prediction from this day on that might own one of the labels."""
        predictions, unique = self._predictions(since(first))
        if unique:
            return predictions
        rows = sa.select(predictions.c.id, predictions.c.ts, utc_day(predictions.c.ts).label("utc_day"))
        wanted = rows.where(predictions.c.id.in_(sa.select(labels.c.id))).subquery().c
        return sa.select(wanted.id, sa.func.max(wanted.ts).label("ts")).group_by(wanted.id, wanted.utc_day).subquery()

    def _labels(self, first: int) -> sa.Subquery | None:
        span, parts, utc = self._span(), [], since(first) if first > 0 else EVERY_DAY
        for source, source_id in self.label_sources:
            for rows in source.rows(self.engine, utc):
                good = rows.good(utc, span)
                parts.append(sa.select(good, whole(source_id).label("source_id")).subquery())
        if not parts:
            return None
        weighted = ["weight"] if any("weight" in part.c for part in parts) else []
        self.filled |= {WEIGHTED_LABELS} if weighted else set()
        names = ["id", "label", "source_id", *weighted]
        given = _union(parts, [*names, "labelled_at"]).c
        # With no date of its own a label is read as new, and when it first became known cannot be told.
        dated = sa.func.coalesce(given.labelled_at, whole(self.now), type_=sa.BigInteger)
        times = {"labelled_at": dated, "known_at": given.labelled_at, "day_end": day_end(dated, self.plan.zone, span)}
        return sa.select(*(given[name] for name in names), *named(times)).where(given.label.is_not(None)).subquery()


def _numbered(rows: sa.FromClause, place: int) -> sa.Subquery:
    """Rows without ids are each a prediction of their own. No real id starts with a space."""
    number = sa.cast(sa.func.row_number().over(), sa.String)
    return sa.select(rows, sa.func.concat(f" {place} ", number).label("id")).subquery()
