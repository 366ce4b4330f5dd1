"""A scoring service posts its rows, and the next run counts each of them once."""

import json
import threading
from pathlib import Path

import pytest

from monitor import pipeline
from monitor.serve import push
from monitor.serve.app import create_app
from monitor.serve.runner import Runner
from monitor.store import inbox
from tests.site import day_of_counts
from tests.store.test_whole_runs import after_each

TOKEN = "a-long-token"
NOW = "2026-03-06T06:00"
DAY = "2026-03-05"
ROWS = day_of_counts(DAY, tp=3, fp=2, fn=1, tn=6)


@pytest.fixture
def serve(clock):
    """Configures a model, and returns a function that posts to its server."""
    runners = []

    def served(site, token=TOKEN, **model):
        site.configure(top={"serve": {"token": token, "password": "for people"}}, **{"predictions": []} | model)
        runners.append(Runner(site.config, None, clock))
        web = create_app(runners[-1]).test_client()

        def post(body, role="predictions", status=202, model="fraud", **headers):
            answer = web.post(
                f"/v1/models/{model}/{role}",
                data=body if isinstance(body, str | bytes) else json.dumps(body),
                headers={"Authorization": f"Bearer {TOKEN}"} | {k.replace("_", "-"): v for k, v in headers.items()},
            )
            assert answer.status_code == status, answer.text
            return answer

        post.web, post.database = web, runners[-1].setup.database
        return post

    yield served
    for runner in runners:
        runner.setup.database.close()


def without(rows, *names):
    return [{name: value for name, value in row.items() if name not in names} for row in rows]


def lines(rows):
    return "\n".join(map(json.dumps, rows))


def waiting(post):
    return sum(inbox.Inbox(post.database, "fraud", role).size() for role in ("predictions", "labels"))


def test_arrays_lines_and_single_rows_count_as_a_file_does_and_retries_change_nothing(each_site, serve, monkeypatch):
    monkeypatch.setattr(inbox, "PAGE_BATCHES", 2)
    site, post = each_site, serve(each_site)
    predictions, labels = without(ROWS, "label"), without(ROWS, "timestamp", "score")
    assert post(labels, "labels").json == {"accepted": 12}
    for body in (predictions[:4], lines(predictions[4:9]), predictions[:4], *predictions[9:]):
        post(body)
    assert "read 16 predictions from HTTP API, 12 of them new" in site.run(NOW).output
    assert site.counts() == {DAY: (3, 2, 1, 6)} and waiting(post) == 0
    post(predictions[:4])
    post(labels, "labels")
    site.run("2026-03-06T07:00")
    assert site.counts() == {DAY: (3, 2, 1, 6)}
    assert "no longer" not in site.call("status", "--now", "2026-03-06T07:00", code=None).output


def test_rows_without_ids_need_a_key_and_equal_ones_under_two_keys_both_count(site, serve):
    post, rows = serve(site), without(ROWS, "id")
    assert "Idempotency-Key" in post(rows, status=400).json["error"]
    post(rows, Idempotency_Key="first")
    site.run(NOW)
    post(lines([dict(reversed(row.items())) for row in rows]), Idempotency_Key="first")
    post(rows, Idempotency_Key="second")
    post(rows[:1], Idempotency_Key="second")
    site.run(NOW)
    assert site.counts() == {DAY: (7, 4, 2, 12)}


@pytest.mark.parametrize(
    ("body", "error"),
    [
        ([*ROWS[:2], ROWS[2] | {"score": "high"}], "row 3: score 'high'"),
        (lines([ROWS[0], ROWS[1] | {"label": "maybe"}]), "row 2: label 'maybe' is unknown"),
        (lines(ROWS[:2]) + '\n{"id": 7, "ti', "row 3: not a JSON object"),
        ([ROWS[0], *without(ROWS[1:3], "id")], "row 2: id is empty. 2 rows of 3 are bad"),
        ([ROWS[0], 5], "row 2: not a JSON object"),
        ([ROWS[0] | {"timestamp": "03/04/2026"}], "on row 1 is ambiguous"),
        (without(ROWS, "timestamp"), "the rows have no 'timestamp', only: "),
        ('[{"id": 1},\n{"id"', "line 2 column 6"),
        ("id,timestamp,score\n1,2026-03-05,0.5", "row 1: not a JSON object"),
        (b'{"id": "\xff"}', "not text in UTF-8"),
        (" \n", "the body is empty"),
    ],
)
def test_a_malformed_body_is_refused_whole_and_its_row_is_named(site, serve, body, error):
    post = serve(site)
    assert error in post(body, status=400).json["error"]
    assert waiting(post) == 0


def test_a_push_that_lacks_a_column_is_told_to_add_it_and_not_to_edit_the_config(site, serve):
    post = serve(site, segments=["shop"])
    assert post(ROWS, status=400).json["error"] == (
        "the rows have no 'shop', which `segments` in the config names. Give each row one, even if it is empty. "
        "Nothing was kept."
    )
    assert post([row | {"shop": None} for row in ROWS]).json == {"accepted": len(ROWS)}
    refusal = post([{"id": 1, "verdict": "fraud"}], role="labels", status=400).json["error"]
    assert refusal == "the rows have no 'label', only: id, verdict. Give each row one. Nothing was kept."


def test_only_the_token_opens_the_endpoints_and_it_opens_nothing_else(site, serve):
    assert "serve.token" in serve(site, token=None)(ROWS, status=404).json["error"]
    post = serve(site)
    for wrong in ("", "Bearer other", f"Basic {TOKEN}", "Bearer for people", "Bearer é"):
        assert post(ROWS, status=401, model="unknown", Authorization=wrong).headers["WWW-Authenticate"]
    assert post.web.get("/", headers={"Authorization": f"Bearer {TOKEN}"}).status_code == 401
    assert "fraud" in post(ROWS, status=404, model="fruad").json["error"]
    assert "compressed" in post(ROWS, status=415, Content_Encoding="gzip").json["error"]
    assert post([]).json == {"accepted": 0} and waiting(post) == 0
    assert "in place" in serve(site, predictions={"path": "x.csv", "in_place": True})(ROWS, status=409).json["error"]


def test_a_large_body_and_a_full_backlog_are_refused_until_a_run_makes_room(site, serve, clock, monkeypatch):
    post = serve(site)
    assert "16,000,000 bytes" in post(" " * 16_000_001, status=413).json["error"]
    post(ROWS[:6])
    monkeypatch.setattr(push, "MAX_BACKLOG_BYTES", waiting(post) + 100)
    assert post(ROWS[6:], status=429).headers["Retry-After"] == "60"
    site.run(NOW)
    clock.set("2026-03-06T06:11")
    post(ROWS[6:])
    site.run(NOW)
    assert site.counts() == {DAY: (3, 2, 1, 6)}


def test_a_push_and_a_form_are_answered_while_a_run_holds_the_database(each_site, serve, monkeypatch):
    post, answered = serve(each_site), []
    form = {"data": {"by": "Ana", "reason": "deploy", "for": "1h"}, "headers": {"Sec-Fetch-Site": "same-origin"}}

    def requests():
        post(ROWS[:6])
        post(ROWS[6:])
        answered.append(post.web.post("/fraud/silence", auth=("Ana", "for people"), **form).status_code)

    def meanwhile():
        other = threading.Thread(target=requests)
        other.start()
        other.join(60)
        assert answered == [303]

    post(ROWS[:6])
    after_each(monkeypatch, pipeline, "pull", meanwhile)
    each_site.run(NOW)
    monkeypatch.undo()
    each_site.run(NOW)
    assert each_site.counts() == {DAY: (3, 2, 1, 6)}
    assert [row["by"] for row in each_site.list("log")] == ["Ana"]


def test_pushes_use_the_first_sources_names_and_outlast_a_change_of_config(site, serve):
    source = {"path": "predictions/*.csv", "columns": {"score": "risk.p"}, "where": {"model": "a"}}
    post = serve(site, predictions=source, segments=["country", "app"], positive="stolen")
    rows = [
        {"id": row["id"], "timestamp": row["timestamp"], "risk": {"p": row["score"]}, "card": "4111 1111"}
        | {"label": "stolen" if row["label"] else 0, "country": "DE", "app": "web", "model": "a"}
        for row in ROWS
    ]
    assert post([*rows, rows[0] | {"id": "x", "model": "b"}]).json == {"accepted": 12}
    assert not any(b"4111" in path.read_bytes() for path in site.folder.glob("monitor.db*"))
    site.configure(predictions=[], segments=["shop", "country"], positive="theft")
    site.run(NOW, code=None)
    site.configure(predictions=[], segments=["shop", "country"], positive="stolen")
    site.run(NOW, code=None)
    (row,) = site.list("metrics", "--by", "country")
    assert [row[name] for name in ("segment", "tp", "fp", "fn", "tn")] == ["DE", 3, 2, 1, 6]


def test_the_last_undated_label_wins_with_or_without_a_run_between(site, serve):
    post, (first, second) = serve(site), without(ROWS[:2], "label")
    post([first, second])
    post([{"id": first["id"], "label": "fraud"}, {"id": second["id"], "label": "legit"}], "labels")
    post([{"id": first["id"], "label": "legit"}, {"id": second["id"], "label": None}], "labels")
    site.run(NOW)
    assert site.counts() == {DAY: (0, 2, 0, 0)}
    post({"id": first["id"], "label": "fraud"}, "labels")
    site.run("2026-03-06T07:00")
    assert site.counts() == {DAY: (1, 1, 0, 0)}


def test_a_new_inbox_is_not_taken_for_one_that_was_loaded(site, serve):
    post = serve(site)
    post(ROWS[:6])
    site.run(NOW)
    post.database.close()
    for path in Path(site.folder).glob("monitor.db.inbox*"):
        path.unlink()
    serve(site)(ROWS[6:])
    site.run(NOW)
    assert site.counts() == {DAY: (3, 2, 1, 6)}


def test_an_id_that_is_erased_while_it_waits_does_not_come_back(site, serve):
    post = serve(site)
    post(ROWS)
    with site.open() as monitor:
        monitor.forget("fraud", ids=[ROWS[0]["id"]], now=NOW)
    site.run(NOW)
    assert site.counts() == {DAY: (2, 2, 1, 6)}


def test_a_push_to_a_wrong_address_is_told_the_right_one(site, serve):
    post = serve(site)
    assert "/v1/models/MODEL/labels" in post(ROWS, role="label", status=404).json["error"]
    fetched = post.web.get("/v1/models/fraud/labels")
    assert fetched.status_code == 405 and "POST" in fetched.headers["Allow"] and "POST rows" in fetched.json["error"]
