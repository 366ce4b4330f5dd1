"""Writes what the card fraud guide's simulated company has at a time: python simulate.py 2026-05-01T08:00"""

import math
import random
import sys
from datetime import datetime, timedelta
from pathlib import Path

now, rng = datetime.fromisoformat(sys.argv[1]), random.Random(1)
attack, retrain = datetime(2026, 5, 4), datetime(2026, 5, 22)
markets = [("DE", "EUR", 1), ("FR", "EUR", 1), ("GB", "GBP", 0.85), ("JP", "JPY", 160)]
payments = ["payment_id,scored_at,p_fraud,decision,let_through,amount,currency,country"]
reviews, chargebacks = [], []
for n in range(100_000):
    at = datetime(2026, 1, 1) + timedelta(seconds=144 * n)
    if at >= now:
        break
    (country, currency, rate), fraud = rng.choice(markets), rng.random() < 0.15
    evades = country == "GB" and attack <= at < retrain
    score = round(1 / (1 + math.exp(-rng.gauss((-1 if evades else 2.6) if fraud else -2, 1.5))), 3)
    decision = "block" if score >= 0.98 else "review" if score >= 0.7 else "approve"
    let_through = decision == "block" and rng.random() < 0.1
    amount = rng.lognormvariate(4, 0.6) * rate
    payments.append(f"p{n},{at},{score},{decision},{let_through},{amount:.2f},{currency},{country}")
    if decision == "review":
        reviews.append((at + timedelta(hours=rng.randint(1, 24)), f"p{n},{'fraud' if fraud else 'legitimate'}"))
    elif fraud and (decision == "approve" or let_through):
        chargebacks.append((at + timedelta(days=round(rng.triangular(2, 40, 8))), f"p{n}"))


def known(rows):
    return [f"{row},{at}" for at, row in sorted(rows) if at < now]


files = {
    "payments.csv": payments,
    "reviews.csv": ["payment_id,verdict,reviewed_at", *known(reviews)],
    "chargebacks.csv": ["payment_id,received_at", *known(chargebacks)],
}
for name, lines in files.items():
    Path(name).write_text("\n".join(lines) + "\n")
