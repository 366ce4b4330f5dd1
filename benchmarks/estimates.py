"""Estimates against the final figure, on simulated fraud whose misses come back weeks later.

Run `python -m benchmarks.estimates`. The model was tuned with `--seed 1`; the default seed is for reporting.
"""

import numpy as np

from benchmarks.scenarios import HISTORY, Scenario
from benchmarks.simulation import FIRST, HEALTHY, Pager, arguments, mean, morning, table
from monitor.evaluate.late.estimates import estimate

PERIOD, LONGEST_WAIT = 28, 120
# The true recall of the latest days, and how many of them are estimated.
STEADY, DROP = ([], PERIOD), ([0.7] * 14, PERIOD)
ROLLBACK = ([0.07] * 2 + [HEALTHY] * 14, 7)
CASES = [
    ("Recall", Scenario(200), STEADY),
    ("Recall", Scenario(30), STEADY),
    ("Recall, cards", Scenario(200, "cards"), STEADY),
    ("Recall, rings", Scenario(200, "rings"), STEADY),
    ("Recall, with a second, monthly feed", Scenario(200, monthly_feed=True), STEADY),
    ("Recall, weekly batches", Scenario(200, weekly=True), STEADY),
    ("Recall, the median delay drifts to 30 days", Scenario(200, drift_to=30), STEADY),
    ("Precision", Scenario(200, metric="precision"), STEADY),
    ("Recall, 14 days into a drop to 0.70", Scenario(200), DROP),
    ("Recall, 14 days into a drop to 0.70", Scenario(30), DROP),
    ("Recall of the second week after a two-day outage", Scenario(200), ROLLBACK),
    ("Recall, 20 days into a drop to 0.30", Scenario(200), ([0.3] * 20, PERIOD)),
    ("Recall, 20 days into a drop to 0.30", Scenario(30), ([0.3] * 20, PERIOD)),
]


def final_value(world, first: int, last: int, metric: str = "recall") -> float:
    tp, fp, fn, _ = world.counts[first : last + 1].sum(axis=0)
    return tp / (tp + (fn if metric == "recall" else fp))


def accuracy(rng, scenario: Scenario, latest: list[float], period: int, trials: int) -> list[str]:
    seen, errors, covered, widths = [], [], [], []
    for day in rng.integers(HISTORY + PERIOD, HISTORY + 365, trials).tolist():
        world = scenario.draw(rng, np.array([HEALTHY] * (day - len(latest)) + latest))
        final, known = final_value(world, day - period, day - 1, scenario.metric), world.on(day)
        days = FIRST + day - period, FIRST + day - 1
        value, low, high = np.ravel(estimate(known, morning(day), *days, scenario.metric, total=True))
        seen.append(abs(known.daily(*days).total().ratio(scenario.metric) - final))
        errors.append(abs(value - final))
        covered.append(100 * (low <= final <= high))
        widths.append(high - low)
    return [f"{np.mean(seen):.3f}", mean(errors, 4), mean(covered) + "%", f"{np.mean(widths):.3f}"]


def first_alert(rng, positives: int, dropped: float, trials: int) -> list[str]:
    """The figure that an alert opens with, against the final one of the same days."""
    errors, covered = [], []
    for _ in range(trials):
        world, pager = Scenario(positives).draw(rng, np.repeat([HEALTHY, dropped], [HISTORY, LONGEST_WAIT])), Pager()
        next(day for day in pager.daily(world, range(HISTORY + 1, HISTORY + LONGEST_WAIT)) if pager.firing)
        figure = pager.alerts[0].facts.figure
        final = final_value(world, *(day - FIRST for day in figure.days))
        errors.append(figure.value - final)
        covered.append(100 * ((figure.low or figure.value) <= final <= (figure.high or figure.value)))
    return [mean(errors, 3), mean(covered) + "%"]


def main() -> None:
    given = arguments(__doc__)
    rng, trials = np.random.default_rng(given.seed), given.scaled(150)
    table(
        f"The latest {PERIOD} days against their final figure",
        ["Figure", "Positives a day", "Error as seen", "Error", "Covered", "Width"],
        (
            [name, str(scenario.positives), *accuracy(rng, scenario, *latest, trials)]
            for name, scenario, latest in CASES
            if given.only in name
        ),
    )
    if given.only in "first alert":
        table(
            "A first alert's figure against the final one",
            ["Positives a day", "Recall", "Bias", "Covered"],
            ([str(n), f"{to:.2f}", *first_alert(rng, n, to, trials)] for n in (200, 30) for to in (0.7, 0.6)),
        )


if __name__ == "__main__":
    main()
