"""Reads typed columns in SQL, to the values that storing them would give.

A cell that is empty gives NULL. One that is bad gives a value out of its range, which `rows` looks for.
"""

import math
from collections.abc import Mapping
from contextlib import suppress

import numpy as np
import sqlalchemy as sa

from monitor import days
from monitor.config.values import WHOLE_TERM
from monitor.errors import SourceError
from monitor.evaluate.plan import FINEST, Plan
from monitor.evaluate.sql.expressions import Grid, Sql, double, oriented, whole
from monitor.evaluate.sql.resolve import class_of
from monitor.ingest.in_place.engine import NUMBERS, TIMES, Engine, SourceColumn, TypeFamily
from monitor.ingest.limits import MAX_CHARACTERS
from monitor.ingest.parse.numbers import MIRROR_STEPS
from monitor.ingest.parse.parsed import EMPTY
from monitor.ingest.parse.text import OUTER_SPACES, REPLACED, ROUNDED_ID, WRAPPED_ID
from monitor.ingest.parse.times import COMPACT, SERIAL_1970, SERIALS

BAD = -9
# Counted from the day before 1 March of the year 0.
_DAYS_BEFORE_1970 = 719_469
# The least number that is taken for each unit of epoch time, and the microseconds in 1,000 of that unit.
EPOCH_UNITS = {10**17: 1, 10**14: 1000, 10**11: 10**6, 10**8: 10**9}
# From here on a float no longer tells one id from the next.
_EXACT = {TypeFamily.FLOAT32: 2**24, TypeFamily.FLOAT64: 1e15}


def read_text(engine: Engine, column: SourceColumn, lower: bool = False) -> Sql:
    """A segment's value. A whole float has no `.0`."""
    text = engine.text(column.sql)
    if column.family in _EXACT:
        is_whole = (column.sql == sa.func.floor(column.sql)) & (sa.func.abs(column.sql) < double(1e15))
        digits = engine.text(sa.cast(column.sql, sa.BigInteger))
        is_number = engine.number(sa.cast(column.sql, sa.Double)).is_not(None)
        return sa.case((is_number, sa.case((is_whole, digits), else_=text)))
    if column.family is not TypeFamily.TEXT:
        return text
    clean = text
    for pattern, replacement in REPLACED.items():
        clean = engine.replace(clean, pattern, replacement)
    clean = engine.replace(engine.normalize(clean), OUTER_SPACES, "")
    is_odd = _may_be_padded(engine, text) | text.like("%\x1f%") | engine.has_nul(text)
    if not lower:
        return sa.case((is_odd, clean), else_=text)
    term = engine.replace(engine.lower(clean), WHOLE_TERM, r"\1\2")
    return sa.case((is_odd | text.like("%_0") | text.like("0_-%"), term), else_=sa.func.lower(text, type_=sa.String))


def _may_be_padded(engine: Engine, text: Sql) -> Sql:
    """Patterns cost several times what reading does, so cheap tests pick the few cells that need them."""
    return (text < "!") | ~engine.is_ascii(text) | (engine.last_character(text) < "!")


def read_id(engine: Engine, column: SourceColumn) -> Sql:
    if exact := _EXACT.get(column.family):
        return sa.case((sa.func.abs(column.sql) < double(exact), read_text(engine, column)))
    text = engine.text(column.sql)
    if column.family not in (TypeFamily.TEXT, TypeFamily.DECIMAL):
        return text
    bare = engine.replace(engine.replace(text, OUTER_SPACES, ""), WRAPPED_ID, r"\1\2")
    return sa.case((_may_be_padded(engine, text) | text.like("%.0%") | text.like('="%'), bare), else_=text)


def is_bad_id(engine: Engine, column: SourceColumn, unique: bool) -> Sql:
    """Ids that are stated to be `unique` need only be there."""
    if column.family is not TypeFamily.TEXT:
        return (read_id(engine, column) if column.family in _EXACT else column.sql).is_(None)
    text, read = engine.text(column.sql), read_id(engine, column)
    may_be_blank = (text < "!") | (text >= "~")
    if unique:
        # A file's statistics then often spare reading the ids at all, but only for a test that is outside the CASE.
        return column.sql.is_(None) | (may_be_blank & sa.case((may_be_blank, read == ""), else_=sa.false()))
    is_odd = may_be_blank | (text == '=""') | text.like("%+%") | (sa.func.length(text) > MAX_CHARACTERS)
    is_bad = (read == "") | engine.matches(read, ROUNDED_ID) | (sa.func.length(read) > MAX_CHARACTERS)
    return column.sql.is_(None) | engine.has_nul(text) | sa.case((is_odd, is_bad), else_=sa.false())


def read_term(engine: Engine, column: SourceColumn) -> Sql:
    """What `class_in` takes. Numbers and booleans stay as they are, which spares making text of each."""
    if column.family in (TypeFamily.INTEGER, TypeFamily.BOOLEAN):
        return column.sql
    if column.family in NUMBERS:
        return read_number(engine, column)
    return read_text(engine, column, lower=True)


def spellings(family: TypeFamily, codes: Mapping[str, int]) -> list[tuple[Sql, int]]:
    """Those terms that a column of numbers or booleans can hold, as it holds them."""
    if family is TypeFamily.BOOLEAN:
        return [(sql, codes[w]) for w, sql in (("false", sa.false()), ("true", sa.true())) if w in codes]
    found = []
    for word, code in codes.items():
        with suppress(ValueError):
            if family is TypeFamily.INTEGER and str(int(word)) == word:
                found.append((whole(int(word)), code))
            elif family is not TypeFamily.INTEGER and math.isfinite(float(word)):
                found.append((double(float(word)), code))
    return found


def class_in(term: Sql, family: TypeFamily, codes: Mapping[str, int], others: int = BAD) -> Sql:
    """A term's class, or `others` for one that is neither among `codes` nor empty."""
    if family is TypeFamily.BOOLEAN or family in NUMBERS:
        known = [(term == value, whole(code)) for value, code in spellings(family, codes)]
        if family is TypeFamily.INTEGER and (len(known), codes.get("0"), codes.get("1")) == (2, 0, 1):
            # The usual labels are their own classes, and one test is quicker than two.
            known = [(term.between(whole(0), whole(1)), sa.cast(term, sa.Integer))]
        return sa.type_coerce(sa.case(*known, (term.is_not(None), whole(others))), sa.BigInteger)
    unknown = sa.case((sa.func.length(term) > MAX_CHARACTERS, whole(BAD)), (term.not_in(sorted(EMPTY)), whole(others)))
    return sa.func.coalesce(class_of(term, codes), unknown, type_=sa.BigInteger)


def read_number(engine: Engine, column: SourceColumn) -> Sql:
    if column.family is TypeFamily.BOOLEAN:
        return sa.cast(sa.cast(column.sql, sa.Integer), sa.Double)
    if column.family is TypeFamily.INTEGER:
        return sa.cast(column.sql, sa.Double)
    if column.family is TypeFamily.FLOAT64:
        return engine.number(column.sql)
    if column.family in NUMBERS:
        # By way of text, which alone gives the double nearest to the number as it was written.
        return engine.number(sa.cast(sa.cast(column.sql, sa.String), sa.Double))
    raise _untyped(column, "a number")


def read_score(engine: Engine, column: SourceColumn, plan: Plan) -> Sql:
    """A 32-bit 0.7 is 0.7, though widened it is less.

    Widening can cross an edge only from the edge's own 32-bit value, so those alone are looked for.
    """
    if column.family is not TypeFamily.FLOAT32:
        return read_number(engine, column)
    score = oriented(column.sql, plan)
    grid, wide = Grid(plan.score_range, FINEST), sa.cast(score, sa.Double)
    with np.errstate(over="ignore"):
        narrow = {edge: np.float32(edge) for edge in plan.edges}
    # In a narrow range far from 0, an edge's 32-bit value may lie nearer to another of the grid's edges.
    near = grid.step / grid.scale / 4
    by_arithmetic = {edge for edge in plan.range_edges if grid.is_exact and abs(float(narrow[edge]) - edge) < near}
    tests = [
        (wide == double(float(value)), double(float(str(value))))
        for edge, value in narrow.items()
        if np.isfinite(value) and (edge not in by_arithmetic or float(str(value)) != edge)
    ]
    if grid.is_exact:
        low, high = (double(float(narrow[plan.range_edges[end]])) for end in (0, -1))
        edge = grid.edge(grid.nearest(wide))
        snapped = sa.case((sa.cast(edge, sa.REAL) == score, edge), else_=wide)
        tests.append((wide.between(low, high), snapped))
    return oriented(sa.case(*tests, else_=engine.number(wide)), plan)


def read_time(engine: Engine, column: SourceColumn) -> tuple[Sql, Sql]:
    """Microseconds as written, and whether they are by the clocks of the source's zone."""
    if column.type_name.lower() == "timestamptz_ns":
        # DuckDB gives no microseconds for this type of its own, and a cast would round up into the next day.
        return sa.func.epoch_ns(column.sql, type_=sa.BigInteger) // whole(1000), sa.literal(False)
    if column.family in TIMES:
        return engine.micros(column.sql, column.family), sa.literal(column.family is not TypeFamily.INSTANT)
    if column.family not in NUMBERS:
        raise _untyped(column, "a timestamp, a date or an epoch number")
    number = sa.cast(column.sql, sa.BigInteger) if column.family is TypeFamily.INTEGER else read_number(engine, column)
    is_serial, *is_compact = ((number >= whole(a)) & (number < whole(b)) for a, b in (SERIALS, *COMPACT.values()))
    millis = sa.func.round((sa.cast(number, sa.Double) - double(SERIAL_1970)) * double(days.DAY // 1000))
    digits = number if column.family is TypeFamily.INTEGER else sa.cast(sa.func.floor(number), sa.BigInteger)
    micros = sa.case(
        (is_serial, sa.cast(millis, sa.BigInteger) * whole(1000)),
        *((test, _from_digits(digits, scale)) for test, scale in zip(is_compact, COMPACT, strict=True)),
        else_=_from_epoch(number),
    )
    return micros, sa.or_(is_serial, *is_compact)


def _from_digits(digits: Sql, scale: int) -> Sql:
    """20260304, 202603041015 or 20260304101500. By arithmetic, since engines fail on a date that does not exist."""

    def pair(unit: int) -> Sql:
        return (digits // whole(unit)) % whole(100)

    year, month, day = digits // whole(scale * 10**4), pair(scale * 100), pair(scale)
    # Years that start in March have their leap day last, and five of their months have 153 days.
    years, months = (digits // whole(scale * 100) - whole(3)) // whole(100), (month + whole(9)) % whole(12)
    leap_days = years // whole(4) - years // whole(100) + years // whole(400)
    micros = (
        years * whole(365) + leap_days + (months * whole(153) + whole(2)) // whole(5) + day - whole(_DAYS_BEFORE_1970)
    ) * whole(days.DAY)
    is_leap = (year % whole(4) == whole(0)) & (year != whole(2100))
    last_day = sa.case(
        (month == whole(2), sa.case((is_leap, whole(29)), else_=whole(28))),
        (month.in_([whole(short) for short in (4, 6, 9, 11)]), whole(30)),
        else_=whole(31),
    )
    is_real = month.between(whole(1), whole(12)) & day.between(whole(1), last_day)
    for place, (size, count) in enumerate(((days.HOUR, 24), (60 * days.SECOND, 60), (days.SECOND, 60)), 1):
        if unit := scale // 100**place:
            micros, is_real = micros + pair(unit) * whole(size), is_real & (pair(unit) < whole(count))
    return sa.case((is_real, micros), else_=whole(BAD))


def from_confidence(confidence: Sql, is_flagged: Sql, score_range: tuple[float, float]) -> Sql:
    mirrored = sa.func.round((double(sum(score_range)) - confidence) * double(MIRROR_STEPS)) / double(MIRROR_STEPS)
    return sa.type_coerce(sa.case((is_flagged, confidence), (~is_flagged, mirrored)), sa.Double)


def _from_epoch(number: Sql) -> Sql:
    """Seconds to nanoseconds, told apart by size."""

    def micros(per_thousand: int) -> Sql:
        if not isinstance(number.type, sa.Integer):
            return sa.cast(sa.func.round(number * double(per_thousand / 1000)), sa.BigInteger)
        return number // whole(1000) if per_thousand == 1 else number * whole(per_thousand // 1000)

    too_late = number >= whole((days.LAST_DAY + 1) * days.DAY * 1000)
    units = ((number >= whole(least), micros(size)) for least, size in EPOCH_UNITS.items())
    return sa.case((too_late, whole(BAD)), *units, (number.is_not(None), whole(BAD)))


def _untyped(column: SourceColumn, wanted: str) -> SourceError:
    return SourceError(
        f"the column '{column.name}' is {column.type_name}, and `in_place` needs {wanted}. "
        "Cast it in a `query` or a view."
    )
