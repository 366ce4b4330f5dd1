"""Refuses a segment column with so many values that its tallies would be as large as the rows."""

import sqlalchemy as sa

from monitor.errors import SourceError
from monitor.evaluate.engine import Duck, first_row
from monitor.evaluate.plan import by_segment
from monitor.store.tallies import most_values

MOST_SEGMENT_VALUES = 1000


def limit_values(source: str, column: str, values: int) -> None:
    if values > MOST_SEGMENT_VALUES:
        raise SourceError(
            f"{source}: the segment column '{column}' has over {MOST_SEGMENT_VALUES:,} values, the limit. "
            "Remove it from `segments`, or group its values."
        )


def check_arrived(duck: Duck, source: str, columns: list[str]) -> None:
    for place, column in enumerate(columns):
        # The estimate is cheap, and spares counting millions of distinct values exactly.
        [values] = first_row(duck, f"SELECT approx_count_distinct(segment_{place}) FROM arrived")
        if MOST_SEGMENT_VALUES / 2 < values < MOST_SEGMENT_VALUES * 2:
            [values] = first_row(duck, f"SELECT count(DISTINCT segment_{place}) FROM arrived")
        limit_values(source, column, values)


def check_stored(connection: sa.Connection, model_id: int, source: str, columns: list[str], day: int) -> None:
    """Many small files can pass the limit together, on the latest day that they add to."""
    for column in columns:
        limit_values(source, column, most_values(connection, model_id, by_segment(column), day - 1, day))
