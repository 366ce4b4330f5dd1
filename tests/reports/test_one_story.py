"""Every command, report, message and gauge agrees, on random simulated set-ups. STORIES=100 tries more of them."""

import json
import os
import re
from dataclasses import dataclass
from datetime import date, datetime

import numpy as np
import pandas as pd
import pytest
from prometheus_client.parser import text_string_to_metric_families

from monitor.clock import moment
from monitor.formatting import percent
from monitor.serve.app import create_app
from monitor.serve.runner import Runner
from tests.alerts.timeline import MONDAY, RECALL, at, on
from tests.delivery.receivers import html_of, text_of
from tests.payments import HOLDOUT, NOW, THREE_WAYS, labelled, payments

FLOOR = RECALL["min"]
# The first run loads the days before FIRST_RUN together. Any trouble starts after it.
FIRST_RUN, LAST_RUN, LOOK_EVERY = 35, 47, 4
COUNTRIES = ("DE", "FR")
DAY = r"\d+ \w{3} \d{4}"


@dataclass(frozen=True)
class SetUp:
    late: bool
    clump: int
    positives: int
    weighted: bool
    segment: dict
    """The keys that turn the floor on a segment."""
    recall: tuple[float, float, float]
    """Before, during and after the trouble."""
    trouble: tuple[int, int]

    @classmethod
    def draw(cls, seed):
        """Any few seeds in a row hold each choice of each kind."""

        def pick(kind, *choices):
            return choices[
                np.random.default_rng([kind, seed // len(choices)]).permutation(len(choices))[seed % len(choices)]
            ]

        start = FIRST_RUN + pick(0, 0, 1, 3)
        return cls(
            late=pick(1, True, True, False),
            clump=pick(2, 1, 3),
            positives=pick(3, 6, 30, 120),
            weighted=pick(4, False, False, True),
            segment=pick(5, {}, {}, {"segment": {"country": "DE"}}, {"each": "country"}),
            recall=pick(6, (0.9, 0.9, 0.9), (0.88, 0.7, 0.7), (0.9, 0.4, 0.4), (0.92, 0.1, 0.92), (0.83, 0.77, 0.77)),
            trouble=(start, start + pick(7, 2, 4)),
        )


def simulate(rng, setup):
    """The cases of a clump are caught or missed together, and labelled together."""
    day = np.repeat(np.arange(LAST_RUN), rng.poisson(3 * setup.positives / setup.clump, LAST_RUN))
    fraud, country = rng.random(len(day)) < 1 / 3, rng.choice(COUNTRIES, len(day))
    recall = np.array(setup.recall)[np.searchsorted(setup.trouble, day, side="right")]
    if setup.segment:
        recall = np.where(country == "DE", recall, setup.recall[0])
    flagged = rng.random(len(day)) < np.where(fraud, recall, 0.1)
    made = day + rng.random(len(day))
    known = made + setup.late * np.minimum(rng.lognormal(np.log(np.where(flagged, 0.5, 4)), 0.6), 14)
    cases = pd.DataFrame({"label": fraud.astype(int), "country": country, "day": day, "known": known.astype(int)})
    cases["score"] = (0.5 * flagged + 0.49 * rng.beta(1 + fraud, 2 - fraud)).round(4)
    cases["weight"] = rng.choice([1, 5], len(day), p=[0.8, 0.2]) if setup.weighted else 1
    for name, days in (("timestamp", made), ("labelled_at", known)):
        cases[name] = pd.Timestamp(MONDAY) + pd.to_timedelta(days, "D").floor("s")
    cases = cases.loc[cases.index.repeat(rng.geometric(1 / setup.clump, len(cases)))]
    return cases.assign(id=np.arange(len(cases)))


def deliver(site, setup, cases, first, last):
    """A nightly export of what became known on these days."""
    columns = ["id", "timestamp", "score", "country", *["weight"] * setup.weighted, *["label"] * (not setup.late)]
    site.write(f"predictions/{last}.csv", cases.loc[cases["day"].between(first, last), columns])
    if setup.late:
        frauds = cases[cases["known"].between(first, last) & (cases["label"] == 1)]
        site.write(f"frauds/{last}.csv", frauds[["id", "labelled_at"]])


def named_days(summary):
    """The first and last day that a sentence names. "Since" has no last."""
    days = [datetime.strptime(day, "%d %b %Y").date() for day in re.findall(DAY, summary)]
    return days[0], None if " since " in summary else days[-1]


def totals(site, setup, now, first, last=None):
    """What `metrics --total` gives, as (figure, low, high), for each group that the floor looks at."""
    asked = ["--from", first, *["--to", last] * bool(last), *["--by", "country"] * bool(setup.segment)]
    found = {}
    for row in site.list("metrics", "--total", "--now", now, *asked):
        name = "recall" if row.get("recall_estimate") is None else "recall_estimate"
        if row["live"] and row[name] is not None and row["segment"] in (None, *watched(setup)):
            found[row["segment"]] = (row[name], row[f"{name}_low"], row[f"{name}_high"])
    return found


def watched(setup):
    return setup.segment["segment"].values() if "segment" in setup.segment else COUNTRIES


def check_figure(site, setup, now, row):
    """A row of `status` or `alerts` has the figure and interval of `metrics`. Returns the interval's upper end."""
    summary = row["summary"]
    country = next((country for country in COUNTRIES if f"country {country}" in summary), None)
    value, low, high = totals(site, setup, now, *named_days(summary))[country]
    assert row["value"] == pytest.approx(value), summary
    if "estimated" in summary and low != high:
        assert f"{percent(value, FLOOR)} ({percent(low, FLOOR)} to {percent(high, FLOOR)})" in summary
    else:
        assert f" {percent(value, FLOOR)} " in summary
    return high


def floor_alerts(site, *command):
    return [row for row in site.list(*command) if row["kind"] == "floor"]


def lives(alerts):
    """The days on which each opened and resolved."""
    return [[row[end] and date.fromisoformat(row[end][:10]) for end in ("opened_at", "resolved_at")] for row in alerts]


def check_status(site, setup, day, alerts):
    now = at(day)
    (status,) = json.loads(site.call("status", "--now", now, "--format", "json", code=None).stdout)
    summary, firing = status["summary"], [alert for alert in alerts if alert["state"] == "firing"]
    shown = [(summary, status["value"])] * (status["floor_state"] == "alert")
    assert [(alert["summary"], alert["value"]) for alert in firing] == shown, now
    if status["value"] is None:
        assert status["floor_state"] != "ok"
        return status
    high = check_figure(site, setup, now, status)
    if status["floor_state"] == "ok":
        assert high >= FLOOR, summary
        # Days before a recovery are past, and the floor then names only those after it.
        recovered = bool(alerts) or setup.recall[1] < setup.recall[2]
        first = max(on(day - 28), named_days(summary)[0]) if recovered else on(day - 28)
        assert all(high >= FLOOR for _, _, high in totals(site, setup, now, first).values()), summary
    return status


def served(site, now):
    """The overview and the report for the days that the gauges cover, and the gauges."""
    runner = Runner(site.config, None, lambda: moment(now, "UTC"))
    client = create_app(runner).test_client()
    overview, report, gauges = (client.get(path).text for path in ("/?days=28", "/fraud.html?days=28", "/metrics"))
    runner.setup.database.close()
    samples = [sample for family in text_string_to_metric_families(gauges) for sample in family.samples]
    return overview, report, {each.labels.get("level", each.name): each.value for each in samples}


def check_reports(site, tab, mailbox, day, status):
    """What people see, against `status` and `metrics`."""
    now, level = at(day), status["state"]
    site.call("report", "--send", "--now", now)
    (mail,) = mailbox.take()
    overview, report, gauges = served(site, now)
    assert gauges[level] == 1 and gauges.get("monitor_floor_value") == status["value"]

    (row,) = (each for each in site.list("metrics", "--total", "--now", now, "--from", on(day - 28)) if each["live"])
    recall = row["recall"] if row.get("recall_estimate") is None else row["recall_estimate"]
    # A gauge cannot say "so far", so it is left out where the others do.
    is_unsettled = "Recall, 28 days, as seen" in overview
    assert gauges.get("monitor_recall") == (None if is_unsettled else pytest.approx(recall))
    assert is_unsettled == bool(re.search(r"Recall [\d.]+% so far", text_of(mail)))
    figure, titles = percent(recall, FLOOR if "in " not in status["floor"] else None), set()
    for markup in (overview, report, (site.folder / "reports/fraud.html").read_text()):
        tab.set_content(markup)
        titles.add(tab.locator(f"main .state.{level}").first.inner_text())
        assert tab.locator("main .state").first.get_attribute("class") == f"state {level}"
        if status["floor_state"] in ("alert", "under"):
            assert status["summary"] in tab.inner_text("main")
        if markup in (overview, report):
            assert figure in tab.locator(".figure, .tiles .big").first.inner_text()
    (title,) = titles
    tab.set_content(html_of(mail))
    for part in (tab.inner_text("body"), text_of(mail)):
        assert f"Now: {title}" in part and figure in part
        assert status["summary"] in part or status["floor_state"] not in ("alert", "under")


def check_messages(site, tab, hooks, mails, status):
    """An alert that has just opened says the same on each channel as in `status` and in the report."""
    (hook,), (mail,) = (
        [each for each in hooks if each["kind"] == "floor"],
        [m for m in mails if "Recall" in m["Subject"]],
    )
    assert (hook["summary"], hook["value"]) == (status["summary"], status["value"])
    for markup in (html_of(mail), (site.folder / "reports/fraud.html").read_text()):
        tab.set_content(markup)
        shown = tab.inner_text("body")
        assert [line for line in (hook["summary"], *hook["details"]) if line.replace("`", "") not in shown] == []


@pytest.fixture
def tab(browser):
    with browser.new_page(java_script_enabled=False) as opened:
        yield opened


@pytest.mark.parametrize("seed", range(int(os.environ.get("STORIES", 5))))
def test_all_outputs_tell_one_story(site, seed, tab, bot, mailbox, no_pages):
    setup, alerts = SetUp.draw(seed), []
    print(setup)
    cases = simulate(np.random.default_rng(seed), setup)
    late = {"labels": {"path": "frauds/*.csv", "every_row": "positive"}, "unlabelled": "negative"}
    channels = {"bot": {"type": "webhook", "url": bot.url}, "team": {"type": "email", "to": "ann@example.com"}}
    yearly = {"schedule": "0 0 1 1 *", "to": "team", "days": 28}
    top = {"smtp": mailbox.smtp, "channels": channels, "reports": [yearly]}
    keys = {"segments": ["country"], "floors": [RECALL | setup.segment], "costs": {"fp": 1, "fn": 20}}
    site.configure(top, **keys, **late if setup.late else {})

    for day in range(FIRST_RUN, LAST_RUN + 1):
        deliver(site, setup, cases, 0 if day == FIRST_RUN else day - 1, day - 1)
        site.run(at(day))
        before, alerts = alerts, floor_alerts(site, "alerts")
        hooks, mails, changed = bot.take(), mailbox.take(), lives(alerts) != lives(before)
        if (LAST_RUN - day) % LOOK_EVERY == 0 or changed:
            status = check_status(site, setup, day, alerts)
        if day == LAST_RUN or changed:
            check_reports(site, tab, mailbox, day, status)
        if len(alerts) > len(before):
            check_messages(site, tab, hooks, mails, status)

    replayed = lives(floor_alerts(site, "backtest", "--now", at(LAST_RUN)))
    # An alert from before the first run is one that no run could open, and it would bear on the later ones.
    if all(opened >= on(FIRST_RUN) for opened, _ in replayed):
        assert replayed == lives(alerts)
    if min(setup.recall) <= 0.4 and setup.positives >= 100:
        assert alerts


@pytest.mark.parametrize(("holdout", "said"), [(HOLDOUT, "54.8%"), (None, "between 39.1% and 54.8%")])
def test_all_outputs_agree_where_production_blocks(site, tab, bot, mailbox, holdout, said):
    channels = {"bot": {"type": "webhook", "url": bot.url}, "team": {"type": "email", "to": "ann@example.com"}}
    keys = THREE_WAYS | {"blocked": ["block"], "holdout": holdout, "floors": [RECALL]}
    site.configure({"smtp": mailbox.smtp, "channels": channels}, **keys)
    site.write("predictions/a.csv", labelled(payments(missed=70), holdout=bool(holdout)))
    site.run(NOW)
    (status,) = json.loads(site.call("status", "--now", NOW, "--format", "json", code=None).stdout)
    assert status["summary"].startswith(f"Recall is {said} since")
    check_messages(site, tab, bot.take(), mailbox.take(), status)
    overview, report, gauges = served(site, NOW)
    assert gauges["alert"] == 1 and status["summary"] in overview and status["summary"] in report
    # A gauge cannot hold bounds, and either end would pass for the figure.
    figure = pytest.approx(85 / 155) if holdout else None
    assert gauges.get("monitor_recall") == gauges.get("monitor_floor_value") == status["value"] == figure
