"""Whether the model, and not chance, is under a floor: when an alert opens, and when it resolves."""

from dataclasses import dataclass, field, replace
from datetime import datetime

from monitor.alerts.alert import Alert, Conclusion, Finding
from monitor.alerts.facts import FloorFacts, FloorFigure, Window
from monitor.alerts.floors import floor_key, misses
from monitor.alerts.rules.floor.figures import shown_figures, tested_figures
from monitor.alerts.rules.floor.test import LATEST_DAYS, MIN_CASES, FloorTest, Stretch
from monitor.alerts.rules.floor.text import describe
from monitor.config.model import Floor
from monitor.days import FIRST_DAY, to_date, to_day
from monitor.evaluate.late.delay import learn_delay
from monitor.evaluate.reviews.best_case import by_reports_alone
from monitor.evaluate.tallies import TallySource


@dataclass(frozen=True)
class FloorFinding(Finding):
    facts: FloorFacts = field(kw_only=True)

    def drop(self, alert: Alert | None) -> FloorFigure | None:
        """The figure whose days the floor's open alert now speaks of; without an alert, the latest."""
        figure = self.facts.figure
        return alert.facts_of(FloorFacts).figure if alert and not (figure and figure.began) else figure


def judge_floor(
    tallied: TallySource, floor: Floor, now: datetime, previous: Alert | None, describe_quiet: bool = True
) -> FloorFinding:
    """`previous` is the floor's latest alert, open or recovered. The summary says how the floor stands.

    Without `describe_quiet`, a finding that changes no alert has no figure, which spares its estimate.
    """
    delay = learn_delay(tallied, now)
    earlier = previous.facts_of(FloorFacts) if previous else None
    fresh_from = (earlier.recovery or earlier).fresh_from if earlier else to_date(FIRST_DAY)
    facts = FloorFacts(bound=floor.bound, too_few=delay.last is None, fresh_from=fresh_from, figure=None)
    verdict: Conclusion = "unproven"
    figures: list[FloorFigure] = []
    if delay.last is not None:
        verdict, facts, figures = _judge(
            FloorTest(tallied, floor, now, delay, delay.last), facts, earlier, describe_quiet
        )
        # An attack that users report must not wait for the next sample. Other thresholds have no such best case.
        if verdict != "failing" and floor.threshold is None and (reported := by_reports_alone(tallied, delay.last)):
            proven = judge_floor(reported, floor, now, previous, describe_quiet=False)
            if proven.verdict == "failing":
                return proven
    facts = replace(facts, figure=figures[0] if figures else None, segments=figures if floor.each else None)
    summary, details = describe(tallied.is_best_case(), floor, verdict, facts, delay)
    return FloorFinding("floor", floor_key(floor), verdict, summary, details, facts=facts, metric=floor.metric)


def _judge(
    test: FloorTest, facts: FloorFacts, earlier: FloorFacts | None, describe_quiet: bool
) -> tuple[Conclusion, FloorFacts, list[FloorFigure]]:
    """The figures come worst first. Only the best case can show a drop, and only the worst that the floor is met."""
    floor, recovery, fresh_from = test.floor, earlier.recovery if earlier else None, to_day(facts.fresh_from)
    failing = test.failing(fresh_from)
    if floor.page == "every_breach":
        failing = [each for each in failing if each.last == test.delay.today]
        failing = failing or test.breached(fresh_from, all_fresh=recovery is not None)
    opened_on = earlier.opened_on if earlier and not recovery else None
    named = _named(earlier) if earlier and opened_on else []
    recovered, waiting = _recovery(test.opposite, named, to_day(opened_on) + 1) if opened_on else ([], [])
    if failing:
        figures = _failing(test, failing, named)
        opened_on = opened_on or to_date(max(each.last for each in failing))
        return "failing", replace(facts, opened_on=opened_on, unrecovered=_others(waiting, figures)), figures
    if opened_on and not waiting:
        figures = tested_figures(test.opposite, recovered)
        # An estimate can be wrong, so the labels that those days still lack may open another alert.
        settled = (to_day(each.since) if each.estimated else to_day(each.until) + 1 for each in figures)
        return "recovered", replace(facts, fresh_from=to_date(max(settled, default=to_day(opened_on) + 1))), figures
    if waiting and (figures := _still_open(test, waiting)):
        facts = replace(facts, waiting=True, opened_on=opened_on, unrecovered=_others(named, figures))
        return "unproven", facts, figures
    if not describe_quiet:
        return "unproven", facts, []
    since = to_day(recovery.figure.since) if recovery and recovery.figure else FIRST_DAY
    if test.opposite is not test:
        test = test.opposite
        test.failing(fresh_from)
    for longest in (LATEST_DAYS, 3 * LATEST_DAYS):
        stretches, met = test.latest(since, longest)
        figures = shown_figures(test, _up_to_date(test, stretches))
        if met.all() or any(misses(floor, each.value) or each.bounded == "undecided" for each in figures):
            break
    few = dict(zip(test.segments, (~met).tolist(), strict=True))
    # The worst value to show is not that of a segment with three cases.
    scarce = {each.segment: few[each.segment] and each.cases < MIN_CASES for each in figures}
    sign = 1 if floor.max is None else -1
    figures.sort(key=lambda each: (scarce[each.segment], each.bounded == "worst", sign * each.value))
    too_few = not figures or few[figures[0].segment] or figures[0].bounded == "undecided"
    return "unproven", replace(facts, too_few=too_few), figures


def _up_to_date(test: FloorTest, stretches: list[Stretch]) -> list[Stretch]:
    """An estimate is said to hold since its first day, so it takes in the days that no label has reached yet."""
    _, estimated = test.value(test.within(stretches))
    return [
        each._replace(last=whole.last) if estimated[each.group] and (whole := test.since(*each[:3])) else each
        for each in stretches
    ]


def _named(firing: FloorFacts) -> list[FloorFigure]:
    """The figure of the whole model, or of each segment that an alert has named."""
    return [*(firing.segments or filter(None, [firing.figure])), *(firing.unrecovered or [])]


def _others(figures: list[FloorFigure], shown: list[FloorFigure]) -> list[FloorFigure]:
    segments = {each.segment for each in shown}
    return [each for each in figures if each.segment not in segments]


def _recovery(test: FloorTest, named: list[FloorFigure], since: int) -> tuple[list[Stretch], list[FloorFigure]]:
    """Of all that an alert has named, what has recovered and what has not."""
    groups = {segment: group for group, segment in enumerate(test.segments)}
    over, active = test.recovered(since), test.active(LATEST_DAYS)
    recovered, waiting = [], []
    for figure in named:
        group, evidence = groups.get(figure.segment), figure.evidence or figure
        if group is None or (test.floor.each and not active[group]):
            # Gone for as long as evidence counts while other values go on, as after a rollback.
            if not active.any():
                waiting.append(figure)
        elif group in over:
            recovered.append(over[group])
        elif test.withdrawn(was := Stretch(group, *evidence.days, "withdrawn"), evidence.cases):
            recovered.append(was)
        else:
            waiting.append(figure)
    return recovered, waiting


def _failing(test: FloorTest, failing: list[Stretch], named: list[FloorFigure]) -> list[FloorFigure]:
    """An estimate covers all the days since the drop began. The rule's own go under `evidence`."""
    stretches = {test.segments[each.group]: each for each in failing}
    began = {each.segment: each.began for each in named if each.began}
    evidence = {}
    for own in tested_figures(test, failing):
        segment, stretch = own.segment, stretches[own.segment]
        began[segment] = min(own.since, began.get(segment, own.since))
        evidence[segment] = Window(since=own.since, until=own.until, value=own.value, cases=own.cases)
        if own.estimated and stretch.reason == "run":
            stretches[segment] = test.since(stretch.group, to_day(began[segment]), stretch.last) or stretch
    shown = shown_figures(test, [stretches[segment] for segment in evidence])
    return [replace(each, began=began[each.segment], evidence=evidence[each.segment]) for each in shown]


def _still_open(test: FloorTest, waiting: list[FloorFigure]) -> list[FloorFigure]:
    """What has not recovered, over the days since its drop began."""
    was = {each.segment: each for each in waiting if each.segment in test.segments}
    stretches = [
        test.since(test.segments.index(segment), to_day(each.began), to_day(each.evidence.until))
        for segment, each in was.items()
        if each.began and each.evidence
    ]
    return [
        replace(each, began=was[each.segment].began, evidence=was[each.segment].evidence)
        for each in shown_figures(test, [*filter(None, stretches)])
    ]
