import subprocess
import sys
import threading

import pytest

from monitor.delivery import outbox, transport
from tests.delivery.owing import configure, heard, owe, send, waiting
from tests.servers import free_port


def hook(endpoint, path=""):
    return {"type": "webhook", "url": endpoint.url + path}


def refusing(alert_id, status):
    return lambda request: (status, {}, "no") if request.json["id"] == alert_id else None


@pytest.mark.parametrize("status", [500, 503, 429, 408])
def test_a_channel_that_is_down_gets_its_notices_later_and_in_order(site, bot, other_bot, status):
    configure(site, down=hook(bot), up=hook(other_bot))
    story = [("a1", "opened"), ("a2", "opened"), ("a1", "resolved")]
    for alert_id, event in story:
        owe(site, event, alert_id)
    bot.fail_with(status)
    [problem] = send(site).problems
    assert f"channel down: 3 notices unsent: HTTP {status}" in problem
    assert (len(bot.requests), heard(other_bot)) == (1, story)
    bot.mend()
    assert send(site, hours=1).ok
    assert send(site, hours=2).ok
    assert (heard(bot), heard(other_bot), waiting(site)) == (story, [], [])


def test_a_port_where_nothing_listens_is_a_channel_that_is_down(site):
    configure(site, bot={"type": "webhook", "url": f"http://127.0.0.1:{free_port()}"})
    owe(site)
    outcome = send(site)
    assert outcome.failed
    assert "refused" in outcome.problems[0]
    assert waiting(site) == [("bot", "a1", "opened")]


def test_a_slow_channel_holds_up_no_other(each_site, bot, other_bot):
    configure(each_site, slow=hook(bot), quick=hook(other_bot))
    owe(each_site)
    other_has_it = threading.Event()
    other_bot.answer = lambda _: other_has_it.set()
    bot.answer = lambda _: None if other_has_it.wait(10) else (500, {}, "the other channel never heard")
    assert send(each_site).ok
    assert heard(bot) == heard(other_bot) == [("a1", "opened")]


def test_an_answer_that_trickles_is_cut_off(site, bot, monkeypatch):
    def trickle():
        while not bot.closing.wait(0.02):
            yield "."

    monkeypatch.setattr(transport, "HTTP_SECONDS", 0.5)
    configure(site, bot=hook(bot))
    owe(site)
    bot.fail_with(500, body=trickle())
    assert "no answer within 0.5 seconds" in send(site).problems[0]


def test_a_backlog_that_outlasts_the_round_is_left_to_the_next_run(site, bot, monkeypatch):
    configure(site, bot=hook(bot))
    owe(site)
    with monkeypatch.context() as patch:
        patch.setattr(outbox, "SECONDS", -1)
        assert "were not enough" in send(site).problems[0]
    assert send(site).ok
    assert heard(bot) == [("a1", "opened")]


@pytest.mark.parametrize("retry_after", ["7200", "Mon, 02 Mar 2026 14:00:00 GMT"])
def test_a_channel_is_left_alone_for_as_long_as_it_asks(each_site, bot, retry_after):
    configure(each_site, bot=hook(bot))
    owe(each_site)
    bot.fail_with(429, {"Retry-After": retry_after}, times=1)
    assert not send(each_site).ok
    owe(each_site, id="a2", hours=1)
    assert "not to be called before 2 Mar 2026, 14:00 UTC" in send(each_site, hours=1).problems[0]
    assert len(bot.requests) == 1
    assert send(each_site, hours=2).ok
    assert heard(bot) == [("a1", "opened"), ("a2", "opened")]


@pytest.mark.parametrize(("retry_after", "hours"), [("9" * 400, 24), ("soon", 0), ("-5", 0)])
def test_a_senseless_retry_after_does_not_mute_a_channel(site, bot, retry_after, hours):
    configure(site, bot=hook(bot))
    owe(site)
    bot.fail_with(429, {"Retry-After": retry_after}, times=1)
    assert "HTTP 429" in send(site).problems[0]
    assert send(site, hours=hours).ok


def test_a_short_retry_after_is_waited_out(site, bot, monkeypatch):
    slept = []
    monkeypatch.setattr(outbox.time, "sleep", slept.append)
    configure(site, bot=hook(bot))
    owe(site)
    bot.fail_with(429, {"Retry-After": "2"}, times=1)
    assert send(site).ok
    assert (sum(slept), heard(bot)) == (2, [("a1", "opened")])


@pytest.mark.parametrize("status", [400, 413, 422])
def test_one_bad_request_holds_an_alert_back_only_until_the_next_run(site, bot, status):
    configure(site, bot=hook(bot))
    owe(site)
    bot.fail_with(status, body="no such route", times=1)
    assert "no such route. A later run tries again." in send(site).problems[0]
    assert send(site, hours=1).ok
    assert heard(bot) == [("a1", "opened")]


@pytest.mark.parametrize("status", [400, 403])
def test_a_refused_notice_blocks_no_other_alert_and_is_given_up_aloud(site, bot, status):
    configure(site, bot=hook(bot))
    owe(site)
    owe(site, id="a2")
    bot.answer = refusing("a1", status)
    assert not send(site).ok
    assert heard(bot) == [("a2", "opened")]
    assert "1 notice unsent" in send(site, hours=7 * 24 - 1).problems[0]
    [problem] = send(site, hours=7 * 24).problems
    assert "gave up on the 'opened' notice of alert a1" in problem
    assert send(site, hours=7 * 24 + 1).ok
    assert (heard(bot), waiting(site)) == ([], [])


@pytest.mark.parametrize("status", [400, 404])
def test_a_resolve_never_overtakes_a_trigger_that_is_still_to_go(site, bot, status):
    configure(site, bot=hook(bot))
    owe(site)
    owe(site, "resolved")
    bot.fail_with(status, times=1)
    assert not send(site).ok
    assert heard(bot) == []
    assert send(site, hours=1).ok
    assert heard(bot) == [("a1", "opened"), ("a1", "resolved")]


def test_a_refused_trigger_is_not_sent_after_its_resolve(site, bot):
    configure(site, bot=hook(bot))
    owe(site)
    bot.fail_with(400, times=2)
    send(site)
    owe(site, "resolved", hours=1)
    assert "has replaced the 'opened' notice" in send(site, hours=1).notes[0]
    configure(site, bot=hook(bot, "/new"))
    assert send(site, hours=2).ok
    assert heard(bot) == [("a1", "resolved")]


def test_a_message_that_always_crashes_the_receiver_steps_aside_after_a_day(site, bot):
    configure(site, bot=hook(bot))
    owe(site)
    owe(site, id="a2")
    bot.answer = refusing("a1", 500)
    send(site)
    assert heard(bot) == []
    assert not send(site, hours=24).ok
    assert (heard(bot), waiting(site)) == ([("a2", "opened")], [("bot", "a1", "opened")])


def test_a_month_of_outage_loses_nothing_and_piles_up_no_reminders(each_site, bot):
    configure(each_site, bot=hook(bot))
    owe(each_site, id="told")
    send(each_site)
    assert heard(bot) == [("told", "opened")]
    bot.fail_with(503)
    owe(each_site, id="untold")
    for day in (1, 2, 30):
        owe(each_site, "reminder", "told", hours=24 * day)
        owe(each_site, "reminder", "untold", hours=24 * day)
        assert not send(each_site, hours=24 * day).ok
    bot.mend()
    assert send(each_site, hours=24 * 30).ok
    assert "This message was held up. It describes 2 Mar 2026, 12:00 UTC." in bot.accepted[0].json["text"]
    assert heard(bot) == [("untold", "opened"), ("told", "reminder")]


def test_a_redirect_is_not_taken_for_acceptance(site, bot, other_bot):
    configure(site, bot=hook(bot))
    owe(site)
    bot.fail_with(302, {"Location": other_bot.url})
    assert "put the final address in the config" in send(site).problems[0]
    assert other_bot.requests == []


def test_notices_for_a_channel_that_left_the_config_are_dropped_and_said_once(each_site, bot):
    configure(each_site, old=hook(bot))
    owe(each_site)
    configure(each_site)
    assert "channel old: it has left the config, so its 1 unsent notice" in send(each_site).problems[0]
    assert send(each_site).ok
    assert (waiting(each_site), bot.requests) == ([], [])


def test_a_run_with_nothing_to_send_imports_nothing_heavy(site, bot):
    mail = {"smtp": {"host": "127.0.0.1", "from": "a@example.com"}, "reports": {"schedule": "0 8 1 1 *", "to": "team"}}
    configure(
        site,
        mail,
        bot=hook(bot),
        am={"type": "alertmanager", "url": bot.url},
        team={"type": "email", "to": "b@example.com"},
    )
    script = """
import sys, monitor
from monitor.delivery import heartbeat, outbox, scheduled
from monitor.result import RunResult
it = monitor.Monitor(sys.argv[1])
for step in (outbox.deliver, scheduled.send_due_reports):
    step(it.config, it.database, it.moment("2026-03-02"), RunResult())
heartbeat.send_heartbeat(it.config, RunResult())
print(sorted({"httpx", "jinja2", "smtplib", "apprise", "resvg_py", "pandas"} & set(sys.modules)))
"""
    # Creating the schema imports more than a usual run does.
    waiting(site)
    assert subprocess.check_output([sys.executable, "-c", script, site.config], text=True) == "[]\n"
