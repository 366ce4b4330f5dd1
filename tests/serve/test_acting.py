"""What on-call can do from a report, and who may."""

import csv
import io
import re

import pytest

from tests.reports.reading import FLOORS, days_of_counts, hovers, words
from tests.site import day_of_counts

OURS = {"Sec-Fetch-Site": "same-origin"}
ANA = {"by": "Ana", "reason": "<b>rolling back</b>"}
PASSWORD = {"password": "open-sesame"}


@pytest.fixture
def site(site):
    """Recall is 90% in DE, and 20% in BR, which one day spells `br`."""
    site.configure(floors=FLOORS, segments=["country"])
    rows = days_of_counts("2026-03-01", 5, tp=18, fp=1, fn=2, tn=9, country="DE")
    rows += days_of_counts("2026-03-01", 4, tp=5, fp=2, fn=20, tn=3, country="BR")
    site.write("predictions/a.csv", rows + day_of_counts("2026-03-05", tp=5, fp=2, fn=20, tn=3, country="br"))
    return site


def listed(answer):
    return list(csv.DictReader(io.StringIO(answer.text)))


def test_an_alert_is_acknowledged_and_silenced_and_the_silence_lifted(site, visit):
    web = visit()
    (alert,) = site.list("alerts")
    for action, more in (("ack", {"alert": alert["id"]}), ("silence", {"for": "4h"})):
        answer = web.post(f"/fraud/{action}?days=7", data=ANA | more, headers=OURS)
        assert (answer.status_code, answer.location) == (303, "../fraud.html?days=7")
    shown = words(web.get("/fraud.html").text)
    assert "Acknowledged by Ana on 6 Mar 2026, 06:10 UTC: <b>rolling back</b>" in shown
    assert max(map(shown.index, ("Acknowledged by Ana", "silenced by Ana"))) < shown.index("What to do")
    assert "All alerts are silenced by Ana until 6 Mar 2026, 10:10 UTC" in shown
    web.post("/fraud/lift", data={"by": "Bo", "reason": "done", "silence": 1}, headers=OURS)
    assert "silenced" not in words(web.get("/fraud.html").text)
    assert [(row["event"], row["by"]) for row in site.list("log")] == [
        ("ack", "Ana"),
        ("silence", "Ana"),
        ("lift", "Bo"),
    ]


def test_only_our_own_complete_forms_change_anything(site, visit):
    web = visit()
    token = {"token": re.search(r'name="token" value="(.*?)"', web.get("/fraud.html").text)[1]}
    refused = [
        ("ack", ANA, {}, 403),
        ("ack", ANA | {"token": "guessé"}, {}, 403),
        ("ack", ANA | token, {"Sec-Fetch-Site": "cross-site"}, 403),
        ("ack", ANA | token, {"Sec-Fetch-Site": "same-site"}, 403),
        ("ack", ANA | {"by": " "}, OURS, 400),
        ("ack", ANA | {"reason": "\0"}, OURS, 400),
        ("ack", ANA | {"alert": "floor-0"}, OURS, 400),
        ("silence", ANA | {"for": "soon"}, OURS, 400),
        ("lift", ANA | {"silence": "9" * 30}, OURS, 400),
    ]
    for action, form, headers, status in refused:
        answer = web.post(f"/fraud/{action}", data=form, headers=headers)
        assert answer.status_code == status, form
        assert "Nothing was changed" in answer.text and 'href="../fraud.html"' in answer.text
    assert web.get("/fraud/ack", query_string=ANA | token).status_code == 405
    assert site.list("log") == []
    assert web.post("/fraud/ack", data=ANA | token).status_code == 303


@pytest.mark.parametrize(
    ("top", "headers", "allowed"),
    [
        ({}, {"X-Forwarded-For": "192.0.2.1"}, []),
        ({"report_url": "https://risk.example.com/"}, {}, []),
        ({"report_url": "https://risk.example.com/", "serve": {"allow": "act"}}, {}, ["act"]),
        ({"report_url": "https://risk.example.com/", "serve": PASSWORD}, {}, ["act", "cases"]),
        ({"serve": PASSWORD | {"allow": []}}, {}, []),
    ],
)
def test_readers_from_afar_need_the_password_or_the_configs_word(site, visit, top, headers, allowed):
    site.configure(top, floors=FLOORS)
    web, options = visit(), {"headers": OURS | headers, "auth": ("Ana", "open-sesame")}
    report = web.get("/fraud.html", **options).text
    assert ('method="post"' in report, "cases.html" in report) == ("act" in allowed, "cases" in allowed)
    assert web.post("/fraud/ack", data=ANA, **options).status_code == (303 if "act" in allowed else 403)
    for path in ("/fraud/cases.html", "/fraud/cases.csv"):
        assert web.get(path, **options).status_code == (200 if "cases" in allowed else 403)


def test_a_prefix_may_be_passed_on_or_not_even_if_a_model_has_its_name(site, visit):
    site.configure({"report_url": "http://localhost/fraud/"})
    web = visit()
    for path in ("/", "/fraud.html", "/fraud/cases.html", "/healthz"):
        assert web.get(path).status_code == 200 and web.get(f"/fraud{path}").text == web.get(path).text
    assert web.get("/fraud").location == "./fraud/"


def test_the_cases_are_those_of_the_command_by_page_or_as_a_file(site, visit):
    web = visit()
    download = web.get("/fraud/cases.csv?from=2026-03-02&kind=missed")
    assert download.headers["Content-Disposition"].endswith("=fraud_cases_2026-03-02_to_2026-03-05.csv")
    command = "cases", "--now", "2026-03-06T06:10", "--from", "2026-03-02", "--kind", "missed", "--format", "csv"
    assert download.text == site.call(*command).stdout and len(listed(download)) == 88
    pages = [web.get(f"/fraud/cases.html?page={number}").text for number in (1, 2, 3)]
    assert re.findall("<tr><th>(.*?)</th>", "".join(pages)) == [
        row["id"] for row in listed(web.get("/fraud/cases.csv"))
    ]
    assert ['rel="next"' in page for page in pages] == [True, True, False]
    assert "110 missed and 15 wrongly flagged" in pages[0] and "--limit" not in pages[0]
    assert "0 wrongly flagged" in web.get("/fraud/cases.html?threshold=0.85&kind=wrongly_flagged").text
    assert web.get("/fraud.csv?days=2").headers["Content-Disposition"].endswith("=fraud_2026-03-04_to_2026-03-05.csv")


def test_an_alert_on_a_segment_leads_to_its_misses_however_it_is_spelled(site, visit):
    site.configure(segments=["country"], floors={"metric": "recall", "min": 0.8, "segment": {"country": "Br"}})
    web = visit()
    link = re.search(r'href="([^"]*)">See the mistakes behind', web.get("/fraud.html").text)[1]
    assert "1 Mar – 5 Mar 2026: 100 missed." in web.get(link.replace("&amp;", "&")).text


def test_a_download_is_whole_and_holds_no_formula(site, visit, monkeypatch):
    site.write("predictions/a.csv", day_of_counts("2026-03-05", fn=2, country="=1+1"))
    web = visit()
    assert [row["country"] for row in listed(web.get("/fraud/cases.csv"))] == ["'=1+1"] * 2
    monkeypatch.setattr("monitor.serve.cases.MAX_DOWNLOAD_ROWS", 1)
    answer = web.get("/fraud/cases.csv")
    assert answer.status_code == 400 and "Choose fewer days" in answer.text


def test_a_segment_has_its_own_figures_and_trend(visit):
    web = visit()
    assert "fraud/segment.html?days=90&amp;column=country&amp;value=BR" in web.get("/fraud.html").text
    page = web.get("/fraud/segment.html?column=country&value=BR").text
    assert "Recall, 5 days 20.0% The whole model: 51.1%" in words(page) and "It includes br." in page
    assert [text.partition(": ")[2][:14] for text in hovers(page)[:5]] == ["20.0%, 5 of 25"] * 5


def test_a_view_with_nothing_to_show_says_why_and_leads_back(visit):
    web = visit()
    expected = {
        "segment.html?column=country&value=FR": (200, "This segment has no predictions"),
        "segment.html?column=country&value=DE&to=2026-01-01": (200, "This segment has no predictions"),
        "segment.html?column=land": (400, "is not under its segments"),
        "segment.html": (400, "Name a segment"),
        "cases.html?to=2026-01-01": (200, "no predictions in this period"),
        "cases.html?page=9": (200, "110 missed"),
        "cases.html?column=country&value=%00": (200, "0 missed"),
        "cases.csv?to=2026-01-01": (400, "no predictions in this period"),
        "cases.html?page=0": (400, "page is a whole number"),
        "cases.html?kind=odd": (400, "Unknown kind"),
        "cases.html?threshold=high": (400, "threshold is a number"),
        "cases.html?threshold=nan": (400, "threshold"),
        "odd": (404, "No such page"),
    }
    for view, (status, said) in expected.items():
        answer = web.get(f"/fraud/{view}")
        assert answer.status_code == status and said in words(answer.text), view
        assert 'href="../fraud.html' in answer.text and "Refresh" not in answer.headers


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"predictions": {"path": "predictions/*.csv", "in_place": True}}, "only tallies are kept"),
        ({"keep_days": 3, "maturity_days": 1}, "keep only their counts"),
    ],
)
def test_cases_whose_rows_are_not_kept_say_so_and_segments_still_show(site, visit, keys, said):
    site.configure(segments=["country"], **keys)
    site.run("2026-03-06T05:00")
    web = visit()
    assert said in words(web.get("/fraud/cases.html").text)
    assert "Recall, 5 days 90.0%" in words(web.get("/fraud/segment.html?column=country&value=DE").text)
