"""Judging: a pure function of tallies, floors, alerts so far, the sources' health and the time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Literal

from monitor.alerts.alert import SEGMENTS, Alert, Finding, LatestAlerts
from monitor.alerts.checks.ids import unmatched_name
from monitor.alerts.checks.problem import Problem
from monitor.alerts.facts import FlagRateFacts, FloorFacts, LastFailing, NoDataFacts
from monitor.alerts.floors import floor_key
from monitor.alerts.freshness import OWN_LABELS, Health
from monitor.alerts.rules.flag_rate.rule import judge_flag_rate
from monitor.alerts.rules.floor.rule import judge_floor
from monitor.alerts.rules.sources import ALL_PREDICTIONS, judge_feeds, judge_freshness, judge_ingest
from monitor.alerts.rules.stopped_segments import judge_segments
from monitor.evaluate.coverage import rests_on_confirmations, unconfirmed_flags
from monitor.evaluate.tallies import TallySource

# Each scope takes in those before it. A caller narrows it when nothing can be learned from the rest.
Scope = Literal["sources", "freshness", "everything"]


@dataclass(frozen=True)
class Change:
    event: Literal["opened", "updated", "resolved"]
    alert: Alert
    """As it stands after the change. One that has just opened has no id yet."""


def judge(
    tallied: TallySource,
    health: Health,
    latest: LatestAlerts,
    now: datetime,
    scope: Scope = "everything",
    problems: Sequence[Problem] = (),
) -> list[Change]:
    """What becomes of a model's alerts. `latest` holds the last alert of each rule, open or resolved."""
    latest = {rule: alert for rule, alert in latest.items() if not alert.dismissed}
    changes = list(_dismissals(tallied, health, latest, now))
    for change in changes:
        del latest[change.alert.kind, change.alert.key]
    findings = [judge_ingest(source) for source in health.sources]
    if scope != "sources":
        findings += judge_freshness(tallied, health, latest, now) + judge_feeds(tallied, health, latest, now)
    if scope == "everything":
        is_down = any(source.error for source in health.sources if source.role == "predictions")
        is_down |= "no_data" in _gaps(findings, health, latest, now)
        findings += judge_segments(tallied, health, latest, now, is_down)
        gaps = _gaps(findings, health, latest, now) | {"no_labels" for each in problems if each.lacks_labels}
        findings += judge_flag_rate(tallied, health, latest, now)
        findings += _judge_setup(problems, latest)
        findings += _judge_floors(tallied, gaps, problems, latest, now)
    for finding in findings:
        if not (finding.kind == "no_labels" and _explained(finding, health, problems, latest, now)):
            changes += _change(tallied.name, finding, latest.get((finding.kind, finding.key)), now)
    return changes


def judge_config(model: str, fault: str | None, latest: LatestAlerts, now: datetime) -> list[Change]:
    finding = Finding("config", "config", "recovered", "its config can be read again")
    if fault:
        details = [*fault.split("\n"), "Its history and open alerts are kept. Try a correction with `monitor check`."]
        finding = replace(
            finding, verdict="failing", summary="the model is not watched, since its config is broken", details=details
        )
    return list(_change(model, finding, latest.get(("config", "config")), now))


def dismiss(alert: Alert, why: str, now: datetime) -> Change:
    closed = replace(alert, resolved_at=max(now, alert.opened_at), resolution=why, dismissed=True)
    return Change("resolved", closed)


def _dismissals(tallied: TallySource, health: Health, latest: LatestAlerts, now: datetime) -> Iterator[Change]:
    sources = {source.key for source in health.sources} | {feed.key for feed in health.feeds}
    sources |= {ALL_PREDICTIONS, f"labels: {OWN_LABELS}"}
    for alert in latest.values():
        if alert.resolved_at or (alert.kind in ("flag_rate", "setup", "config") and alert.key != SEGMENTS):
            continue
        if isinstance(alert.facts, FlagRateFacts | NoDataFacts) and alert.facts.segments:
            if alert.facts.segments[0].column not in tallied.model.segments:
                yield dismiss(alert, "its segment column was removed from the config", now)
        elif alert.kind == "floor" and alert.key not in map(floor_key, tallied.model.floors):
            yield dismiss(alert, "its floor was changed or removed in the config", now)
        elif alert.kind != "floor" and alert.key not in sources:
            yield dismiss(alert, "its source was changed or removed in the config", now)


def _is_open(latest: LatestAlerts, finding: Finding) -> bool:
    alert = latest.get((finding.kind, finding.key))
    return alert is not None and alert.resolved_at is None


def _cut_off(key: str, health: Health, latest: LatestAlerts, now: datetime) -> bool:
    """Whether a label source is failing, and has given nothing since it began to."""
    if not any(source.key == key and source.error for source in health.sources):
        return False
    alert = latest.get(("ingest", key))
    began = alert.opened_at if alert and not alert.resolved_at else now
    return all(feed.newest is None or feed.newest <= began for feed in health.feeds if feed.key == key)


def _explained(
    finding: Finding, health: Health, problems: Sequence[Problem], latest: LatestAlerts, now: datetime
) -> bool:
    """A source that cannot be read, or whose labels match nothing, is quiet too. One outage pages once."""
    proven = [each.name for each in problems if each.proven]
    proven += [key for (kind, key), alert in latest.items() if kind == "setup" and not alert.resolved_at]
    is_unmatched = unmatched_name(finding.key) in proven
    return not _is_open(latest, finding) and (is_unmatched or _cut_off(finding.key, health, latest, now))


def _gaps(findings: list[Finding], health: Health, latest: LatestAlerts, now: datetime) -> set[str]:
    """Which of `no_data` and `no_labels` hold once these findings are applied, paged for or not."""
    gaps = {
        finding.kind
        for finding in findings
        if finding.verdict == "failing" or (finding.verdict == "unproven" and _is_open(latest, finding))
    }
    cut_off = any(_cut_off(feed.key, health, latest, now) for feed in health.feeds)
    return {*(gaps - {"ingest"}), *(["no_labels"] if cut_off else [])}


def _judge_setup(problems: Sequence[Problem], latest: LatestAlerts) -> Iterator[Finding]:
    yield from (problem.finding for problem in problems)
    for kind, key in latest:
        if kind == "setup" and all(problem.name != key for problem in problems):
            yield Finding(kind, key, "recovered", f"the data no longer contradicts the config ({key})")


def _judge_floors(
    tallied: TallySource, gaps: set[str], problems: Sequence[Problem], latest: LatestAlerts, now: datetime
) -> Iterator[Finding]:
    voided = {metric for each in problems if each.proven or _is_open(latest, each.finding) for metric in each.voids}
    for key, floor in {floor_key(floor): floor for floor in tallied.model.floors}.items():
        if floor.metric in voided:
            continue
        finding = judge_floor(tallied, floor, now, latest.get(("floor", key)), describe_quiet=False)
        if finding.verdict == "recovered" and gaps:
            continue
        if finding.verdict == "failing":
            # Missing labels count as negatives here, so the drop is theirs and not the model's.
            starved = "no_labels" in gaps and tallied.model.unlabelled == "negative"
            if (starved and rests_on_confirmations(floor)) or unconfirmed_flags(tallied, now):
                continue
        yield finding


def _change(model: str, finding: Finding, previous: Alert | None, now: datetime) -> Iterator[Change]:
    firing = previous if previous and not previous.resolved_at else None
    if finding.verdict == "failing" and firing is None:
        said = (finding.summary, finding.details, finding.facts, finding.metric)
        yield Change("opened", Alert("", model, finding.kind, finding.key, now, *said))
    elif firing and (finding.verdict == "failing" or (isinstance(finding.facts, FloorFacts) and finding.facts.waiting)):
        if (updated := _updated(firing, finding)) != firing:
            yield Change("updated", updated)
    elif finding.verdict == "recovered" and firing:
        summary, facts = firing.summary, replace(firing.facts, recovery=finding.facts)
        # History keeps what the alert was about, and not a figure that the recovery has watered down.
        if isinstance(facts, FloorFacts) and facts.figure and (was := facts.last_failing):
            summary, facts = was.summary, replace(facts, figure=replace(facts.figure, value=was.value))
        ended = max(now, firing.opened_at)
        yield Change(
            "resolved", replace(firing, summary=summary, facts=facts, resolved_at=ended, resolution=finding.summary)
        )


def _updated(firing: Alert, finding: Finding) -> Alert:
    facts, details = finding.facts, finding.details
    if isinstance(facts, FloorFacts):
        was = firing.facts_of(FloorFacts)
        # The explanation is worked out again, by the caller, only once the figures have moved.
        facts, details = replace(facts, explanation=was.explanation), details + (was.explanation or [])
        if facts.waiting and was.figure:
            last = was.last_failing or LastFailing(summary=firing.summary, value=was.figure.value)
            facts = replace(facts, last_failing=last)
    return replace(firing, summary=finding.summary, details=details, facts=facts)
