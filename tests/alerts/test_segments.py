"""One segment dies or stops, and a new version is deployed."""

import numpy as np
import pandas as pd
import pytest

from benchmarks import countries
from benchmarks.flag_rate import START, daily_alerts
from monitor import formatting
from monitor.alerts.freshness import Health
from monitor.alerts.judge import judge
from monitor.days import MICROSECOND, day_start
from tests.alerts.timeline import on

SHOPS = countries.BUSINESSES[0]
SIZES = {"DE": 500, "US": 400, "BR": 300}


def course(fault, during, last, where=("BR",), business=SHOPS):
    """(day, event, kind, summary) of each change, with daily runs from day 30."""
    tallied = countries.simulate(business, last + 1, np.random.default_rng(7), fault, np.multiply(during, 24), where)
    return [(day, c.event, c.alert.kind, c.alert.summary) for day, c in daily_alerts(tallied, 30, last)]


@pytest.mark.parametrize("business", countries.BUSINESSES, ids=lambda business: business.name)
def test_weekends_time_zones_and_holidays_are_quiet(business):
    assert course(None, (0, 0), 80, business=business) == []


@pytest.mark.parametrize(
    ("fault", "day", "kind", "said"),
    [
        ("scores 0.0", 32, "flag_rate", "in country BR, scores are stuck at 0"),
        ("stops flagging", 32, "flag_rate", "in country BR, 0% of predictions are flagged"),
        ("rows stop", 33, "no_data", "no predictions for country BR since 5 Nov 2024"),
    ],
)
def test_a_dead_country_opens_one_alert_that_names_it_and_resolves_once(fault, day, kind, said):
    opened, resolved = course(fault, (32, 35), 48)
    assert (opened[:3], resolved[:3]) == ((day, "opened", kind), (35, "resolved", kind))
    assert opened[3].startswith(said)


@pytest.mark.parametrize("fault", ["scores 0.0", "stops flagging", "rows stop"])
def test_a_fault_in_every_country_is_one_alert_about_the_model(fault):
    opened, resolved = course(fault, (32, 36), 48, countries.COUNTRIES)
    assert (opened[1], resolved[1]) == ("opened", "resolved")
    assert "country" not in opened[3]


def test_a_country_that_stays_dead_stays_open_and_no_second_alert_joins_it():
    for fault in ("scores 0.0", "rows stop"):
        assert [each[1] for each in course(fault, (32, 99), 85)] == ["opened"]


@pytest.mark.parametrize(
    ("age", "ended", "where", "said"),
    [
        (13, 0, ["BR"], "in country BR, 0% of predictions are flagged"),
        (24, 0, ["BR"], "in country BR, 0% of predictions are flagged"),
        (10, 0, countries.COUNTRIES, "0% of predictions are flagged"),
        (10, 3, ["BR"], None),
    ],
)
def test_a_first_run_finds_an_old_fall_that_still_lasts(age, ended, where, said):
    during = np.multiply((60 - age, 60 - ended), 24)
    tallied = countries.simulate(SHOPS, 60, np.random.default_rng(7), "stops flagging", during, where)
    now = day_start(START + 60, "UTC")
    opened = [change.alert for change in judge(tallied, Health(now, now - MICROSECOND), {}, now)]
    assert [alert.summary.partition(", against")[0] for alert in opened] == ([said] if said else [])
    assert all(f"It began on {formatting.day(START + 60 - age)}, before the first run." in a.details for a in opened)


def days(first, last, sizes=SIZES, share=0.1, **columns):
    """Unlabelled predictions of these days, both included, spread over their hours."""
    rng, parts = np.random.default_rng([first + 99, last + 99]), []
    for country, size in sizes.items():
        n = size * (last - first + 1)
        times = pd.Timestamp(on(first)) + pd.to_timedelta(np.linspace(0, last - first + 1, n, False), "D").round("s")
        scores = (rng.random(n) * 0.49 + 0.5 * (rng.random(n) < share)).round(4)
        parts.append(pd.DataFrame({"timestamp": times, "score": scores, "country": country} | columns))
    return pd.concat(parts).assign(currency=lambda rows: rows.country + "$")


def without(*names):
    return {name: size for name, size in SIZES.items() if name not in names}


@pytest.fixture
def shop(story):
    """With three weeks of history. `add` writes rows, and runs on the morning after the last of them."""

    def add(*parts, **model):
        rows, folder = pd.concat(parts), story.site.folder / "rows"
        folder.mkdir(exist_ok=True)
        rows.to_parquet(folder / f"{len(list(folder.iterdir()))}.parquet", index=False)
        story.configure(predictions={"path": "rows/*.parquet", "in_place": story.in_place}, **story.model | model)
        return story.run((rows.timestamp.max().date() - on(0)).days + 1)

    story.add, story.in_place, story.model = add, False, {"segments": ["country", "currency"]}
    return story


@pytest.mark.parametrize("in_place", [False, True])
def test_a_country_and_its_currency_share_one_alert(shop, in_place):
    shop.in_place = in_place
    dead = days(0, 0, {"BR": 300}).assign(score=0.0)
    assert shop.add(days(-21, -1), days(0, 0, without("BR")), dead) == ["pager opened flag_rate"]
    assert shop.messages[0]["facts"]["segments"] == [
        {"column": "country", "segment": "BR"},
        {"column": "currency", "segment": "BR$"},
    ]
    assert shop.add(days(1, 1), days(2, 3, without("BR"))) == ["pager opened no_data", "pager reminder flag_rate"]
    assert shop.alerts() == [("flag_rate", "firing"), ("no_data", "firing")]
    assert shop.add(days(4, 4)) == ["pager resolved flag_rate", "pager resolved no_data"]


def test_the_models_own_alert_names_the_segment_behind_it(shop):
    assert shop.add(days(-21, -1), days(0, 0, without("BR")), days(0, 0, {"BR": 300}, 0.9)) == [
        "pager opened flag_rate"
    ]
    assert any(line.startswith("In country BR, ") for line in shop.messages[0]["details"])


def test_a_retired_country_is_acknowledged_hides_no_later_outage_and_closes_in_two_weeks(shop):
    assert shop.add(days(-21, -1), days(0, 1, without("BR"))) == ["pager opened no_data"]
    assert shop.messages[0]["summary"] == "no predictions for country BR and currency BR$ since 2 Mar 2026"
    shop.call("ack", "fraud", day=2)
    assert shop.add(days(2, 5, without("BR")), days(6, 7, without("BR", "US"))) == ["pager opened no_data"]
    assert shop.add(days(8, 14, without("BR"))) == ["pager resolved no_data"] * 2
    assert shop.add(days(15, 15, without("BR"))) == []


def test_a_removed_column_closes_its_alert(shop):
    shop.add(days(-21, -1), days(0, 1, without("BR")))
    assert shop.add(days(2, 2, without("BR")), segments=[]) == ["pager resolved no_data"]


def test_a_value_that_is_renamed_is_no_outage(shop):
    assert shop.add(days(-21, -1), days(0, 2, without("BR") | {"Brazil": 300})) == []


@pytest.mark.parametrize(("share", "told"), [(0.03, []), (0.3, []), (0, ["pager opened flag_rate"])])
def test_a_new_version_has_a_level_of_its_own_unless_it_is_dead(shop, share, told):
    shop.model = {"segments": ["country"], "version": "v"}
    assert shop.add(days(-21, -1, v="7"), days(0, 2, share=share, v="8")) == told
    if told:
        assert "Version 8 went live on 2 Mar 2026." in " ".join(shop.messages[0]["details"])
        assert shop.add(days(3, 12, share=0, v="8")) == ["pager reminder flag_rate"]
        assert shop.add(days(13, 13, share=0.06, v="9")) == ["pager resolved flag_rate"]
    else:
        assert shop.add(days(3, 15, share=share, v="8")) == []
        # The old version's level is no excuse.
        assert shop.add(days(16, 16, share=0.1, v="8")) == ["pager opened flag_rate"]


def test_a_dead_canary_is_named_and_its_rollback_resolves_the_alert(shop):
    shop.model = {"version": "v"}
    canary = days(0, 1, {"DE": 300}, share=0, v="8")
    assert shop.add(days(-21, 1, v="7"), canary) == ["pager opened flag_rate"]
    assert shop.messages[0]["summary"].startswith("in v 8, 0% of predictions are flagged")
    assert shop.add(days(2, 2, v="7")) == ["pager resolved flag_rate"]


def test_a_new_scale_with_its_threshold_is_quiet_and_one_without_is_not(shop):
    rescaled = days(0, 1, share=0.04).assign(score=lambda rows: rows.score / 50)
    assert shop.add(days(-21, -1), rescaled, threshold={str(on(-99)): 0.5, str(on(0)): 0.01}) == []
    assert shop.add(rescaled, threshold={str(on(-99)): 0.5}) == ["pager opened flag_rate"]
