"""All that a model's report shows beside its tallies, in brief, to tell whether the report is still true."""

from collections import defaultdict
from typing import Any

import sqlalchemy as sa

from monitor.store.schema import (
    alerts,
    files,
    judgements,
    log,
    models,
    sources,
)

_PAGE_INPUTS: tuple[Any, ...] = (
    sa.select(sources.c.model_id, sources.c.name, sources.c.labels, sources.c.error).order_by(sources.c.id),
    sa.select(
        files.c.model_id, sa.func.sum(files.c.bad), sa.func.count(files.c.doubt), sa.func.max(files.c.doubt)
    ).group_by(files.c.model_id),
    sa.select(alerts.c.model_id, sa.func.count()).group_by(alerts.c.model_id),
    sa.select(*(alerts.c[name] for name in ("model_id", "id", "opened_at", "acked_at", "summary", "details")))
    .where(alerts.c.resolved_at.is_(None))
    .order_by(alerts.c.number),
    sa.select(judgements.c.model_id, judgements.c.data, judgements.c.occasion),
    sa.select(models.c.id.label("model_id"), sa.func.max(log.c.id))
    .join(log, log.c.model == models.c.name)
    .filter_by(event="note")
    .group_by(models.c.id),
)


def page_inputs(connection: sa.Connection) -> dict[int, list[Any]]:
    """For each model's id, values that change whenever its sources' health or its alerts do."""
    found: dict[int, list[Any]] = defaultdict(list)
    for query in _PAGE_INPUTS:
        for row in connection.execute(query):
            found[row.model_id].append(tuple(row))
    return found
