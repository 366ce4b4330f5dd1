"""An alert's id. A pager tells incidents apart by it, so a database that is built anew must give the same one.

It is therefore made of what the config and the data say, and never of the clock or a counter.
"""

import hashlib
from datetime import datetime
from itertools import count

from monitor.alerts.alert import Alert
from monitor.alerts.facts import NoDataFacts, NoLabelsFacts
from monitor.alerts.floors import floor_key
from monitor.alerts.freshness import Health
from monitor.alerts.rules.flag_rate.rule import judge_flag_rate
from monitor.alerts.rules.floor.rule import judge_floor
from monitor.days import MICROSECOND, day_of, day_start
from monitor.evaluate.history import History
from monitor.evaluate.late.replay import as_known_on
from monitor.store.alerts import has_alert

# An incident that is older has no known start.
MAX_DAYS = 60
# A rule on the edge may pass for so many days within one incident.
MAX_PAUSE_DAYS = 2


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def alert_id(history: History, alert: Alert, began: object) -> str:
    """Installations that watch the same model name differ in their sources or their address."""
    installation = history.config.report_url, sorted(source.name for source in history.model.predictions)
    # Two incidents that the data cannot tell apart are still two to a database that saw the first one end.
    ids = (f"{alert.kind}-{digest(installation, alert.model, alert.key, began, n)[:10]}" for n in count())
    return next(each for each in ids if not has_alert(history.connection, each))


def onset(history: History, alert: Alert, now: datetime) -> object:
    """What tells this incident from the rule's others. A fault in a source or the config leaves no such trace."""
    if isinstance(alert.facts, NoDataFacts | NoLabelsFacts):
        return alert.facts.newest and alert.facts.newest.timestamp()
    if alert.kind not in ("floor", "flag_rate"):
        return None
    began = today = day_of(now, history.plan.zone)
    for day in range(today - 1, today - MAX_DAYS - 1, -1):
        if _failed_on(history, alert, day):
            began = day
        elif began - day > MAX_PAUSE_DAYS:
            return began
    return None


def _failed_on(history: History, alert: Alert, day: int) -> bool:
    """Whether a first run at the end of this day would have opened the alert."""
    known, end = as_known_on(history, day), day_start(day + 1, history.plan.zone)
    if known.span() is None:
        return False
    if alert.kind == "floor":
        floor = next(floor for floor in history.model.floors if floor_key(floor) == alert.key)
        return judge_floor(known, floor, end, None, describe_quiet=False).verdict == "failing"
    findings = judge_flag_rate(known, Health(end, history.newest(end - MICROSECOND)), {}, end)
    return any((finding.key, finding.verdict) == (alert.key, "failing") for finding in findings)
