"""The `flag_rate` rule: the share flagged or unscored has left its history, or the scores have stuck.

It needs no labels. Windows end at the newest prediction and not at the clock, so late data is judged when it
lands. A dead model trips several signals at once, and they share one alert. So do all failing segments.
"""

from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np

from monitor import formatting
from monitor.alerts.alert import SEGMENTS, Alert, AlertKind, Finding, LatestAlerts
from monitor.alerts.facts import FlagRateFacts, SegmentName
from monitor.alerts.freshness import Health
from monitor.alerts.rules.flag_rate import signals
from monitor.alerts.rules.flag_rate.baseline import (
    MAX_WINDOW,
    MIN_DAYS,
    NEW_USUAL_DAYS,
    REFERENCE_DAYS,
    RecentHours,
    Reference,
)
from monitor.alerts.rules.flag_rate.segments import Failure, Segments
from monitor.alerts.rules.whole_days import last_whole_day
from monitor.evaluate.hours import hour_of
from monitor.evaluate.plan import BY_HOUR
from monitor.evaluate.tallies import TallySource
from monitor.formatting import segment_names

# A daily export is a day old when it lands.
OLDEST_DATA = timedelta(hours=48)
# For so long after its first run, a model's history may still be arriving.
SETTING_UP = timedelta(days=1)


def judge_flag_rate(tallied: TallySource, health: Health, latest: LatestAlerts, now: datetime) -> list[Finding]:
    if health.newest is None or not health.is_fresh(now, max(tallied.model.stale_after, OLDEST_DATA)):
        return []
    hour, last = hour_of(health.newest, tallied.plan.zone), last_whole_day(tallied, health.newest, now)
    findings = _judge_until(tallied, hour, last, latest)
    is_new = now - health.first_run_at < SETTING_UP and all(kind != "flag_rate" for kind, _ in latest)
    return _begun_earlier(tallied, hour, last, now) if is_new and not findings else findings


def _begun_earlier(tallied: TallySource, hour: int, last: int, now: datetime) -> list[Finding]:
    """What earlier runs would have opened, and still fails. Unwatched, a lasting fault becomes its own reference."""
    latest: dict[tuple[AlertKind, str], Alert] = {}
    days = np.unique(tallied.tallies(BY_HOUR, last - REFERENCE_DAYS - MIN_DAYS, last - 1).day)[MIN_DAYS:].tolist()
    # Not each day, since the longest window reaches back to the one that was judged before.
    for day in reversed(days[:: -MAX_WINDOW // 24]):
        for found in _judge_until(tallied, day * 24 + 23, day, latest):
            rule = found.kind, found.key
            if found.verdict == "failing":
                latest[rule] = Alert("", tallied.name, *rule, now, found.summary, facts=found.facts)
            else:
                ended = replace(latest[rule].facts, recovery=found.facts)
                latest[rule] = replace(latest[rule], resolved_at=now, facts=ended)
    present = _judge_until(tallied, hour, last, latest) if latest else []
    return [_with_beginning(each) for each in present if each.verdict == "failing"]


def _with_beginning(finding: Finding) -> Finding:
    *figures, advice = finding.details
    began = f"It began on {formatting.day(signals.facts_of(finding).first_hour // 24)}, before the first run."
    return replace(finding, details=[*figures, began, advice])


def _judge_until(tallied: TallySource, hour: int, last: int, latest: LatestAlerts) -> list[Finding]:
    """The whole model up to this hour, and its segments up to the end of day `last`."""
    alerts = [latest.get(("flag_rate", key)) for key in (signals.KEY, SEGMENTS)]
    whole, partial = (alert if alert and not alert.resolved_at else None for alert in alerts)
    # The last incidents are neither a reference nor news.
    ended = (alert.facts_of(FlagRateFacts).recovery for alert in alerts if alert)
    left_out = tuple(recovery.left_out for recovery in ended if recovery)

    def reference(*firing: Alert | None) -> Reference:
        began = min((alert.facts_of(FlagRateFacts).first_hour for alert in firing if alert), default=None)
        return Reference.of(tallied, hour, began, left_out)

    usual = reference(whole)
    finding = _judge_whole(tallied, usual, hour, whole)
    # Segments that are known to fail move the whole as well. Only a drastic move is news.
    if finding and partial and not whole and signals.is_mild(signals.facts_of(finding)):
        finding = None
    if partial:
        others = _judge_open(Segments(tallied, reference(partial), last), partial)
    elif finding and finding.verdict == "failing":
        # One incident is one alert, which says where it lies.
        return [_located(finding, Segments(tallied, usual, last).failures())]
    else:
        others = None if whole else _failing(Segments(tallied, usual, last).failures())
    return [each for each in (finding, others) if each]


def _judge_whole(tallied: TallySource, reference: Reference, hour: int, firing: Alert | None) -> Finding | None:
    if (hours := RecentHours.read(tallied, hour, reference)) is None:
        return None
    if firing:
        return signals.recovery(tallied, hours, firing) or _still(signals.failure(tallied, hours), firing)
    not_before = max((end for _, end in reference.left_out), default=0)
    return signals.failure(tallied, hours) or signals.bunched(tallied, hours, not_before)


def _still(finding: Finding | None, alert: Alert) -> Finding | None:
    """Fresh figures for an open alert, which keeps its beginning."""
    if finding is None:
        return None
    was = alert.facts_of(FlagRateFacts)
    facts = replace(
        signals.facts_of(finding), since=was.since, first_hour=was.first_hour, seen_by_hour=was.seen_by_hour
    )
    return replace(finding, facts=facts)


def _lines(failures: list[Failure]) -> list[str]:
    return [f"In {segment_names([(each.column, each.value)])}, {each.finding.summary}." for each in failures]


def _with_names(facts: FlagRateFacts, failures: list[Failure]) -> FlagRateFacts:
    return replace(facts, segments=[SegmentName(column=each.column, segment=each.value) for each in failures] or None)


def _located(finding: Finding, failures: list[Failure]) -> Finding:
    *figures, advice = finding.details
    return replace(
        finding, details=[*figures, *_lines(failures), advice], facts=_with_names(signals.facts_of(finding), failures)
    )


def _failing(failures: list[Failure]) -> Finding | None:
    """The figures are those of the first."""
    if not failures:
        return None
    first, *others = failures
    *figures, advice = first.finding.details
    summary = f"in {segment_names([(first.column, first.value)])}, {first.finding.summary}"
    details = [*figures, *_lines(others), advice]
    return Finding("flag_rate", SEGMENTS, "failing", summary, details, _with_names(first.facts, failures))


def _judge_open(segments: Segments, alert: Alert) -> Finding | None:
    tallied, facts = segments.tallied, alert.facts_of(FlagRateFacts)
    assert facts.segments
    column, value = facts.segments[0].column, facts.segments[0].segment
    name, ended = segment_names([(column, value)]), None
    # A version's rows end with its rollback. Other missing rows prove nothing, unless someone has seen to them.
    wait = 1 if column == tallied.model.version_column else NEW_USUAL_DAYS if alert.acked_at else None
    if wait and not segments.has_rows(column, value, wait):
        ended = signals.recovered(f"{name} has no more predictions", facts.first_hour, (segments.last + 1) * 24)
    elif (hours := segments.hours(column, value)) and (ended := signals.recovery(tallied, hours, alert)):
        ended = replace(ended, summary=f"in {name}, {ended.summary}")
    failures = segments.failures()
    others = [each for each in failures if (each.column, each.value) != (column, value)]
    if ended is None:
        own = [each for each in failures if each not in others]
        return _still(_failing(own + others), alert) if own else None
    # Windows of several days still reach into the incident, so only a failure on the last day keeps it open.
    return _still(_failing([*filter(segments.fails_now, others)]), alert) or replace(ended, key=SEGMENTS)
