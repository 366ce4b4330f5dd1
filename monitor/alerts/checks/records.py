"""What the checks need to know beside the tallies."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from monitor.alerts.freshness import Health
from monitor.config.source import HANDED_SOURCES, STALE_AFTER
from monitor.days import DAY, bounds
from monitor.evaluate.coverage import LOOK_BACK_DAYS, recent_days
from monitor.evaluate.history import History
from monitor.store import matching
from monitor.store.models import read_checkpoint
from monitor.store.sources import stored_sources


@dataclass(frozen=True)
class Records:
    """Their past is not kept, so a backtest has none."""

    conflicts: int = 0
    replaced: int = 0
    label_fits: tuple[int, int] = (0, 0)
    """A number of recent labels, and how many of them fit predictions of several days."""
    label_days: Mapping[str, Sequence[matching.LabelDay]] = field(default_factory=dict)
    """For each label source."""
    predicted_until: datetime | None = None
    """How far all the prediction sources that are still alive have got."""
    decisions: Collection[str] = ()
    """As the latest stored rows spell them, where the model has `flagged`."""


def read_records(history: History, health: Health, now: datetime) -> Records:
    assert history.stored is not None
    connection, model_id, model = history.connection, history.stored.id, history.model
    start, end = bounds(*recent_days(history, now, matching.ID_DAYS), history.plan.zone)
    conflicts, replaced = matching.read_shared_ids(connection, model_id, start // DAY, (end - 1) // DAY)
    names = {*HANDED_SOURCES, *(source.name for source in model.labels)}
    feeds = [each for each in stored_sources(connection, model_id) if each.role == "labels" and each.name in names]
    if model.in_place:
        fits = tuple(read_checkpoint(connection, model_id).get("label_fits", (0, 0)))
    else:
        fits = matching.sample_label_fits(connection, model_id)
    sources = [source for source in health.sources if source.role == "predictions"]
    alive = (s.newest for s in sources if s.newest and now - s.newest <= (s.stale_after or STALE_AFTER))
    return Records(
        conflicts,
        replaced,
        fits,
        {each.name: matching.read_label_days(connection, each.id, end // DAY - LOOK_BACK_DAYS) for each in feeds},
        min(alive, default=health.newest),
        matching.sample_decisions(connection, model_id) if model.flagged else (),
    )
