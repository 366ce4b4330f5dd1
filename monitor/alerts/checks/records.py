"""What the checks need to know beside the tallies."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from monitor.alerts.freshness import Health
from monitor.config.source import STALE_AFTER
from monitor.days import DAY, bounds
from monitor.evaluate.coverage import LOOK_BACK_DAYS, recent_days
from monitor.evaluate.history import History, open_history
from monitor.evaluate.tallies import TallySource
from monitor.store import matching
from monitor.store.alerts import read_alerts
from monitor.store.in_place import read_checkpoint
from monitor.store.overlaps import RepeatedExport, repeated_export
from monitor.store.sources import stored_sources

# The key of the alert on a model that blocks, though its config does not say so.
UNLABELLED_ACTION = "unlabelled action"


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
    peers: Sequence[TallySource] = ()
    """The other models that block, and may have the same predictions. None where this one names its `action`."""
    repeated_export: RepeatedExport | None = None


def read_records(history: History, health: Health, now: datetime) -> Records:
    assert history.stored is not None
    connection, model_id, model = history.connection, history.stored.id, history.model
    start, end = bounds(*recent_days(history, now, matching.ID_DAYS), history.plan.zone)
    conflicts, replaced = matching.read_shared_ids(connection, model_id, start // DAY, (end - 1) // DAY)
    names = model.source_names("labels")
    feeds = [each for each in stored_sources(connection, model_id) if each.role == "labels" and each.name in names]
    if model.in_place:
        fits = tuple(read_checkpoint(connection, model_id).get("label_fits", (0, 0)))
    else:
        fits = matching.sample_label_fits(connection, model_id)
    sources = [source for source in health.sources if source.role == "predictions"]
    alive = (s.newest for s in sources if s.newest and now - s.newest <= (s.stale_after or STALE_AFTER))
    label_days = {
        each.name: matching.read_label_days(connection, each.id, end // DAY - LOOK_BACK_DAYS) for each in feeds
    }
    return Records(
        conflicts,
        replaced,
        fits,
        label_days,
        min(alive, default=health.newest),
        matching.sample_decisions(connection, model_id) if model.flagged else (),
        _peers(history, label_days),
        None if model.in_place else repeated_export(connection, model_id, start),
    )


def _peers(history: History, label_days: Mapping[str, Sequence[matching.LabelDay]]) -> list[TallySource]:
    """They share a log, or a feed most of whose labels are this model's. So a feed of many models links none."""
    model, config = history.model, history.config
    if model.classes or model.names_column("action") or model.blocked == []:
        return []
    logs = [(source.name, source.where) for source in model.predictions]
    feeds = {name for name, days in label_days.items() if sum(day.labels - 2 * day.unmatched for day in days) > 0}
    sharing = {
        name: other
        for name, other in config.models.items()
        if name != history.name
        and (any((s.name, s.where) in logs for s in other.predictions) or any(s.name in feeds for s in other.labels))
    }
    alerts = read_alerts(history.connection, only_open=True) if sharing else []
    unsaid = {row["model"] for row in alerts if (row["kind"], row["key"]) == ("setup", UNLABELLED_ACTION)}
    blocking = (name for name, other in sharing.items() if other.blocked or other.holdout or name in unsaid)
    return [peer for name in blocking if not (peer := open_history(history.connection, config, name)).stale]
