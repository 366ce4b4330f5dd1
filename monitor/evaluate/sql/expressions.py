"""Pieces of SQL that DuckDB, PostgreSQL and Trino read alike.

Among them is the rule of flagging: a score lies in the band of the highest edge with score >= edge.
Rows are keyed on an edge's place, a small whole number, and only their sums are given the edge itself.
"""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from math import lcm
from typing import Any

import sqlalchemy as sa

from monitor.evaluate.plan import BANDS, FINEST, LOWEST, UNSCORED, Plan

Sql = sa.ColumnElement[Any]
UNDER_ALL, NO_SCORE = -1, -2


def whole(value: int) -> Sql:
    return sa.literal_column(str(int(value)), sa.BigInteger)


def double(value: float) -> Sql:
    # From text, since engines read a bare 0.29 as a decimal and may round it their own way.
    return sa.literal_column(f"CAST('{float(value)!r}' AS DOUBLE PRECISION)", sa.Double)


def steps(subject: Sql, edges: Sequence[Sql], results: Sequence[Sql]) -> Sql:
    """The result that follows the last edge at or under `subject`, by halving; the first if there is none."""
    if not edges:
        return results[0]
    middle = len(edges) // 2
    above = steps(subject, edges[middle + 1 :], results[middle + 1 :])
    return sa.case((subject >= edges[middle], above), else_=steps(subject, edges[:middle], results[: middle + 1]))


def named(columns: Mapping[str, Sql]) -> list[Sql]:
    return [sql.label(name) for name, sql in columns.items()]


def once(rows: sa.Select[Any]) -> sa.Subquery:
    """A subquery whose columns are worked out once a row. PostgreSQL would paste them into every use."""
    return rows.suffix_with("OFFSET 0", dialect="postgresql").subquery()


class Edges:
    """Any rising edges, searched by halving."""

    def __init__(self, edges: Sequence[float]) -> None:
        self.edges = edges
        self.places: Sequence[int] = range(len(edges))

    def place(self, score: Sql) -> Sql:
        found = steps(score, [*map(double, self.edges)], [*map(whole, (UNDER_ALL, *self.places))])
        return sa.case((score.is_(None), whole(NO_SCORE)), else_=found)

    def place_among(self, some: Sequence[float], place: Sql) -> Sql:
        """A score's place among some of these edges, given its place among them all."""
        starts = [UNDER_ALL, *(self.places[self.edges.index(edge)] for edge in some)]
        return steps(place, [*map(whole, starts)], [whole(each) for each in range(NO_SCORE, len(some))])

    def band(self, place: Sql) -> Sql:
        bands = [double(edge) for edge in (UNSCORED, LOWEST, *self.edges)]
        return steps(place, [*map(whole, (UNDER_ALL, *self.places))], bands)


class Grid:
    """Equal steps over a range, found by arithmetic.

    Edge k is (start + k * step) / scale. All three are whole, so the division alone rounds, and it gives
    the very number that someone would write.
    """

    def __init__(self, score_range: Sequence[float], size: int) -> None:
        first, last = (Fraction(repr(end)) for end in score_range)
        width = (last - first) / size
        self.size, self.scale = size, lcm(first.denominator, width.denominator)
        self.start, self.step = int(first * self.scale), int(width * self.scale)

    @property
    def is_exact(self) -> bool:
        """Whether doubles hold those whole numbers with room to spare."""
        return max(self.scale, abs(self.start) + self.size * self.step) < 2**48

    def nearest(self, score: Sql) -> Sql:
        """The place of the edge that is nearest to a score within the range."""
        offset = 0.5 - self.start / self.step
        return sa.func.floor(score * double(self.scale / self.step) + double(offset), type_=sa.Double)

    def edge(self, place: Sql) -> Sql:
        scaled = place if self.step == 1 else place * double(self.step)
        return (scaled + double(self.start) if self.start else scaled) / double(self.scale)


class RangeEdges(Edges):
    """The edges of `score_range`, each placed by its parts in FINEST, from which arithmetic gives it back.

    Only those near the ends are searched, since the rest are equal steps.
    """

    def __init__(self, plan: Plan) -> None:
        super().__init__(plan.range_edges)
        self.places = plan.range_parts
        self.grid, self.finest = Grid(plan.score_range, BANDS), Grid(plan.score_range, FINEST)

    def place(self, score: Sql) -> Sql:
        edges, places = [*map(double, self.edges)], [*map(whole, (UNDER_ALL, *self.places))]
        nearest, size = self.grid.nearest(score), FINEST // BANDS
        # Rounding can mistake which of two edges is nearer, but never which side of it a score is on.
        step = sa.cast(nearest, sa.Integer) - sa.cast(score < self.grid.edge(nearest), sa.Integer)
        first = max((n + 1 for n, part in enumerate(self.places) if part % size and 2 * part < FINEST), default=0)
        last = len(edges) - 1 - first
        return sa.case(
            (score.is_(None), whole(NO_SCORE)),
            (score < edges[first], steps(score, edges[:first], places[: first + 1])),
            (score >= edges[last], steps(score, edges[last + 1 :], places[last + 1 :])),
            else_=step * whole(size),
        )

    def band(self, place: Sql) -> Sql:
        beyond = (place == whole(NO_SCORE), double(UNSCORED)), (place == whole(UNDER_ALL), double(LOWEST))
        return sa.case(*beyond, else_=self.finest.edge(place))


def oriented(score: Sql, plan: Plan) -> Sql:
    """`Plan.oriented`, for a column."""
    return -score if plan.flags_low else score


def fine_edges(plan: Plan) -> Edges:
    """With the tracked thresholds, these make up `plan.edges`."""
    return RangeEdges(plan) if Grid(plan.score_range, FINEST).is_exact else Edges(plan.edges)
