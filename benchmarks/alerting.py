"""False alerts and days to alert on simulated fraud, against a floor of 0.80 with healthy recall at 0.85.

Run `python -m benchmarks.alerting`. The rule was tuned with `--seed 1`; the default seed is for reporting.
"""

from datetime import timedelta
from functools import partial

import numpy as np

from benchmarks.scenarios import HISTORY, Scenario
from benchmarks.simulation import HEALTHY, Pager, Prompt, arguments, confusion, mean, model, morning, rate, table

YEAR, LONGEST_WAIT = 365, 120
AT_ONCE = partial(Scenario, late=False)
LABELS = [
    ("Late", Scenario(200)),
    ("Late", Scenario(30)),
    ("Late, cards", Scenario(200, "cards")),
    ("Late, rings", Scenario(200, "rings")),
    ("Late, with a second, monthly feed", Scenario(200, monthly_feed=True)),
    ("At once", AT_ONCE(30)),
    ("At once", AT_ONCE(10)),
    ("At once, cards", AT_ONCE(200, "cards")),
    ("At once, cards", AT_ONCE(30, "cards")),
    ("At once, rings", AT_ONCE(200, "rings")),
]
DISRUPTIONS = [
    ("At once, hourly runs", AT_ONCE(30, hourly=True)),
    ("Late, hourly runs", Scenario(30, hourly=True)),
    ("Late, weekly batches", Scenario(200, weekly=True)),
    ("Late, weekly batches", Scenario(30, weekly=True)),
    ("Late, the median delay drifts to 14 days", Scenario(200, drift_to=14)),
    ("Late, the median delay drifts to 14 days", Scenario(30, drift_to=14)),
    ("Late, the median delay drifts to 30 days", Scenario(200, drift_to=30)),
    ("Late, two 10-day holidays a year", Scenario(200, holiday=True)),
    ("Late, two review backlogs a year", Scenario(200, backlog=True)),
    ("The same, for a floor on precision", Scenario(200, backlog=True, metric="precision")),
    ("Late, two fourfold peaks a year", Scenario(200, peak=True)),
    ("At once, cards, two fourfold peaks a year", AT_ONCE(200, "cards", peak=True)),
    ("Precision, half of the reviews slow twice a year", Scenario(200, slow_half=True, metric="precision")),
    ("Precision, half of the reviews slow twice a year", Scenario(30, slow_half=True, metric="precision")),
]


def live(rng, scenario: Scenario, world, pager: Pager, days):
    """Every run of these days, yielding the time of each in days."""
    for day in days:
        for part, known in scenario.runs(rng, world, day):
            pager.run(known, morning(day) + timedelta(days=part), describe_quiet=False)
            yield day + part


def false_alerts(rng, scenario: Scenario, years: int) -> str:
    """Each year follows a history of its own."""
    alerts = 0
    for _ in range(years):
        pager, world = Pager(), scenario.draw(rng, np.full(HISTORY + YEAR, HEALTHY))
        list(live(rng, scenario, world, pager, range(HISTORY, HISTORY + YEAR)))
        alerts += len(pager.alerts)
    return rate(alerts, years)


def until_alerted(rng, scenario: Scenario, dropped: float) -> float:
    """The drop starts on any day of the year."""
    start, pager = HISTORY + int(rng.integers(YEAR)), Pager()
    world = scenario.draw(rng, np.repeat([HEALTHY, dropped], [start, LONGEST_WAIT]))
    times = live(rng, scenario, world, pager, range(start, start + LONGEST_WAIT))
    return next((time - start for time in times if pager.firing), LONGEST_WAIT)


def falsely_green(rng, trials: int) -> str:
    """A model at a steady 0.87 with 30 positives a day, on the last of 120 days against a floor of 0.90."""
    green = 0
    for _ in range(trials):
        world = Prompt(model({"metric": "recall", "min": 0.9}), confusion(rng, 30, np.full(120, 0.87)))
        pager = Pager()
        list(pager.daily(world, range(1, 120)))
        facts = pager.run(world.on(120), morning(120)).facts
        green += not pager.firing and not facts.too_few and facts.figure.value >= 0.9
    return f"{green} times in {trials}"


def main() -> None:
    given = arguments(__doc__)

    def rows(cases, number: int, years: int, trials: int):
        for place, (name, scenario) in enumerate(cases):
            if given.only in name:
                rng, more = np.random.default_rng([given.seed, number, place]), 1 if scenario.late else 4
                drops = range(given.scaled(trials * more))
                waits = [until_alerted(rng, scenario, 0.7) for _ in drops]
                alerts = false_alerts(rng, scenario, given.scaled(years * more // (3 if scenario.hourly else 1)))
                yield [name, str(scenario.positives), alerts, mean(waits)]

    columns = ["Labels", "Positives a day", "False alerts a year", "Days to alert at 0.70"]
    table("Kinds of label", columns, rows(LABELS, 0, 20, 100))
    table("Disruptions", columns, rows(DISRUPTIONS, 1, 9, 20))
    if not given.only:
        green = falsely_green(np.random.default_rng(given.seed), given.scaled(100))
        print(f"\nA model at 0.87 reads as meeting a floor of 0.90 {green}.")


if __name__ == "__main__":
    main()
