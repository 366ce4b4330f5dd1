"""Whatever the data and the config, a page is written and says nothing meaningless."""

import os
import random
import re
from datetime import datetime, timedelta

import pytest

from tests.reports.reading import hovers, source, text

NOW = datetime(2026, 6, 1, 12)


def odd_model(chance):
    pick, classes = chance.choice, chance.random() < 0.2
    low, high = pick([(0, 1), (0, 999), (-8, 8), (0, 1e-6)])
    names = ["a", "b", "c"] if classes else ["0", "1"]
    model = {"predictions": "a.csv", "segments": ["part"], "unlabelled": pick(["unknown", "as_predicted"])}
    metric = pick(["recall", "precision", "f1", "accuracy", "fpr", "fnr", "amount_recall"])
    floor = {"metric": metric, "max" if metric in ("fpr", "fnr") else "min": pick([0, 0.5, 0.9, 1])}
    floor |= pick([{}, {}, {"each": "part"}, {"segment": {"part": "x"}}, {"page": "every_breach"}])
    model |= pick([{}, {}, {"maturity_days": 20}, {"maturity_days": 0, "keep_days": 3}])
    if classes:
        model |= {"classes": names, "floors": floor | {"class": "c"}}
    else:
        model |= {"score_range": [low, high], "threshold": pick([(low + high) / 2, high * 3])}
        model |= pick([{}, {"unlabelled": "negative"}]) | pick([{}, {"costs": {"fp": 2, "fn": "amount"}}])
        model |= {"floors": floor | pick([{}, {}, {"threshold": high}])}
    columns = {
        "score": pick([[low, high, (low + high) / 2], [high], [high * 9], [low, ""]]),
        "label": pick([names, names, [*names, ""], names[:1], names[1:2], [""]]),
        "part": pick([["x", "y", ""], [""]]),
        "amount": pick([[0], [0.01, 5], [1e15, 1, ""]]),
    }
    columns |= {"predicted": names} if classes or chance.random() < 0.3 else {}
    columns |= pick([{}, {}, {"weight": [0.001, 50]}])
    ages, late = pick([[0], [1], [-5], [0, 3000], range(200), range(5, 60, 7), range(40)]), pick([0, 0, 25])
    rows = []
    for number in range(pick([1, 30, 1500])):
        made = NOW - timedelta(days=pick(ages), hours=1)
        known = made + timedelta(days=chance.uniform(0, late))
        row = {"id": number, "timestamp": made} | {name: pick(values) for name, values in columns.items()}
        rows.append(row | ({"labelled_at": known} if known < NOW else {"labelled_at": "", "label": ""}))
    return model, rows


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("seed", range(int(os.environ.get("SEEDS", 20))))
def test_odd_data_gives_a_sensible_page(site, seed):
    model, rows = odd_model(random.Random(seed))
    site.configure(top={"models": {"fraud": model}, "timezone": "Pacific/Auckland"})
    site.write("a.csv", rows)
    result = site.run(f"{NOW}Z", code=None)
    assert all("alert setup-" in line for line in result.stderr.splitlines()), result.output
    if random.Random(seed).choice([False, True]):
        site.call("report", "--now", f"{NOW}Z", "--from", "1970-01-02")
    shown = " ".join([text(site), text(site, "index.html"), *hovers(source(site))])
    assert not re.findall(r".{0,40}(?:\bnan\b|\binf\b|\bNone\b(?! is )|\s-0\b(?!\.)).{0,20}", shown)
    assert not re.findall(r'="[^"]*\bnan\b', source(site))
