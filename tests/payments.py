"""Simulated payments that production approves, reviews and blocks."""

import numpy as np
import pandas as pd

NOW = "2026-03-11T06:00Z"
THREE_WAYS = {"flagged": ["review", "block"], "unlabelled": "negative"}
HOLDOUT = {"column": "let_through", "rate": 0.05}


def payments(days=10, missed=15):
    """Each day: 15 frauds approved, 45 frauds and 40 good payments reviewed, 40 frauds blocked, 2 of them let through.

    Recall is 0.85 and precision 0.68.
    """
    kinds = [("approve", 0.1, 0, 200), ("approve", 0.2, 1, missed), ("review", 0.6, 1, 45), ("review", 0.6, 0, 40)]
    day = [(*kind, False) for *kind, many in kinds for _ in range(many)]
    day += [("block", 0.95, 1, n < 2) for n in range(40)]
    rows = pd.DataFrame(day * days, columns=["predicted", "score", "fraud", "let_through"])
    made = pd.Timestamp("2026-03-11T12:00") - pd.to_timedelta(days - rows.index // len(day), "D")
    return rows.assign(id=rows.index, timestamp=made, amount=10, country=np.where(rows.index % 2, "DE", "FR"))


def labelled(rows, holdout=True):
    """Analysts judge what is reviewed, and frauds that get through charge back."""
    through = (rows.predicted == "approve") | (rows.let_through & holdout)
    seen = (rows.predicted == "review") | (through & (rows.fraud == 1))
    return rows.assign(label=rows.fraud.astype("Int64").where(seen))


def shadowed(size, seed):
    """Production blocks on one score and lets a tenth through. The shadow has another, and a threshold for each row."""
    rng = np.random.default_rng(seed)
    fraud = rng.random(size) < 0.3
    live, shadow = (np.clip(rng.normal(0.3 + 0.35 * fraud, 0.15), 0, 1).round(2) for _ in range(2))
    action = np.select([live >= 0.7, live >= 0.5], ["block", "review"], "approve")
    let_through = (action == "block") & (rng.random(size) < 0.1)
    rows = {"id": np.arange(size), "score": shadow, "review_at": rng.choice([0.45, 0.55], size), "done": action}
    rows["timestamp"] = pd.Timestamp("2026-03-01") + pd.to_timedelta(rng.integers(0, 864_000, size), "s")
    seen = (action == "review") | (fraud & ((action == "approve") | let_through))
    return pd.DataFrame(rows).assign(
        let_through=let_through, label=pd.Series(fraud * 1, dtype="Int64").where(seen)
    ), fraud
