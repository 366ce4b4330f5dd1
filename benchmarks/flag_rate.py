"""How often `flag_rate` alerts on a healthy model, and how soon on a broken one.

    python -m benchmarks.flag_rate [--segments] [--seed N] [--years N] [--trials N] [--replay FILE ...]

Traffic is simulated and seeded, and goes through the product's own `judge`. `--replay` also loads files
of predictions (timestamp and score columns, threshold 0.5), and judges them hour by hour and day by day.
`--segments` simulates countries, one of which fails, and counts `no_data` too.
"""

import argparse
import json
import tempfile
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path

import numpy as np

from benchmarks import countries
from benchmarks.countries import START
from monitor import Monitor
from monitor.alerts.alert import SEGMENTS
from monitor.alerts.freshness import Health
from monitor.alerts.judge import judge
from monitor.config import Model
from monitor.days import HOUR, to_date, to_moment
from monitor.evaluate.plan import BY_BAND, BY_HOUR, LOWEST, NONE, UNSCORED, Plan
from monitor.evaluate.tallies import MemoryTallies, Tallies

WARM_DAYS = 35


@dataclass(frozen=True)
class Traffic:
    name: str
    volume: float = 1000
    """Predictions an hour."""
    share: float = 0.02
    daily_swing: float = 0.0
    """The standard deviation of the share's logarithm from day to day."""
    hourly_swing: float = 0.0
    weekend: float = 1.0
    """How many times higher the share is on two days of the week."""
    night: float = 1.0
    """The same for six hours of each day, when volume is as many times lower."""
    threshold_change: float = 1.0
    """How many times as much a new threshold flags. It is switched every 60 days."""


SCENARIOS = (
    Traffic("20 flagged an hour"),
    Traffic("day and night differ 4 times", night=4),
    Traffic("weekends 3 times higher", weekend=3),
    Traffic("swings 20% by day, 20% by hour", daily_swing=0.2, hourly_swing=0.2),
    Traffic("the same at 2,000 an hour", volume=100_000, daily_swing=0.2, hourly_swing=0.2),
    Traffic("1 flagged an hour", volume=50),
    Traffic("40% flagged", volume=50, share=0.4, daily_swing=0.1),
    Traffic("dated threshold changes, 3 times", threshold_change=3),
)
FAULTS = ("stops flagging", "flags a third", "flags 4 times", "scores stick", "30% unscored")


def simulate(traffic, days, rng, fault=None, during=(0, 0)):
    """A model's hourly and band tallies. `during` are the hours of the fault, from the start."""
    hour = np.arange(days * 24)
    day, broken = hour // 24, (hour >= during[0]) & (hour < during[1])
    night = np.where(hour % 24 < 6, traffic.night, 1)
    share = traffic.share * night * np.where(day % 7 >= 5, traffic.weekend, 1)
    share *= np.exp(rng.normal(0, traffic.daily_swing, days)[day] + rng.normal(0, traffic.hourly_swing, len(hour)))
    factor = {"stops flagging": 0, "flags a third": 1 / 3, "flags 4 times": 4, "scores stick": 0}.get(fault, 1)
    share = np.minimum(share * np.where(broken, factor, 1), 1)
    volume = rng.poisson(traffic.volume / night)
    unscored = rng.binomial(volume, 0.3 * broken * (fault == "30% unscored"))
    high = rng.binomial(volume - unscored, share)
    middle = rng.binomial(volume - unscored - high, share * (traffic.threshold_change - 1))
    low = volume - unscored - high - middle
    stuck = broken * (fault == "scores stick")
    parts = []
    for tier, n, mean, variance in (
        (0.8, high, 0.9, 0.001),
        (0.5, middle, 0.65, 0.001),
        (LOWEST, low, np.where(stuck, 0.25, 0.1), np.where(stuck, 0, 0.005)),
        (UNSCORED, unscored, 0, 0),
    ):
        sums = np.stack([n, n, n, 0 * n, 0 * n, n * mean, n * (mean**2 + variance * (n > 1))], axis=1)
        none = np.full(len(hour), NONE)
        parts.append(Tallies(START + day, hour % 24, np.full(len(hour), tier), none, none, sums)[n > 0])
    switches = range(0, days if traffic.threshold_change > 1 else 1, 60)
    dated = {to_date(START + each): (0.8, 0.5)[each // 60 % 2] for each in switches}
    model = Model.model_validate({"predictions": [], "threshold": dated, "thresholds": [0.5]})
    tallies = Tallies.joined(parts)
    # Tiers stand in for bands, which only the check of stuck scores reads.
    return MemoryTallies("simulated", model, Plan.of(model, "UTC"), {BY_HOUR: tallies, BY_BAND: tallies})


def replay(tallied, ends, newest=None):
    """Judge as each of these hours since 1970 begins, yielding the hour and the `flag_rate` change."""
    latest = {}
    for end in ends:
        now = to_moment(end * HOUR) - timedelta(microseconds=1)
        for change in judge(tallied, Health(to_moment(0), newest(now) if newest else now), latest, now):
            latest[change.alert.kind, change.alert.key] = change.alert
            if change.alert.kind == "flag_rate" and change.event != "updated":
                yield end, change


def false_pages(traffic, years, step):
    days = round(365 * years)
    tallied = simulate(traffic, days, np.random.default_rng(1))
    changes = replay(tallied, range(START * 24 + step, (START + days) * 24, step))
    return sum(change.event == "opened" for _, change in changes) / years


def hours_to_page(traffic, fault, trials):
    """For each trial, the hourly runs until the page, or infinity if none came in two days."""
    rng, waits = np.random.default_rng(2), []
    for _ in range(trials):
        onset = WARM_DAYS * 24 + int(rng.integers(7 * 24))
        tallied = simulate(traffic, WARM_DAYS + 10, rng, fault, (onset, onset + 48))
        onset += START * 24
        paged = next(replay(tallied, range(onset + 1, onset + 49)), None)
        waits.append(paged[0] - onset if paged else np.inf)
    return np.array(waits)


def daily_alerts(tallied, first, last):
    """Judge an hour after each of these days from the start has ended, yielding the day and each change."""
    latest, hours = {}, tallied.groupings[BY_HOUR]
    filled = np.unique(hours.day * 24 + hours.value)
    for day in range(first, last + 1):
        end = (START + day + 1) * 24
        now, newest = to_moment((end + 1) * HOUR), to_moment((filled[filled < end][-1] + 1) * HOUR - 1)
        known = replace(
            tallied, groupings={by: each[each.day <= START + day] for by, each in tallied.groupings.items()}
        )
        for change in judge(known, Health(to_moment(0), newest), latest, now):
            latest[change.alert.kind, change.alert.key] = change.alert
            if change.event != "updated":
                yield day, change


def days_to_alert(business, fault, country, trials, rng):
    """For each trial, the daily runs from a fault at any hour until an alert opens, or infinity after a week."""
    waits = []
    for _ in range(trials):
        onset = WARM_DAYS * 24 + int(rng.integers(7 * 24))
        tallied = countries.simulate(business, WARM_DAYS + 15, rng, fault, (onset, onset + 8 * 24), [country])
        opened = (
            day for day, change in daily_alerts(tallied, onset // 24, onset // 24 + 6) if change.event == "opened"
        )
        waits.append(next(opened, np.inf) + 1 - onset // 24)
    return np.array(waits)


def measure_segments(years, trials, seed):
    if years:
        print(f"False alerts a year with daily runs, over {years:g} years each\n{'':36}   segments  whole model")
        for business in countries.BUSINESSES:
            days = round(365 * years)
            changes = daily_alerts(countries.simulate(business, days, np.random.default_rng(seed)), 0, days - 1)
            keys = [change.alert.key.startswith(SEGMENTS) for _, change in changes if change.event == "opened"]
            print(f"{business.name:36}{sum(keys) / years:11.1f}{keys.count(False) / years:13.1f}", flush=True)
    for country in ("BR", "JP") if trials else ():
        share = countries.COUNTRIES[country][0]
        print(f"\nDaily runs to the alert, median / worst of {trials} trials, for {share:.0%} of the traffic")
        print(f"{'':36}" + "".join(f"{fault:>16}" for fault in countries.FAULTS))
        for business in countries.BUSINESSES:
            rng = np.random.default_rng(seed)
            waits = (days_to_alert(business, fault, country, trials, rng) for fault in countries.FAULTS)
            print(f"{business.name:36}{_cells(waits)}", flush=True)


def _cells(waits):
    return "".join(f"{f'{np.median(each):g} / {each.max():g}':>16}" for each in waits)


def replay_file(path):
    with tempfile.TemporaryDirectory() as folder:
        config = Path(folder, "monitor.yaml")
        model = {"predictions": str(path.resolve()), "threshold": 0.5}
        config.write_text(json.dumps({"models": {"replayed": model}}))
        with Monitor(config) as monitor:
            monitor.run()
            with monitor.histories() as (history,):
                first, last = history.span()
                for name, step in (("hourly", 1), ("daily", 24)):
                    changes = replay(history, range(first * 24 + step, last * 24 + 25, step), history.newest)
                    pages = [change.alert for _, change in changes if change.event == "opened"]
                    print(f"{path}, {last - first + 1} days, {name}: {len(pages)} pages")
                    for alert in pages:
                        print(f"  {alert.summary}. {alert.details[0]}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--years", type=float, default=2, help="of healthy traffic for each scenario")
    parser.add_argument("--trials", type=int, default=40, help="of each fault")
    parser.add_argument("--replay", type=Path, nargs="*", default=[])
    parser.add_argument("--segments", action="store_true")
    parser.add_argument("--seed", type=int, default=1, help="for --segments")
    given = parser.parse_args()
    if given.segments:
        measure_segments(given.years, given.trials, given.seed)
        return
    if given.years:
        print(f"False pages a year, over {given.years:g} years each\n{'':36}hourly runs  daily runs")
        for traffic in SCENARIOS:
            hourly, daily = (false_pages(traffic, given.years, step) for step in (1, 24))
            print(f"{traffic.name:36}{hourly:11.1f}{daily:12.1f}", flush=True)
    if given.trials:
        print(f"\nHourly runs to the page, median / worst of {given.trials} trials (inf: none in 48 hours)")
        print(f"{'':36}" + "".join(f"{fault:>16}" for fault in FAULTS))
        for traffic in SCENARIOS[:-1]:
            waits = (hours_to_page(traffic, fault, given.trials) for fault in FAULTS)
            print(f"{traffic.name:36}{_cells(waits)}", flush=True)
    for path in given.replay:
        replay_file(path)


if __name__ == "__main__":
    main()
