"""A source's table in the shape that the counting queries take, and the faults that make a row bad."""

from typing import Any

import sqlalchemy as sa

from monitor import days
from monitor.columns import kind_of
from monitor.config import Source
from monitor.config.model import NEGATIVE, POSITIVE
from monitor.config.read_options import ReadOptions
from monitor.config.values import suggest
from monitor.errors import SourceError
from monitor.evaluate.plan import Plan
from monitor.evaluate.sql.aggregate import Span, instant
from monitor.evaluate.sql.expressions import Sql, double, named, once, whole
from monitor.ingest.columns import Wanted, fold
from monitor.ingest.in_place import values
from monitor.ingest.in_place.day_ranges import EVERY_DAY, DayRanges, widened
from monitor.ingest.in_place.engine import NUMBERS, Engine, Table, TypeFamily
from monitor.ingest.in_place.pruning import in_partitions, on_days
from monitor.ingest.limits import MAX_CHARACTERS, MAX_NUMBER
from monitor.ingest.parse.parsed import EMPTY
from monitor.ingest.parse.text import UNKNOWN, read_term

_YES_OR_NO = dict.fromkeys(NEGATIVE, 0) | dict.fromkeys(POSITIVE, 1)
LAST_INSTANT = (days.LAST_DAY + 1) * days.DAY - 1


class SourceRows:
    """`clean` says that profiling found no bad row, which spares the queries looking again."""

    def __init__(
        self, engine: Engine, table: Table, reading: ReadOptions, plan: Plan, source: Source, clean: bool = False
    ) -> None:
        self.engine, self.table, self.reading, self.plan, self.source = engine, table, reading, plan, source
        header, partition = [column.name for column in table.columns], source.partition
        if table.reasons is None:
            wanted = Wanted(reading)
            self.columns = {ours: table.columns[at] for ours, at in wanted.require(header).items()}
            if wanted.needs_reshaping(header):
                raise SourceError(
                    "in a database, `in_place` reads each value from one whole column: no path into a cell, time in "
                    "parts, repeated name or `explode`. Select such values in a `query`, or remove `in_place`."
                )
        else:
            self.columns = {column.name: column for column in table.columns}
        self.time = "timestamp" if reading.role == "predictions" else "labelled_at"
        self.partition = next((c for c in table.columns if fold(c.name) == fold(partition or "")), None)
        if partition and not self.partition:
            raise SourceError(f"no column '{partition}', which `partition` names. {suggest(partition, header)}")
        self.clean = clean
        # A parsed copy has the score already.
        self.has_confidence = "confidence" in reading.columns and "score" in self.columns and table.reasons is None

    def cells(self, written_on: DayRanges, *others: Sql, where: Sql | None = None) -> sa.Subquery:
        """Each column under our name, for the rows whose times are written on these days.

        A time is as written, with `local_` and its name beside it.
        """
        codes = self._codes()
        raw: dict[str, Sql] = {}
        for name, column in self.columns.items():
            match kind_of(name):
                case "id":
                    raw[name] = values.read_id(self.engine, column)
                    raw["bad_id"] = values.is_bad_id(self.engine, column, self.source.unique_ids)
                case "time":
                    raw[name], is_local = values.read_time(self.engine, column)
                    raw[f"local_{name}"] = sa.literal(False) if self.reading.timezone == "UTC" else is_local
                case "label" | "decision" | "action" | "boolean":
                    raw[name] = values.read_term(self.engine, column)
                case "number" if name == "score" and not self.has_confidence and self._meets_only_edges:
                    raw[name] = values.read_score(self.engine, column, self.plan)
                case "number" | "weight":
                    raw[name] = values.read_number(self.engine, column)
                case "text":
                    raw[name] = sa.func.coalesce(values.read_text(self.engine, column), "", type_=sa.String)
                case None if name == "reason":
                    raw[name] = column.sql
        chosen = sa.select(*named(raw), *others).select_from(self.table.sql)
        read = once(chosen.where(*self._filters(written_on), *([] if where is None else [where]))).c
        classes = {name: values.class_in(read[name], self.columns[name].family, *codes[name]) for name in codes}
        if self.has_confidence:
            flagged = sorted({codes["predicted"][0][word] for word in self.reading.flagged_terms})
            is_flagged = classes["predicted"].in_([whole(code) for code in flagged])
            classes["score"] = values.from_confidence(read.score, is_flagged, self.reading.score_range)
        if self.reading.every_row:
            classes["label"] = whole(self.plan.label_codes[self.reading.every_row])
        return once(sa.select(*(classes.pop(c.name, c).label(c.name) for c in read), *named(classes)))

    @property
    def _meets_only_edges(self) -> bool:
        """Whether every number that a score is compared with is a band's edge."""
        return "threshold" not in self.columns and self.plan.blocked_from in (None, *self.plan.edges)

    def faults(self, read: sa.FromClause) -> dict[str, Sql]:
        """Each reason for which a row of `cells` can be bad, and its test."""
        if self.table.reasons is not None:
            return {why: read.c.reason == why for why in self.table.reasons} or {"": sa.false()}
        found: dict[str, Sql] = {}
        test: Sql
        for name, column in self.columns.items():
            if not (kind := kind_of(name)):
                continue
            cell = read.c[name]
            match kind:
                case "id":
                    why, test = "is empty, rounded or too long", read.c.bad_id
                case "time":
                    why, test = "is not a time between 1970 and 2199", ~cell.between(whole(0), whole(LAST_INSTANT))
                    test = test | cell.is_(None) if name == "timestamp" else test
                case "number":
                    why, test = "is not a number of a likely size", sa.func.abs(cell) > double(MAX_NUMBER)
                case "weight":
                    why, test = "is not a number of 0 or more", (cell < double(0)) | (cell > double(MAX_NUMBER))
                case "text":
                    why, test = f"is over {MAX_CHARACTERS} characters", sa.func.length(cell) > MAX_CHARACTERS
                case _:
                    why, test = UNKNOWN[kind], cell == whole(values.BAD)
            found[f"'{column.name}' {why}"] = test
        return found

    def good(self, utc_days: DayRanges, span: Span) -> sa.Subquery:
        """The good rows of these UTC days, with times as instants. Undated labels are on every day."""
        read = self.cells(self.written_days(utc_days))
        kept: dict[str, Sql] = {}
        for cell in read.c:
            if (kind := kind_of(cell.name)) == "time":
                local = instant(cell, self.reading.timezone, span)
                value = cell if local is cell else sa.case((read.c[f"local_{cell.name}"], local), else_=cell)
                kept["ts" if cell.name == "timestamp" else cell.name] = sa.type_coerce(value, sa.BigInteger)
            elif cell.name.startswith("segment_"):
                name = self.reading.segments[int(cell.name.removeprefix("segment_"))]
                kept[f"segment_{self.plan.segments.index(name)}"] = cell
            elif kind:
                kept[cell.name] = cell == whole(1) if kind == "boolean" else cell
        rows = sa.select(*named(kept))
        # An earlier release may have found a file clean in which the parser finds bad rows.
        if not self.clean or self.table.reasons:
            rows = rows.where(~sa.func.coalesce(sa.or_(*self.faults(read).values()), sa.false(), type_=sa.Boolean))
        if utc_days != EVERY_DAY and self.time in self.columns:
            time = kept["ts" if self.time == "timestamp" else self.time]
            inside = ((time >= whole(a * days.DAY)) & (time < whole((b + 1) * days.DAY)) for a, b in utc_days)
            rows = rows.where(sa.or_(time.is_(None), *inside))
        return rows.subquery()

    def written_days(self, utc_days: DayRanges) -> DayRanges:
        """The days on which times of these UTC days can be written."""
        column = self.columns.get(self.time)
        is_utc = self.reading.timezone == "UTC" or column is None or column.family is TypeFamily.INSTANT
        return utc_days if is_utc else widened(utc_days)

    def _codes(self) -> dict[str, tuple[dict[str, int], int]]:
        """For each column of terms: their classes, and the class of any other."""
        codes = self.plan.label_codes
        # A word for "empty" that the config names as a label is an action like any other.
        actions = dict.fromkeys(sorted(EMPTY & codes.keys()), 0) | self.plan.action_codes, 0
        decisions = actions if self.plan.flagged else (codes, values.BAD)
        if self.plan.blocked and not self.plan.flagged:
            decisions = {word: actions[0].get(word, 0) for word in codes}, values.BAD
        by_kind = {"decision": decisions, "action": actions}
        by_kind |= {"label": (codes, values.BAD), "boolean": (_YES_OR_NO, values.BAD)}
        return {name: by_kind[kind] for name in self.columns if (kind := kind_of(name)) and kind in by_kind}

    def _filters(self, written_on: DayRanges) -> list[Any]:
        filters: list[Sql] = []
        for place, (given, left_out) in enumerate(self.reading.conditions if self.table.reasons is None else ()):
            column, terms = self.columns[f"where_{place}"], dict.fromkeys(map(read_term, given), 1)
            held: list[Any] = list(terms)
            if column.family in (TypeFamily.BOOLEAN, *NUMBERS):
                held = [spelling for spelling, _ in values.spellings(column.family, terms)]
            listed = values.read_term(self.engine, column).in_(held) if held else sa.false()
            filters.append(~sa.func.coalesce(listed, sa.false(), type_=sa.Boolean) if left_out else listed)
        if written_on != EVERY_DAY and (time := self.columns.get(self.time)):
            dated = on_days(time, written_on)
            filters.append(dated if self.time == "timestamp" else dated | time.sql.is_(None))
            filters += [in_partitions(self.partition, written_on)] if self.partition else []
        return filters
