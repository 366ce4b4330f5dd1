"""Writes what the spam guide's simulated provider has at a time, and plays its reviewers."""

import csv
import math
import random
import sys
from datetime import datetime, timedelta
from pathlib import Path

now, rng = datetime.fromisoformat(sys.argv[1]), random.Random(1)
wave = datetime(2026, 3, 24, 13), datetime(2026, 3, 24, 16)
mail, truth = ["message_id,timestamp,score,folder,sender"], {}
reports = {"inbox": [], "junk": []}
for tick in range(60_000):
    at = datetime(2026, 3, 1) + timedelta(minutes=tick)
    if at >= now:
        break
    for is_wave in [False] + [True] * 4 * (wave[0] <= at < wave[1]):
        spam, name = is_wave or rng.random() < 0.4, f"m{len(truth)}"
        sender = "prizes.example" if is_wave else rng.choice(["mail.example", "news.example", "shop.example"])
        score = round(1 / (1 + math.exp(-rng.gauss(-1.5 if is_wave else 2 if spam else -3, 1.5))), 3)
        folder, truth[name] = "junk" if score >= 0.5 else "inbox", "spam" if spam else "ham"
        mail.append(f"{name},{at},{score},{folder},{sender}")
        if spam != (folder == "junk") and rng.random() < 0.3:  # Users report three mistakes in ten.
            reports[folder].append((at + timedelta(minutes=rng.randint(1, 240)), name))


def write(name, lines):
    Path(name).write_text("\n".join(lines) + "\n")


write("mail.csv", mail)
for name, folder in [("reported-spam.csv", "inbox"), ("reported-not-spam.csv", "junk")]:
    write(name, ["message_id,reported_at", *(f"{id},{at}" for at, id in sorted(reports[folder]) if at < now)])
if Path("to-review.csv").exists():
    with Path("to-review.csv").open() as file:
        write("verdicts.csv", ["id,label", *(f"{row['id']},{truth[row['id']]}" for row in csv.DictReader(file))])
