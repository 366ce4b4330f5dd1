"""Exports without ids that give the same predictions, which are then stored twice."""

from collections import Counter
from itertools import pairwise
from typing import NamedTuple

import sqlalchemy as sa

from monitor.days import DAY
from monitor.store.runs import NEWEST_RUN
from monitor.store.schema import files, predictions, sources

# Samples keep the cost of a run the same at any volume.
_FILES, _PAIRS, _ROWS = 200, 3, 200
# With fewer rows, or fewer distinct scores, another host's log may match a file's by chance.
MIN_TELLING = 20
_SAME = 0.9


class RepeatedExport(NamedTuple):
    earlier: str
    later: str
    since: int
    """The first time that both cover."""
    may_be_compacting: bool
    """One covers all of the other, and the latest run read one of them. The other may be about to go."""


_LATEST = (
    sa.select(files.c.first_ts, files.c.last_ts, files.c.lineage, files.c.path)
    .add_columns((files.c.run == NEWEST_RUN.scalar_subquery()).label("is_new"))
    .join_from(files, sources, files.c.source_id == sources.c.id)
    .where(files.c.model_id == sa.bindparam("model_id"), sources.c.role == "predictions")
    .where(files.c.gone_run.is_(None), files.c.last_ts >= sa.bindparam("since"))
    .order_by(files.c.last_ts.desc(), files.c.id)
    .limit(_FILES)
)
_NUMBERED = (
    sa.select(predictions.c.ts, predictions.c.score, predictions.c.amount)
    .where(predictions.c.model_id == sa.bindparam("model_id"), predictions.c.utc_day == sa.bindparam("day"))
    .where(predictions.c.id >= sa.bindparam("low"), predictions.c.id <= sa.bindparam("high"))
    .order_by(predictions.c.id)
    .limit(_ROWS)
)


def repeated_export(connection: sa.Connection, model_id: int, since: int) -> RepeatedExport | None:
    """Two files that are still there, and have the same rows for some time after `since`."""

    def rows(lineage: int, first: int, last: int) -> list[tuple[int, float | None, float | None]]:
        """Rows without ids are stored as `#LINEAGE-TIME-PLACE`."""
        asked = {"model_id": model_id, "low": f"#{lineage}-{first}-", "high": f"#{lineage}-{last}-~"}
        days = range(first // DAY, min(last // DAY, first // DAY + 1) + 1)
        return [(*row,) for day in days for row in connection.execute(_NUMBERED, asked | {"day": day})]

    latest = sorted(connection.execute(_LATEST, {"model_id": model_id, "since": since}).all())
    meeting = [(a, b) for a, b in pairwise(latest) if b.first_ts <= a.last_ts and a.lineage != b.lineage]
    found = []
    for earlier, later in meeting[::-1][:_PAIRS]:
        both = max(later.first_ts, since), min(earlier.last_ts, later.last_ts)
        if not (ours := Counter(rows(earlier.lineage, *both))):
            continue
        theirs = Counter(rows(later.lineage, *both))
        same = ours & theirs
        is_telling = 2 * len(same) > same.total() and len({score for _, score, _ in same}) >= MIN_TELLING
        if is_telling and same.total() >= _SAME * max(ours.total(), theirs.total()):
            covers = later.first_ts == earlier.first_ts or later.last_ts <= earlier.last_ts
            is_new = bool(earlier.is_new or later.is_new)
            found.append(RepeatedExport(earlier.path, later.path, later.first_ts, covers and is_new))
    return min(found, key=lambda each: each.may_be_compacting, default=None)
