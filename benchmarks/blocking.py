"""Intervals and floor alerts against the hidden truth of simulated payments that are approved, reviewed and blocked.

python -m benchmarks.blocking [RUNS] [FIRST_SEED]
"""

import sys
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from monitor.alerts.rules.floor.rule import judge_floor
from monitor.config import Model
from monitor.config.model import Floor
from monitor.days import DAY, day_start
from monitor.evaluate.late.estimates import estimate
from monitor.evaluate.late.replay import as_known_on
from monitor.evaluate.plan import Plan
from monitor.evaluate.sql.aggregate import tally
from monitor.evaluate.sql.duck import Relation, duck_sql, fetch, open_duck, with_columns
from monitor.evaluate.tallies import MemoryTallies

FIRST, DAYS, A_DAY, PERIOD = 20_000, 240, 1000, 28
# Floors lie so far under the truth.
MARGIN = 0.05
# Each set-up's holdout rate, and whether the model is a shadow.
SET_UPS = {
    "Holdout of 5%": (0.05, False),
    "Holdout of 1%": (0.01, False),
    "Shadow, holdout of 5%": (0.05, True),
    "No holdout": (None, False),
    "Shadow, no holdout": (None, True),
}


def simulate(seed: int, rate: float | None, shadow: bool) -> tuple[MemoryTallies, pd.DataFrame]:
    """Verdicts on reviews take a day or so, and chargebacks about 20 days."""
    rng, size = np.random.default_rng(seed), DAYS * A_DAY
    fraud, ts = rng.random(size) < 0.1, FIRST * DAY + rng.integers(0, DAYS * DAY, size)
    live, other = (1 / (1 + np.exp(-rng.normal(np.where(fraud, 1.6, -2.5), 1.5))) for _ in range(2))
    action = np.select([live >= 0.88, live >= 0.5], ["block", "review"], "approve")
    let_through, reviewed = (action == "block") & (rng.random(size) < (rate or 0)), action == "review"
    delay = np.where(reviewed, rng.exponential(1, size), np.minimum(rng.lognormal(np.log(20), 0.5, size), 60))
    labelled = reviewed | (fraud & ((action == "approve") | let_through))
    rows = pd.DataFrame({"ts": ts, "score": other if shadow else live, "action": action, "let_through": let_through})
    rows["truth"] = pd.Series(fraud, dtype="Int64").where(labelled)
    rows["known_at"], rows["feed"] = ts + (delay * DAY).astype(np.int64), 1 + reviewed
    keys: dict[str, Any] = {"predictions": {"path": "-", "columns": {"action": "action"}}, "threshold": 0.5}
    keys |= {"flagged": ["review", "block"], "blocked": ["block"], "unlabelled": "negative"}
    model = Model(**keys, holdout=rate and {"column": "let_through", "rate": rate})
    plan = Plan.of(model, "UTC")
    with open_duck() as duck:
        duck.register("simulated", rows)
        query = tally(with_columns(Relation("simulated"), rows.columns), plan, (int(ts.min()), int(ts.max())))
        counted = fetch(duck, duck_sql(query)).drop_columns("newest")
    truth = pd.DataFrame({"day": ts // DAY, "fraud": fraud, "flagged": rows.score >= 0.5})
    return MemoryTallies.from_arrow("simulated", model, plan, counted), truth


def true_ratio(truth: pd.DataFrame, metric: str, first: int = FIRST, last: int = FIRST + DAYS) -> float:
    rows = truth[truth.day.between(first, last)]
    return float(rows.flagged[rows.fraud].mean() if metric == "recall" else rows.fraud[rows.flagged].mean())


def trials(seed: int, rate: float | None, shadow: bool) -> Iterator[tuple[str, float]]:
    whole, truth = simulate(seed, rate, shadow)
    for metric in ("recall", "precision"):
        for day in range(FIRST, FIRST + DAYS, 4):
            low, high = whole.daily(day, day).total().interval(metric)
            yield f"{metric}: final day held", low <= true_ratio(truth, metric, day, day) <= high
    floors = [Floor(metric=metric, min=true_ratio(truth, metric) - MARGIN) for metric in ("recall", "precision")]
    for last in range(FIRST + 99, FIRST + DAYS, PERIOD):
        known, now, first = as_known_on(whole, last), day_start(last + 1, "UTC"), last - PERIOD + 1
        for floor in floors:
            if final := estimate(known, now, first, last, floor.metric, total=True):
                value, low, high = (float(each[0]) for each in final)
                true = true_ratio(truth, floor.metric, first, last)
                yield f"{floor.metric}: estimate held", low <= true <= high
                yield f"{floor.metric}: estimate's width", high - low
                yield f"{floor.metric}: estimate's bias", value - true
            yield f"{floor.metric}: false alert", judge_floor(known, floor, now, None).verdict == "failing"


def main(runs: int = 20, first_seed: int = 1000) -> None:
    table = {}
    for name, set_up in SET_UPS.items():
        found = defaultdict(list)
        for seed in range(first_seed, first_seed + runs):
            for figure, value in trials(seed, *set_up):
                found[figure].append(value)
        table[name] = {figure: np.mean(values) for figure, values in sorted(found.items())}
    print(pd.DataFrame(table).round(3).to_string())


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
