"""The rules about sources: `ingest`, `no_data` and `no_labels`."""

from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np

from monitor.alerts.alert import Alert, Finding, LatestAlerts
from monitor.alerts.facts import IngestFacts, NoDataFacts, NoLabelsFacts
from monitor.alerts.freshness import ARRIVALS_KEPT, MIN_QUIET_HOURS, OWN_LABELS, Health, LabelFeed, SourceHealth
from monitor.config.source import STALE_AFTER
from monitor.days import HOUR, day_of, to_micros
from monitor.evaluate.tallies import TallySource
from monitor.formatting import duration, moment

ALL_PREDICTIONS = "predictions"
# All in hours.
WEEKEND = 48
TWO_WEEKS = 15 * 24
WEEKLY_BATCH = 8 * 24
MONTHLY_BATCH = 35 * 24
ARCHIVE_AGE = 90 * 24


def judge_ingest(source: SourceHealth) -> Finding:
    facts = IngestFacts(source=source.name, role=source.role)
    if source.error is None:
        return Finding("ingest", source.key, "recovered", f"{source.name} can be read again", facts=facts)
    summary = f"{source.role} cannot be read from {source.name}"
    details = [source.error, "Each run tries again. To try a fix at once, run `monitor check`."]
    return Finding("ingest", source.key, "failing", summary, details, facts)


def judge_freshness(tallied: TallySource, health: Health, latest: LatestAlerts, now: datetime) -> list[Finding]:
    """The model as a whole, then each of several prediction sources."""
    sources = [source for source in health.sources if source.role == "predictions"]
    limit = tallied.model.stale_after
    whole = _judge_predictions(tallied, health, None, limit, latest.get(("no_data", ALL_PREDICTIONS)), now)
    findings = [whole]
    for source in sources:
        previous = latest.get(("no_data", source.key))
        # One that has given nothing new since it was added is an archive, unless it has its own limit.
        is_live = source.stale_after or (source.newest and source.newest > source.added_at)
        if (len(sources) > 1 and is_live) or (previous and not previous.resolved_at):
            finding = _judge_predictions(tallied, health, source, source.stale_after or STALE_AFTER, previous, now)
            # When they all stop, within hours of each other, that is one outage.
            alone = health.newest and health.newest - (source.newest or source.added_at) > limit / 2
            if finding.verdict == "failing" and (whole.verdict == "failing" or not alone):
                finding = replace(finding, verdict="unproven")
            findings.append(finding)
    return findings


def _judge_predictions(
    tallied: TallySource,
    health: Health,
    source: SourceHealth | None,
    limit: timedelta,
    previous: Alert | None,
    now: datetime,
) -> Finding:
    key, origin = (source.key, f" from {source.name}") if source else (ALL_PREDICTIONS, "")
    newest, zone = source.newest if source else health.newest, tallied.plan.zone
    facts = NoDataFacts(newest=newest, stale_after_hours=limit / timedelta(hours=1))
    first_run = source.added_at if source else health.first_run_at
    if now - max(newest or first_run, first_run) > limit:
        since = moment(newest, zone) if newest else f"the first run, {moment(first_run, zone)}"
        details = [f"The limit is {duration(limit)} (`stale_after`). Check the job that exports them."]
        return Finding("no_data", key, "failing", f"no predictions{origin} since {since}", details, facts)
    if newest is None or now - newest > limit or (previous and previous.facts == facts):
        return Finding("no_data", key, "unproven", f"no fresh predictions{origin}", facts=facts)
    summary = f"predictions{origin} are fresh again: the newest is from {moment(newest, zone)}"
    return Finding("no_data", key, "recovered", summary, facts=facts)


def judge_feeds(tallied: TallySource, health: Health, latest: LatestAlerts, now: datetime) -> list[Finding]:
    return [_judge_feed(tallied, health, feed, latest, now) for feed in health.feeds]


def quiet_limit(feed: LabelFeed, maturity_days: int | None = None) -> float:
    """The hours for which a feed may be quiet."""
    if feed.stale_after:
        return feed.stale_after / timedelta(hours=1)
    arrivals = feed.arrivals[-ARRIVALS_KEPT:]
    if len(arrivals) < 2:
        return MONTHLY_BATCH
    gaps = np.diff(arrivals)
    # The longest gap may have been an outage. If it is among the last few, it may as well be the rhythm.
    usual = float(max(np.sort(gaps)[-2:][0], gaps[-3:].max()))
    rest = max(usual, WEEKEND) if arrivals[-1] - arrivals[0] < TWO_WEEKS else usual
    # Sparse labels that come at random now and then leave a gap well past any seen so far.
    mean = float(np.minimum(gaps, usual).mean())
    by_chance = 9 * mean if np.mean(gaps < mean / 2) > 0.2 else 0
    hours = max(usual * (2 + 4 / len(gaps)), rest + MIN_QUIET_HOURS, by_chance)
    # The dates in a first load do not show how often labels are delivered, nor when a column is filled in.
    if feed.name != OWN_LABELS and _behind_at_first(feed) >= 0:
        return max(hours, WEEKLY_BATCH)
    if feed.name == OWN_LABELS and _behind_at_first(feed) > MIN_QUIET_HOURS:
        return max(hours, WEEKLY_BATCH, 24 * (maturity_days or 0))
    return hours


def _behind_at_first(feed: LabelFeed) -> int:
    """How old the last arrival was when the feed was first loaded. Negative once it has delivered since."""
    return to_micros(feed.watched_since) // HOUR - feed.arrivals[-1]


def _is_archive(feed: LabelFeed, health: Health) -> bool:
    """Old labels that came with the history, beside a feed that carries on from them."""
    if feed.stale_after or not feed.arrivals or len(health.feeds) == 1:
        return False
    if feed.name == OWN_LABELS:
        return _behind_at_first(feed) > MIN_QUIET_HOURS
    succeeded = any(other.arrivals and other.arrivals[-1] > feed.arrivals[-1] for other in health.feeds)
    return succeeded and _behind_at_first(feed) > ARCHIVE_AGE


def _judge_feed(tallied: TallySource, health: Health, feed: LabelFeed, latest: LatestAlerts, now: datetime) -> Finding:
    zone, newest, previous = tallied.plan.zone, feed.newest, latest.get(("no_labels", feed.key))
    own_limit = feed.stale_after / timedelta(hours=1) if feed.stale_after else None
    facts = NoLabelsFacts(source=feed.name, newest=newest, stale_after_hours=own_limit)
    unproven = Finding("no_labels", feed.key, "unproven", f"nothing new from {feed.name}", facts=facts)
    # Labels follow predictions. When those have stopped, or are old history, the feed is not to blame.
    if health.newest is None or not health.is_fresh(now, tallied.model.stale_after):
        return unproven
    if _is_archive(feed, health):
        return Finding("no_labels", feed.key, "recovered", f"labels now come from other sources than {feed.name}")
    # An arrival is known to the hour, so count from that hour's end.
    since = newest + timedelta(hours=1) if newest else feed.watched_since
    read_at = feed.read_at or now
    predicted = min(health.newest, read_at)
    idle = sum(day not in health.days for day in range(day_of(since, zone) + 1, day_of(predicted, zone)))
    quiet = ((read_at if feed.stale_after else predicted) - since) / timedelta(hours=1) - 24 * idle
    limit = quiet_limit(feed, tallied.model.maturity_days)
    if quiet > limit:
        last = moment(newest, zone) if newest else f"the first run, {moment(since, zone)}"
        basis = "its `stale_after`" if feed.stale_after else "far longer than its usual gaps"
        details = [
            f"Quiet for over {duration(timedelta(hours=limit))}, {basis}, while predictions go on.",
            "Without its labels the ratios cannot be trusted: recall may look perfect.",
            *["Labels whose `id` matches no prediction do not count."] * (feed.name != OWN_LABELS),
        ]
        return Finding("no_labels", feed.key, "failing", f"no labels from {feed.name} since {last}", details, facts)
    if newest is None or (previous and previous.facts == facts):
        return unproven
    summary = f"labels are coming from {feed.name} again: the newest is from {moment(newest, zone)}"
    return Finding("no_labels", feed.key, "recovered", summary, facts=facts)
