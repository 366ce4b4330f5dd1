"""The signals of `flag_rate` in a run of hours, and when one has ended."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace

from monitor.alerts.alert import Alert, Finding
from monitor.alerts.facts import FlagRateFacts, FlagRateRecovery
from monitor.alerts.rules.flag_rate import stuck
from monitor.alerts.rules.flag_rate.baseline import NEW_USUAL_DAYS, WEEK, Comparison, RecentHours, deviance_z
from monitor.days import to_date
from monitor.evaluate.hours import hour_start
from monitor.evaluate.plan import LOWEST
from monitor.evaluate.tallies import TallySource
from monitor.formatting import count, day, moment, percent, plural, score, sentence

KEY = "flag_rate"
MIN_Z, MIN_COUNT_Z = 5.5, 3.5
# How many times over or under its usual level a share must be, with 0, 1 and 2 whole weeks of history.
COLLAPSE = 10
FAR = (COLLAPSE, 3, 1.75)
MIN_EXCESS = 15
MIN_UNSCORED = 0.02
NEAR, RECOVERY_Z, RECOVERY_HOURS = 1.25, 3.5, 3


def failure(tallied: TallySource, hours: RecentHours) -> Finding | None:
    """The first signal to fail, of those that would explain the rest."""
    unscored, *others = hours.shares
    return (
        _shifted(tallied, hours, unscored)
        or _stuck(tallied, hours)
        or next(filter(None, (_shifted(tallied, hours, signal) for signal in others)), None)
    )


def _is_far(signal: str, window: Comparison) -> bool:
    seen, far = window.seen, max(FAR[min(window.days // window.overlap // WEEK, 2)], window.series.min_factor)
    rises = seen > (level := window.same_weekday)

    def beyond(level: float) -> bool:
        if signal == "unscored" and seen - level < MIN_UNSCORED * window.volume:
            return False
        if rises:
            return signal != "passed" and seen > far * level and seen - level >= MIN_EXCESS
        return seen < level / far

    if not (beyond(level) and beyond(window.expected)):
        return False
    # A wave of ordinary traffic thins the share and leaves the count alone. That is no fault of the model.
    moved = deviance_z(seen, window.usual_count, window.dispersion) * (1 if rises else -1)
    return moved >= MIN_COUNT_Z and abs(window.z) >= MIN_Z


def _far_windows(hours: RecentHours, signal: str, lengths: Iterable[int]) -> Iterator[Comparison]:
    """Those far from every reading of the past, on one side. Each is given by its nearest reading."""
    for length in sorted({min(length, hours.end - hours.changed_at) for length in lengths}):
        windows = [series.compare(length) for series in hours.shares[signal]]
        far = [window for window in windows if window and _is_far(signal, window)]
        if len(far) == len(windows) and len({window.z > 0 for window in far}) == 1:
            yield min(far, key=lambda window: abs(window.z))


def _weight(window: Comparison) -> float:
    """Greatest for the window that begins where the trouble did. Every hour taken in must earn its place."""
    return abs(deviance_z(window.seen, window.expected + window.volume / 10_000, 0))


def _shifted(tallied: TallySource, hours: RecentHours, signal: str) -> Finding | None:
    # A few lengths decide whether to alert. All of them then tell since when.
    if not any(_far_windows(hours, signal, hours.windows)):
        return None
    worst = max(_far_windows(hours, signal, range(hours.step, max(hours.windows) + 1, hours.step)), key=_weight)
    name, seen, expected = signal, worst.seen, worst.expected
    if signal == "passed":
        name, seen, expected = "flagged", worst.volume - seen, max(worst.volume - expected, 0)
    value, usual = seen / worst.volume, min(expected / worst.volume, 1)
    summary = f"{percent(value)} of predictions are {name}, against a usual {percent(usual)}"
    details = [
        f"{count(seen)} of {count(worst.volume)} since {_began(tallied, hours, worst.hours)}, "
        f"where the same hours of {worst.days} earlier days would give about {count(expected)}."
    ]
    if hours.deploy and signal != "unscored":
        details.append(f"{sentence(hours.deploy.text)} It has no usual level yet, so earlier days stand in.")
    facts = replace(_facts(signal, hours, worst.hours), value=value, usual=usual, factor=worst.factor)
    return _failing(summary, details, facts)


def _stuck(tallied: TallySource, hours: RecentHours) -> Finding | None:
    run = stuck.trailing_run(hours.scores)
    if run is None or not stuck.is_unusual(tallied, run, hours.scores, hours.end, hours.whole_scores):
        return None
    length = math.ceil(run.hours / hours.step) * hours.step
    details = [f"All {count(run.count)} scores since {_began(tallied, hours, length)} are the same."]
    at = tallied.plan.oriented(run.score)
    facts = replace(_facts("stuck", hours, length), score=at)
    return _failing(f"scores are stuck at {score(at)}", details, facts)


def bunched(tallied: TallySource, hours: RecentHours, not_before: int) -> Finding | None:
    last = (hours.end - 1) // 24
    fullest = stuck.fullest_band(tallied, last) if last * 24 >= not_before else None
    if fullest is None or fullest[1] < stuck.BUNCHED:
        return None
    band, held = fullest
    if (most := stuck.most_held(tallied, band, last, hours.deployed_on)) > stuck.SPREAD_OUT:
        return None
    at, beyond = tallied.plan.oriented(band), "over" if tallied.plan.flags_low else "under"
    place = f"{beyond} `score_range`" if band == LOWEST else f"near {score(at)}"
    details = [f"On no earlier day were more than {percent(most)} of them there."]
    summary = f"{percent(held)} of the scores on {day(last)} are stuck {place}"
    return _failing(summary, details, replace(_facts("bunched", hours, hours.end - last * 24), band=at))


def _began(tallied: TallySource, hours: RecentHours, length: int) -> str:
    return moment(hour_start(hours.end - length, tallied.plan.zone), tallied.plan.zone)


def _facts(signal: str, hours: RecentHours, length: int) -> FlagRateFacts:
    first = hours.end - length
    since = f"{to_date(first // 24)} {first % 24:02d}:00"
    return FlagRateFacts(signal=signal, since=since, first_hour=first, seen_by_hour=hours.end)


def _failing(summary: str, details: list[str], facts: FlagRateFacts) -> Finding:
    advice = "Look for a deploy, a dead feature feed or a change in traffic at that time."
    return Finding("flag_rate", KEY, "failing", summary, [*details, advice], facts)


def recovered(summary: str, start: int, end: int) -> Finding:
    return Finding("flag_rate", KEY, "recovered", summary, facts=FlagRateRecovery(left_out=(start, end)))


def facts_of(failing: Finding) -> FlagRateFacts:
    assert isinstance(failing.facts, FlagRateFacts)
    return failing.facts


def is_mild(facts: FlagRateFacts) -> bool:
    return facts.signal != "unscored" and 1 / COLLAPSE < (facts.factor or 0) < COLLAPSE


def recovery(tallied: TallySource, hours: RecentHours, alert: Alert) -> Finding | None:
    """From hours that came after the alert opened, enough of them to tell its level from the usual one."""
    facts = alert.facts_of(FlagRateFacts)
    first, signal = facts.first_hour, facts.signal
    if signal == "bunched":
        fullest = stuck.fullest_band(tallied, (hours.end - 1) // 24)
        if fullest and (fullest[0] != tallied.plan.oriented(facts.band) or fullest[1] <= stuck.SPREAD_OUT):
            return recovered("scores are spread out again", first, hours.end)
    for length in hours.windows:
        if RECOVERY_HOURS <= length <= hours.end - facts.seen_by_hour and is_back(hours, facts, length):
            what = "scores vary again" if signal == "stuck" else "the share is back at its usual level"
            return recovered(f"{what} over the last {plural(length, 'hour')}", first, hours.end - length)
    # A drastic change is taken as meant only once someone has seen it, and a dead model never is.
    is_meant = alert.acked_at and (signal == "bunched" or 0 < (facts.value or 0) < 1)
    if (is_mild(facts) or is_meant) and hours.end - first >= NEW_USUAL_DAYS * 24:
        return recovered(f"the change has lasted {NEW_USUAL_DAYS} days, and now counts as usual", 0, first)
    return None


def is_back(hours: RecentHours, facts: FlagRateFacts, length: int) -> bool:
    windows = {signal: [each.compare(length) for each in series] for signal, series in hours.shares.items()}
    if any(all(w and _is_far(signal, w) for w in each) for signal, each in windows.items()):
        return False
    if facts.signal == "stuck":
        return stuck.varies(hours.scores[:, -length:])
    factor = facts.factor or 0
    rose = factor > 1
    for window in filter(None, windows.get(facts.signal, ())):
        during = min(factor * (window.expected + 0.5), window.volume)
        # A share that has no history to speak of has a vast dispersion, which says nothing about the incident.
        left = deviance_z(window.seen, during, 0 if facts.signal == "unscored" else window.dispersion)
        # What mends a bad deploy may be a third version, with a level of its own.
        within = max(NEAR, window.series.min_factor / 2)
        near = window.factor < within if rose else window.factor > 1 / within
        slight = facts.signal == "unscored" and window.seen < MIN_UNSCORED / 2 * window.volume
        if (near or slight or abs(window.z) < 1) and (-left if rose else left) >= RECOVERY_Z:
            return True
    return False
