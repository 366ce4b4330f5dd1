"""Whole runs, from files to receivers. Any missing or surplus message fails."""

import re
import subprocess
import sys

from tests.delivery.owing import ROUTING_KEY
from tests.delivery.receivers import html_of, text_of
from tests.site import day_of_counts

FLOORS = [{"metric": "recall", "min": 0.8}]
RUNBOOK = "https://wiki.example.com/fraud"


def write_day(site, day, caught):
    site.write(f"predictions/{day}.csv", day_of_counts(f"2026-03-{day:02}", tp=caught, fn=100 - caught, tn=100))


def events(bot):
    return [body["event"] for body in bot.take()]


def test_an_incident_and_its_recovery_reach_every_channel_once(each_site, bot, pagerduty, slack, mailbox):
    channels = {
        "bot": {"type": "webhook", "url": bot.url},
        "pager": {"type": "pagerduty", "routing_key": ROUTING_KEY, "url": pagerduty.url},
        "chat": {"type": "slack", "url": slack.url},
        "team": {"type": "email", "to": "risk@example.com"},
    }
    site, top = each_site, {"smtp": mailbox.smtp, "channels": channels, "report_url": "https://m.example.com"}
    site.configure(top, floors=FLOORS, runbook=RUNBOOK)
    counts = []
    for day, caught in enumerate([90, 60, 100, 100], start=1):
        write_day(site, day, caught)
        for hour in (6, 7):
            site.run(f"2026-03-{day + 1:02}T{hour:02}:00")
            counts.append({len(each) for each in (bot.requests, pagerduty.requests, slack.requests, mailbox.mails)})
    assert counts == [{0}, {0}, {1}, {1}, {2}, {2}, {2}, {2}]
    assert pagerduty.open == set()

    [listed], (opened, resolved) = site.list("alerts"), bot.take()
    assert {name: resolved[name] for name in listed} == listed
    assert (opened["id"], opened["state"], opened["resolved_at"]) == (listed["id"], "firing", None)
    page = mailbox.take()[0]
    for text in (text_of(page), html_of(page), str(slack.take()[0]), str(pagerduty.take()[0])):
        for needed in ("fraud", "ecall", "60.0%", "80%", "of 100", "https://m.example.com/fraud.html", RUNBOOK):
            assert needed in text
        assert f"monitor ack {listed['id']}" in re.sub("</?span[^>]*>", "", text)


def test_the_command_in_the_message_stops_the_reminders(site, bot):
    site.configure({"channels": {"bot": {"type": "webhook", "url": bot.url}}}, floors=FLOORS)
    for day in (1, 2, 3):
        write_day(site, day, 60)
        site.run(f"2026-03-0{day + 1}T06:00")
        if day == 2:
            command = bot.accepted[-1].json["text"].partition("reminders: monitor ")[2].splitlines()[0]
            site.call(*command.split(), "--now", "2026-03-03T07:00")
    assert events(bot) == ["opened", "reminder"]


def test_removing_a_floor_closes_its_alert_without_claiming_a_recovery(site, bot):
    top = {"channels": {"bot": {"type": "webhook", "url": bot.url}}}
    site.configure(top, floors=FLOORS)
    write_day(site, 1, 60)
    site.run("2026-03-02T06:00")
    site.configure(top)
    site.run("2026-03-02T07:00")
    assert [body["title"].split()[0] for body in bot.take()] == ["[FIRING]", "[CLOSED]"]


def test_an_outage_through_the_whole_incident_is_shown_and_made_good(site, bot, other_bot):
    channels = {"down": {"type": "webhook", "url": bot.url}, "up": {"type": "webhook", "url": other_bot.url}}
    site.configure({"channels": channels}, floors=FLOORS)
    for day, (caught, status) in enumerate([(60, 500), (60, 429), (100, 503)], start=1):
        bot.fail_with(status, {"Retry-After": "60"} if status == 429 else {})
        write_day(site, day, caught)
        assert f"HTTP {status}" in site.run(f"2026-03-0{day + 1}T06:00", code=1).stderr
    assert "unsent" in site.call("status", "--now", "2026-03-04T06:00", code=None).stdout.lower()
    bot.mend()
    for hour in (7, 8):
        site.run(f"2026-03-04T0{hour}:00")
    assert events(bot) == ["opened", "resolved"]
    assert events(other_bot) == ["opened", "reminder", "resolved"]


def test_a_kill_between_sending_and_recording_costs_one_duplicate(each_site, bot):
    site = each_site
    floors = [*FLOORS, {"metric": "recall", "min": 0.9, "threshold": 0.6}, {"metric": "fnr", "max": 0.1}]
    site.configure({"channels": {"bot": {"type": "webhook", "url": bot.url}}}, floors=floors)
    write_day(site, 1, 50)
    command = [sys.executable, "-m", "monitor", "run", "-c", site.config, "--now", "2026-03-02T06:00"]

    def kill_on_the_second(request):
        if len(bot.requests) == 2:
            process.kill()

    bot.answer = kill_on_the_second
    with subprocess.Popen(command) as process:
        assert process.wait(60) == -9
    for _ in range(2):
        site.run("2026-03-02T06:00")
    first, second, again, third = bot.take()
    assert second == again
    assert len({first["id"], second["id"], third["id"]}) == 3


def test_the_heartbeat_follows_each_completed_run(site, bot, other_bot):
    channels = {"bot": {"type": "webhook", "url": other_bot.url}}
    site.configure({"heartbeat": f"{bot.url}/ping", "channels": channels}, floors=FLOORS)
    write_day(site, 1, 60)
    other_bot.fail_with(500, times=1)
    site.run("2026-03-02T06:00", code=1)
    site.run("2026-03-02T07:00")
    assert [request.path for request in bot.requests] == ["/ping", "/ping"]
    bot.fail_with(404)
    assert "heartbeat: HTTP 404" in site.run("2026-03-02T08:00", code=1).stderr
