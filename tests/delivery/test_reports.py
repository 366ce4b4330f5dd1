import csv
import io
import json
import re
import zipfile
from datetime import UTC, date, datetime, timedelta

import pytest

from monitor.clock import next_time
from monitor.config import load_config
from monitor.delivery import report_mail
from monitor.delivery.scheduled import next_report_time
from tests.delivery.receivers import html_of, text_of
from tests.site import day_of_counts

MONDAYS = {"schedule": "0 8 * * mon", "to": "team", "days": 7}


def configure(site, mailbox, *reports, team=("ann@example.com",), **top):
    channels = {"team": {"type": "email", "to": team}, "boss": {"type": "email", "to": "boss@example.com"}}
    top = {"smtp": mailbox.smtp, "channels": channels, "reports": reports or [MONDAYS]} | top
    site.configure(top, floors=[{"metric": "recall", "min": 0.8, "notify": []}], notify=[])


def write_days(site, first, last, name="predictions/a.csv", tp=95, fn=5):
    days = [date(2026, 3, day) for day in range(first, last + 1)]
    site.write(name, [row for day in days for row in day_of_counts(day, tp=tp, fn=fn, fp=5, tn=20)])


def runs_that_mail(site, mailbox, *times, code=0):
    """Each run's time, once for each recipient of each mail that it sent."""
    sent = []
    for time in times:
        site.run(f"2026-{time}", code=code)
        sent += sorted((time, address.split("@")[0]) for mail in mailbox.take() for address in mail.recipients)
    return sent


def test_a_report_goes_once_a_period_and_once_for_all_missed_ones(each_site, mailbox):
    configure(each_site, mailbox)
    times = ["03-02T09:00", "03-09T07:59", "03-09T08:00", "03-09T08:00", "03-10T08:00", "04-01T10:00"]
    sent = runs_that_mail(each_site, mailbox, *times, "04-01T11:00", "03-30T08:00", "04-06T08:30")
    assert sent == [("03-09T08:00", "ann"), ("04-01T10:00", "ann"), ("04-06T08:30", "ann")]


def test_editing_the_list_repeats_nothing_and_a_new_entry_skips_the_past(site, mailbox):
    configure(site, mailbox)
    assert runs_that_mail(site, mailbox, "03-02T08:00:20") == [("03-02T08:00:20", "ann")]
    configure(site, mailbox, {"schedule": "0 7 * * *", "to": "boss"}, MONDAYS, MONDAYS)
    assert runs_that_mail(site, mailbox, "03-02T09:00", "03-09T08:00") == [
        ("03-09T08:00", "ann"),
        ("03-09T08:00", "boss"),
    ]


def test_a_failed_report_is_retried_for_those_who_lack_it(each_site, mailbox):
    configure(each_site, mailbox, MONDAYS | {"to": ["team", "boss"]}, team=["ann@example.com", "bo@example.com"])
    mailbox.refuse = {"bo@example.com": "451 later"}
    assert runs_that_mail(each_site, mailbox, "03-02T08:00", "03-02T09:00", "03-09T08:00", code=1) == [
        (time, name) for time in ("03-02T08:00", "03-09T08:00") for name in ("ann", "boss")
    ]
    mailbox.refuse = {}
    assert runs_that_mail(each_site, mailbox, "03-09T09:00", "03-09T10:00") == [("03-09T09:00", "bo")]


def test_an_unknown_address_is_said_once_a_period(site, mailbox):
    configure(site, mailbox, team=["ann@example.com", "gone@example.com"])
    mailbox.refuse = {"gone@example.com": "550 no such user"}
    assert runs_that_mail(site, mailbox, "03-02T08:00", code=1) == [("03-02T08:00", "ann")]
    assert runs_that_mail(site, mailbox, "03-02T09:00") == []


@pytest.mark.parametrize(
    ("times", "due"),
    [
        # 02:30 comes twice in Berlin on 25 October, at 00:30 and 01:30 UTC, and not at all on 29 March.
        (["10-25T00:00Z", "10-25T00:30Z", "10-25T01:10Z", "10-25T01:30Z", "10-26T01:30Z"], [1, 4]),
        (["10-25T00:00Z", "10-25T01:10Z", "10-25T01:20Z", "10-25T01:40Z"], [1]),
        (["03-29T00:45Z", "03-29T01:00Z", "03-29T01:30Z", "03-30T00:30Z"], [1, 3]),
    ],
)
def test_a_clock_change_neither_repeats_nor_skips_a_report(site, mailbox, times, due):
    configure(site, mailbox, {"schedule": "30 2 * * *", "to": "team"}, timezone="Europe/Berlin")
    assert runs_that_mail(site, mailbox, *times) == [(times[place], "ann") for place in due]


def test_one_run_with_a_clock_far_ahead_does_not_stop_reports(site, mailbox):
    configure(site, mailbox)
    runs_that_mail(site, mailbox, "03-01T08:00")
    site.run("2199-01-01")
    mailbox.take()
    assert runs_that_mail(site, mailbox, "03-01T09:00", "03-02T08:00") == [("03-02T08:00", "ann")]


def test_cron_takes_either_day_field_and_counts_from_sunday(site, mailbox):
    start = datetime(2026, 3, 2, tzinfo=UTC)
    assert next_time("0 0 4 * 0", "UTC", start) == start + timedelta(days=2)
    assert next_time("0 0 20 * 0", "UTC", start) == start + timedelta(days=6)
    configure(site, mailbox, MONDAYS, {"schedule": "0 6 * * *", "to": "boss"}, timezone="Asia/Tokyo")
    assert next_report_time(load_config(site.config), start) == start + timedelta(hours=21)


def test_the_mail_has_the_verdict_a_text_part_charts_and_the_daily_figures(site, mailbox):
    configure(site, mailbox, report_url="https://monitor.example.com")
    write_days(site, 1, 7)
    write_days(site, 8, 8, "predictions/b.csv", tp=40, fn=60)
    site.run("2026-03-09T08:00")
    [mail] = mailbox.take()
    assert mail["Subject"].strip() == "The model is alerting: fraud (7-day report to 8 Mar 2026)"
    # 6 days of 95 and one of 40, in 700.
    for part in (text_of(mail), html_of(mail)):
        assert "87.1%" in part
        assert "https://monitor.example.com/fraud.html" in part
    images = {part["Content-ID"][1:-1]: part.get_content() for part in mail.walk() if part["Content-ID"]}
    assert images
    assert re.findall(r'src="([^"]*)"', html_of(mail)) == [f"cid:{name}" for name in images]
    assert all(png.startswith(b"\x89PNG") for png in images.values())
    [table] = mail.iter_attachments()
    listed = site.call("metrics", "--from", "2026-03-02", "--format", "csv", "--now", "2026-03-09T08:00")
    assert (table.get_filename(), table.get_content()) == ("metrics-2026-03-08.csv", listed.stdout)


def test_broken_templates_lose_no_report(site, mailbox):
    for name in ("picture.svg", "email/report.html.j2"):
        site.write(f"texts/{name}", "{{ nonesuch }}")
    configure(site, mailbox, templates="texts")
    write_days(site, 8, 8)
    said = site.run("2026-03-09T08:00", code=1).stderr
    assert "picture.svg, line 1" in said
    assert "report.html.j2, line 1" in said
    assert "95.0%" in html_of(mailbox.take()[0])


def test_sending_now_leaves_the_schedule_alone(site, mailbox):
    assert "names nobody" in site.call("report", "--send", code=2).stderr
    configure(site, mailbox)
    site.write("predictions/old.csv", day_of_counts("2026-01-01", tp=9, fn=1))
    assert runs_that_mail(site, mailbox, "03-02T07:00") == []
    site.call("report", "--send", "--now", "2026-03-02T08:10")
    assert "1 Jan 2026" in text_of(mailbox.take()[0])
    assert runs_that_mail(site, mailbox, "03-02T09:00") == [("03-02T09:00", "ann")]


@pytest.mark.parametrize(("most_zip", "attached"), [(10**6, 1), (10, 0)])
def test_large_figures_are_zipped_or_else_left_out_aloud(site, mailbox, monkeypatch, most_zip, attached):
    monkeypatch.setattr(report_mail, "MAX_PLAIN_CSV_BYTES", 10)
    monkeypatch.setattr(report_mail, "MAX_ZIP_BYTES", most_zip)
    configure(site, mailbox)
    write_days(site, 8, 8)
    site.run("2026-03-09T08:00")
    [mail] = mailbox.take()
    archives = [zipfile.ZipFile(io.BytesIO(part.get_content())) for part in mail.walk() if part.get_filename()]
    assert [archive.namelist() for archive in archives] == [["metrics-2026-03-08.csv"]] * attached
    assert ("too large to attach" in text_of(mail)) == (not attached)


def test_two_hundred_models_fit_in_80_kb_with_the_worst_first(site, mailbox):
    configure(site, mailbox, report_url="https://monitor.example.com/" + "long/" * 30)
    config = json.loads(site.config.read_text())
    idle = {f"модель <{number}> for card payments": {"predictions": [], "threshold": 0.5} for number in range(199)}
    config["models"] = idle | {"=zz <i>": config["models"]["fraud"]}
    site.config.write_text(json.dumps(config))
    write_days(site, 8, 8, tp=40, fn=60)
    site.run("2026-03-09T08:00")
    [mail] = mailbox.take()
    html = html_of(mail)
    assert 40_000 < len(html.encode()) < 80_000
    assert html.index("=zz &lt;i&gt;") < html.index("модель")
    assert html.count("модель") + int(re.search(r"for length: (\d+)", html)[1]) == 199
    assert all(name in text_of(mail) for name in config["models"])
    [table] = mail.iter_attachments()
    assert [row["model"] for row in csv.DictReader(io.StringIO(table.get_content()))] == ["'=zz <i>"]
