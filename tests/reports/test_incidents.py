"""What a report and a message say of an incident, while it is open and afterwards."""

import json
import re
import shlex

import pytest

from tests.delivery.receivers import html_of, text_of
from tests.reports.reading import FLOORS, days_of_counts, drawn, hovers, section, source, text, words
from tests.site import day_of_counts

GOOD, BAD = {"tp": 45, "fp": 5, "fn": 5, "tn": 45}, {"tp": 5, "fp": 5, "fn": 45, "tn": 45}
KEYS = {"floors": FLOORS, "segments": ["country"], "costs": {"fp": 2, "fn": "amount"}}
OPENED, RESOLVED = "2026-03-13T06:00", "2026-03-16T06:00"


def write_days(site, first, number, in_lucia=GOOD):
    both = {"DE": GOOD, "St. Lucia": in_lucia}
    days = [days_of_counts(first, number, **counts, country=name, amount=100) for name, counts in both.items()]
    site.write(f"predictions/{first}.csv", days[0] + days[1])


def by_mail(mailbox):
    channels = {"team": {"type": "email", "to": "ann@example.com"}}
    return {"smtp": mailbox.smtp, "channels": channels, "reports": [{"schedule": "0 0 1 1 *", "to": "team", "days": 7}]}


@pytest.fixture
def incident(site, mailbox):
    """Ten good days, then two on which St. Lucia has 40 more misses, of 100 each."""
    site.configure(by_mail(mailbox), **KEYS)
    write_days(site, "2026-03-01", 10)
    write_days(site, "2026-03-11", 2, BAD)
    site.run(OPENED)
    return site


def floor_mail(mailbox):
    """St. Lucia's flags have fallen too, which has an alert of its own."""
    (mail,) = (each for each in mailbox.take() if "Recall" in each["Subject"])
    return mail


def recover(site, mailbox):
    write_days(site, "2026-03-13", 3)
    assert "resolved" in site.run(RESOLVED).stdout
    mailbox.take()


def test_the_report_leads_with_since_when_how_far_where_the_cost_and_what_to_do(incident):
    lead = words(section(incident, "now"))
    story = [
        "Recall is 50.0% since 11 Mar 2026, under its floor of 80%.",
        "Where country St. Lucia accounts for all of the drop",
        "Extra cost: 8,000, or 4,000 a day. The cost of mistakes is 10,040 on these days, against 2,040 at the rate",
        "What to do On these days a threshold of 0.2 would restore recall to 100%",
    ]
    assert sorted(story, key=lead.index) == story
    thresholds = words(section(incident, "thresholds"))
    assert "11 Mar – 12 Mar 2026" in thresholds and "a threshold of 0.2 would restore recall" in thresholds
    assert "As production decided 0.5 50.0%" in thresholds and "0.5 (live) 50.0%" in thresholds


def test_the_alert_mail_has_the_cost_a_chart_and_commands_that_work(incident, mailbox):
    mail = floor_mail(mailbox)
    assert "Extra cost: 8,000" in text_of(mail)
    (picture,) = (part for part in mail.walk() if part["Content-ID"])
    assert f'src="cid:{picture["Content-ID"][1:-1]}" alt="Recall by day' in html_of(mail)
    commands = re.findall(r": monitor (.*)", text_of(mail).replace("\r", ""))
    assert all(f"monitor {each}" in text(incident) and f"monitor {each}" in words(html_of(mail)) for each in commands)
    cases, ack, silence = map(shlex.split, commands)
    assert len(incident.list(*cases)) == 100
    for command in (ack, silence):
        incident.call(*command, "--now", OPENED)
    incident.run(OPENED)
    for name in ("index.html", "fraud.html"):
        assert re.search(
            "Acknowledged .* Silenced .*until 13 Mar 2026, 10:00 UTC: Looking into it", text(incident, name)
        )
    assert f"monitor {commands[1]}" not in text(incident)


def test_commands_name_a_config_of_another_name_and_the_segment(site, mailbox):
    site.config = site.folder / "our models.yaml"
    site.configure(by_mail(mailbox), **KEYS | {"floors": {"metric": "recall", "min": 0.8, "each": "country"}})
    write_days(site, "2026-03-01", 10)
    write_days(site, "2026-03-11", 2, BAD)
    site.run(OPENED)
    mail = floor_mail(mailbox)
    assert "--kind missed --segment 'country=St. Lucia' -c 'our models.yaml'" in text_of(mail)
    assert "Extra cost: 8,000" in text_of(mail) and 'alt="Recall in country St. Lucia by day' in html_of(mail)
    assert "Recall in country St. Lucia is 10.0% since 11 Mar 2026" in text(site, "index.html")


def test_a_chart_that_fails_does_not_hold_up_the_alert(site, mailbox):
    site.write("mine/picture.svg", "{{ nonesuch }}")
    site.configure(by_mail(mailbox) | {"templates": "mine"}, **KEYS)
    write_days(site, "2026-03-11", 2, BAD)
    assert "is mailed without its chart" in site.run(OPENED, code=1).stderr
    assert "There are no earlier days to compare it with." in text_of(mailbox.take()[0])


def test_a_week_with_a_resolved_incident_is_not_called_healthy(incident, mailbox):
    recover(incident, mailbox)
    told = "Recall was 50.0% over 11 Mar – 12 Mar 2026, under its floor of 80%."
    assert re.search(f"Meets its floors Earlier in this period {told}", text(incident))
    incident.call("report", "--send", "--now", RESOLVED)
    (mail,) = mailbox.take()
    assert mail["Subject"].strip() == "The model had an incident: fraud (7-day report to 15 Mar 2026)"
    for part in (text_of(mail), words(html_of(mail))):
        assert part.index(told) < part.index("Now: Meets its floors")


def test_a_past_period_gets_its_own_verdict_before_todays_alert(incident):
    incident.call("report", "--now", OPENED, "--from", "2026-03-01", "--to", "2026-03-07")
    assert "fraud: Met its floors" in text(incident) and "The model met its floors" in text(incident, "index.html")
    assert text(incident).index("7 Mar 2026 Met its floors") < text(incident).index("Now Recall is under its floor")
    assert "Now: Recall is under its floor" in text(incident, "index.html")
    assert section(incident, "drop") is None and "1 Mar – 7 Mar 2026" in section(incident, "thresholds")


@pytest.mark.parametrize(
    ("counts", "verdict"),
    [
        (BAD, "Recall was under its floor, with no alert Recall was 10.0% over 1 Mar – 2 Mar 2026"),
        ({"tp": 2, "tn": 9}, "Cannot be judged Recall cannot be judged against its floor of 80%: these days have too"),
    ],
)
def test_days_before_the_first_run_are_judged_by_their_totals(site, counts, verdict):
    site.configure(floors=FLOORS[0])
    site.write("predictions/a.csv", days_of_counts("2026-03-01", 2, **counts) + days_of_counts("2026-06-01", 9, **GOOD))
    site.run("2026-06-10T06:00")
    site.call("report", "--now", "2026-06-10T06:00", "--to", "2026-03-02")
    assert verdict in words(section(site, "period"))


def test_a_report_to_keep_stands_alone_and_no_run_touches_it(incident, mailbox, tmp_path):
    recover(incident, mailbox)
    usual, kept = source(incident), tmp_path / "evidence/march"
    days = {"start": "2026-03-08", "end": "2026-03-14", "now": RESOLVED}
    with incident.open() as monitor:
        assert monitor.report("fraud", **days, output=kept).ok
    files = {path.name: path.read_text() for path in kept.glob("[!.]*")}
    links = {link for markup in files.values() for link in re.findall(r'href="(?!#|data:)([^"]*)"', markup)}
    assert links == set(files) == {"index.html", "fraud.html", "fraud.csv"} and source(incident) == usual
    assert "Recall was under its floor" in files["index.html"] and "Extra cost: 8,000" in files["fraud.html"]
    incident.run("2026-03-17T06:00")
    assert files == {path.name: path.read_text() for path in kept.glob("[!.]*")}
    assert "a folder of its own" in incident.call("report", "--output", tmp_path / "reports", code=2).stderr


def test_the_overview_puts_the_furthest_under_its_floor_first(site):
    floors = [{"metric": "recall", "min": each} for each in (0.7, 0.8, 0.9)]
    models = {"a": ("mild.csv", floors), "b": ("dire.csv", floors[1])}
    site.configure({"models": {n: {"predictions": p, "threshold": 0.5, "floors": f} for n, (p, f) in models.items()}})
    site.write("mild.csv", days_of_counts("2026-03-11", 2, tp=114, fn=86))
    site.write("dire.csv", days_of_counts("2026-03-11", 2, tp=15, fn=185))
    site.run(OPENED)
    assert len(site.list("alerts")) == 4
    assert re.findall(r'href="(\w)\.html"', source(site, "index.html")) == ["b", "a"]


def test_a_silence_shows_on_a_healthy_model(site):
    site.configure(**KEYS)
    write_days(site, "2026-03-11", 2)
    site.run(OPENED)
    site.call("silence", "--all", "--kind", "no_data", "--for", "2h", "--reason", "a move", "--now", OPENED)
    site.run(OPENED)
    for name in ("index.html", "fraud.html"):
        assert re.search(
            "Meets its floors.* Alerts about missing predictions are silenced .*: a move", text(site, name)
        )


def test_trends_mark_versions_thresholds_and_notes(site):
    site.configure(version="release", threshold={"2026-01-01": 0.5, "2026-03-04": 0.6})
    old, new = (
        days_of_counts("2026-03-01", 6, **GOOD, release="v1"),
        days_of_counts("2026-03-07", 6, **GOOD, release="v2"),
    )
    site.write("predictions/a.csv", old + new)
    site.run(OPENED)
    site.call("note", "fraud", "cache <b>flushed", "--at", "2026-03-10T23:00", "--by", "Ann", "--now", OPENED)
    site.run(OPENED)
    trends = section(site, "trends")
    assert {"change", "version", "remark"} <= drawn(trends) & drawn(section(site, "volume"))
    assert hovers(trends)[6].endswith(". Version v2")
    changes = (
        "10 Mar 2026 cache <b>flushed (Ann) 7 Mar 2026 Version v2 had 100% of the traffic. 4 Mar 2026 The threshold"
    )
    assert changes in words(trends)


def test_the_last_48_hours_end_with_the_newest_prediction(site):
    site.configure({"timezone": "Asia/Tokyo"})
    site.write(
        "predictions/a.csv",
        day_of_counts("2026-03-11", tn=7, at="04:00") + day_of_counts("2026-03-13", tp=1, tn=3, at="03:00"),
    )
    site.run(OPENED)
    volumes, shares = (hovers(section(site, "volume"))[each] for each in (slice(-96, -48), slice(-48, None)))
    assert volumes[:2] == ["11 Mar, 04:00: 7 predictions", "11 Mar, 05:00: no predictions"]
    assert shares[-1] == "13 Mar, 03:00: 25.0% (1)"


@pytest.mark.parametrize("rates", [None, {"EUR": 1, "JPY": 0.01}])
def test_several_currencies_give_a_cost_only_with_rates(site, rates):
    site.configure(**KEYS, predictions={"path": "predictions/*.csv", "columns": {"currency": "ccy"}}, rates=rates)
    euros = days_of_counts("2026-03-01", 10, **GOOD, country="DE", amount=100, ccy="EUR")
    yen = days_of_counts("2026-03-11", 2, **BAD, country="JP", amount=10_000, ccy="JPY")
    site.write("predictions/a.csv", euros + yen)
    site.run(OPENED, code=0 if rates else 1)
    lead = words(section(site, "now"))
    assert lead.startswith("Recall is under its floor")
    if rates:
        assert "Extra cost: 8,000" in lead and "Extra cost: 8,000" in words(section(site, "money"))
    else:
        assert lead.count("Set rates to") == 1 and section(site, "money") is None
        assert "Extra cost" not in lead and "Cost" not in words(section(site, "thresholds"))


def test_two_floors_missed_on_the_same_days_give_their_cost_once(site):
    site.configure(**KEYS)
    write_days(site, "2026-03-01", 10)
    site.write("predictions/b.csv", days_of_counts("2026-03-11", 2, tp=5, fp=45, fn=45, tn=5, country="DE", amount=100))
    site.run(OPENED)
    assert re.findall("Cost (Extra cost|Counted above)", words(section(site, "now"))) == ["Extra cost", "Counted above"]
    assert "2 breach days But 10.0% over 11 Mar – 12 Mar" in text(site)


def test_a_broken_team_file_is_named_on_the_overview_and_once_in_the_report(site):
    model = {"predictions": "predictions/*.csv", "threshold": 0.5}
    site.configure({"include": ["team.yaml"]})
    site.write("team.yaml", json.dumps({"models": {"spam": model}}))
    write_days(site, "2026-03-11", 2)
    site.run(OPENED)
    site.write("team.yaml", json.dumps({"models": {"spam": model | {"flors": []}}}))
    site.run(OPENED, code=1)
    for name in ("index.html", "spam.html"):
        assert "Not watched" in text(site, name) and text(site, name).count("Did you mean 'floors'?") == 1


def test_the_mail_about_a_segment_that_stopped_draws_that_segment(site, mailbox):
    site.configure(by_mail(mailbox), segments=["country"])
    write_days(site, "2026-02-10", 28)
    site.run("2026-03-10T06:00")
    site.write("predictions/b.csv", days_of_counts("2026-03-10", 3, **GOOD, country="DE", amount=100))
    site.run(OPENED)
    (mail,) = mailbox.take()
    assert "Predictions a day in country St. Lucia" in words(html_of(mail))
