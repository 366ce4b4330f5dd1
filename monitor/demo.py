"""A simulated fraud model and spam model to try the product on.

The spam model is healthy. The fraud model has begun to miss frauds in one country, and few of
their chargebacks have come in, so its recall as seen so far still looks fine.
"""

from datetime import datetime, timedelta
from importlib.resources import files
from pathlib import Path

import numpy as np
import pandas as pd

from monitor.errors import UsageError

SEED = 7
DAYS = 210
INCIDENT_DAYS = 21
INCIDENT_COUNTRY = "BR"
_WRITTEN = (
    "payments.parquet",
    "reviews.csv",
    "chargebacks.csv",
    "mail.csv",
    "monitor.db",
    "monitor.db-wal",
    "monitor.db-shm",
)


def write_demo(folder: Path, now: datetime) -> Path:
    """Write the data as it would stand at `now`, and return the config's path."""
    config, text = folder / "monitor.yaml", (files("monitor.templates") / "demo" / "monitor.yaml").read_text()
    try:
        is_ours = config.is_file() and config.read_bytes().startswith(text.partition("\n")[0].encode())
        if not is_ours and any((folder / name).exists() for name in (config.name, *_WRITTEN)):
            raise UsageError(f"{folder} has files that the demo would overwrite. Name a new folder: monitor demo DIR.")
        folder.mkdir(parents=True, exist_ok=True)
        for name in _WRITTEN:
            (folder / name).unlink(missing_ok=True)
        config.write_text(text)
        rng = np.random.default_rng(SEED)
        _write_fraud(folder, rng, now)
        _write_spam(folder, rng, now)
    except OSError as error:
        raise UsageError(f"{folder}: {error.strerror}. Name a folder that can be written to.") from None
    return config


def _times(rng: np.random.Generator, now: datetime, a_day: int) -> pd.Series:
    seconds_ago = np.sort(rng.integers(1, DAYS * 86_400, DAYS * a_day))[::-1]
    return pd.Series(pd.Timestamp(now).floor("s") - pd.to_timedelta(seconds_ago, unit="s"))


def _scores(rng: np.random.Generator, centre: np.ndarray) -> np.ndarray:
    scores: np.ndarray = np.round(1 / (1 + np.exp(-rng.normal(centre, 1.5))), 4)
    return scores


def _write_fraud(folder: Path, rng: np.random.Generator, now: datetime) -> None:
    at = _times(rng, now, 2000)
    size = len(at)
    country = rng.choice(["US", "GB", "DE", "FR", "MX", INCIDENT_COUNTRY], size, p=[0.3, 0.15, 0.12, 0.1, 0.08, 0.25])
    fraud = rng.random(size) < 0.08
    evades = (country == INCIDENT_COUNTRY) & (at > now - timedelta(days=INCIDENT_DAYS))
    payments = pd.DataFrame(
        {
            "payment_id": [f"pay_{number:07}" for number in range(size)],
            "scored_at": at,
            "p_fraud": _scores(rng, np.where(fraud, np.where(evades, -0.2, 2.5), -2.3)),
            "amount": np.round(rng.lognormal(np.where(fraud, 4.6, 3.8), 0.9), 2),
            "country": country,
            "channel": rng.choice(["web", "app", "phone"], size, p=[0.55, 0.35, 0.1]),
        }
    )
    payments.to_parquet(folder / "payments.parquet")
    flagged, ids = payments["p_fraud"] >= 0.7, payments["payment_id"]
    reviewed = at + pd.to_timedelta(rng.exponential(0.8, size), unit="D").floor("s")
    reviews = pd.DataFrame(
        {"payment_id": ids, "verdict": np.where(fraud, "fraud", "legitimate"), "reviewed_at": reviewed}
    )
    reviews[flagged & (reviewed <= now)].to_csv(folder / "reviews.csv", index=False)
    charged = at + pd.to_timedelta(np.minimum(rng.lognormal(np.log(20), 0.6, size), 89), unit="D").floor("s")
    chargebacks = pd.DataFrame({"payment_id": ids, "received_at": charged})
    chargebacks[fraud & ~flagged & (charged <= now)].to_csv(folder / "chargebacks.csv", index=False)


def _write_spam(folder: Path, rng: np.random.Generator, now: datetime) -> None:
    at = _times(rng, now, 400)
    spam = rng.random(len(at)) < 0.3
    mail = {"id": range(len(at)), "timestamp": at, "score": _scores(rng, np.where(spam, 2.6, -3.2))}
    pd.DataFrame(mail | {"label": np.where(spam, "spam", "ham")}).to_csv(folder / "mail.csv", index=False)
