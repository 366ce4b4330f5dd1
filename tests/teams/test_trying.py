"""`check` and `backtest` try a config, and leave no trace."""

import gzip
import sqlite3
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest
import sqlalchemy as sa

from monitor.errors import UsageError
from monitor.store.urls import engine_url
from tests.site import day_of_counts

pytestmark = pytest.mark.usefixtures("no_pages")
NOW = "2026-03-04T06:00"
RECALL = {"metric": "recall", "min": 0.8}
RELEASED = Path(__file__).parent.parent / "store/released"


def everything(site):
    """Every file's bytes, and on PostgreSQL every row."""
    found = {path: path.read_bytes() for path in site.folder.rglob("*") if path.is_file()}
    if site.database:
        with sa.create_engine(engine_url(site.database, site.folder), poolclass=sa.NullPool).connect() as connection:
            for table in sa.inspect(connection).get_table_names():
                found[table] = sorted(map(repr, connection.exec_driver_sql(f"SELECT * FROM {table}")))
    return found


def write_days(site):
    """Recall is 90% in all, and 50% in France."""
    for day in ("2026-03-01", "2026-03-02", "2026-03-03"):
        rows = day_of_counts(day, tp=400, tn=200, country="DE") + day_of_counts(day, tp=50, fn=50, country="FR")
        site.write(f"predictions/{day}.csv", rows)


def tried(site, has_files=True):
    before = everything(site)
    site.call("check", "--now", NOW, code=0 if has_files else 1)
    rows = site.list("backtest", "--now", NOW)
    with site.open() as monitor:
        assert monitor.check(now=NOW).ok == has_files and len(monitor.backtest(now=NOW)) == len(rows)
    assert everything(site) == before
    return [(row["kind"], row["opened_at"][:10]) for row in rows]


def test_edits_are_tried_at_once_and_leave_the_database_and_the_channels_alone(each_site, bot):
    site, top = each_site, {"channels": {"hook": {"type": "webhook", "url": bot.url}}}
    top["channels"]["chat"] = {"type": "apprise", "url": bot.url.replace("http", "json")}
    opens = [("floor", "2026-03-02")]
    write_days(site)
    site.configure(top, floors=RECALL | {"min": 0.99})
    assert tried(site) == opens

    site.configure(top, floors=RECALL)
    site.run(NOW)
    assert tried(site) == []
    site.configure(top, floors=RECALL | {"each": "country"}, segments="country")
    assert tried(site) == opens
    # A threshold needs only the stored rows, and holds for the past, where a run would take it for a deploy.
    for file in (site.folder / "predictions").iterdir():
        file.unlink()
    site.configure(top, floors=RECALL, threshold=0.95)
    assert tried(site, has_files=False) == opens
    assert bot.requests == []


def test_an_edit_is_tried_in_place_too(site):
    write_days(site)
    source = {"path": "predictions/*.csv", "in_place": True}
    site.configure(predictions=source, floors=RECALL)
    site.run(NOW)
    site.configure(predictions=source, floors=RECALL, threshold=0.95)
    assert tried(site) == [("floor", "2026-03-02")]


def test_a_backtest_that_cannot_read_what_it_needs_says_so(site):
    write_days(site)
    site.run(NOW)
    site.configure(segments="channel")
    assert "channel" in site.call("backtest", "--now", NOW, code=1).stderr


def test_a_database_of_an_earlier_release_is_not_upgraded(site):
    with closing(sqlite3.connect(site.folder / "monitor.db")) as database:
        database.executescript(gzip.decompress((RELEASED / "sqlite.sql.gz").read_bytes()).decode())
        (name,) = database.execute("SELECT name FROM models ORDER BY id").fetchone()
    model = {"predictions": [], "threshold": 0.99, "floors": RECALL | {"min": 0.999}}
    site.configure({"models": {name: model}})
    before = everything(site)
    site.call("check")
    with site.open() as monitor:
        assert "floor" in set(monitor.backtest()["kind"])
    assert everything(site) == before


@pytest.fixture(params=["file", "file in place", "Parquet in place", "table", "table in place"])
def give(request, site):
    """Puts rows into a source of each kind, and names that in the config."""

    def given(rows, **model):
        frame, source = pd.DataFrame(rows), {"path": "rows", "in_place": "in place" in request.param}
        if "table" in request.param:
            url = request.getfixturevalue("postgres_url")
            with sa.create_engine(engine_url(url, site.folder), poolclass=sa.NullPool).begin() as connection:
                frame.astype({"timestamp": "datetime64[us]"}).to_sql("t", connection, if_exists="replace")
            source |= {"path": None, "url": url, "table": "t"}
        elif "Parquet" in request.param:
            (site.folder / "rows").mkdir(exist_ok=True)
            for name, part in (("a", frame[:1]), ("b", frame[1:])):
                part.astype({"timestamp": "datetime64[us]"}).to_parquet(site.folder / f"rows/{name}.parquet")
        else:
            site.write("rows/a.csv", frame)
        site.configure(predictions=source, **model)

    return given


def test_check_finds_what_a_run_would_refuse_in_the_first_rows_alone(site, give, monkeypatch):
    good = [row | {"label": str(row["label"])} for row in day_of_counts("2026-03-03", tp=50, tn=51)]
    give(good + [row | {"label": "maybe"} for row in day_of_counts("2026-03-02", tp=50)])
    checked = site.call("check", "--now", NOW, code=1).stderr
    assert not (site.folder / "monitor.db").exists()
    assert checked == site.run(NOW, code=1).stderr.replace(" `monitor rejects` lists them.", "")

    monkeypatch.setattr("monitor.config.first_rows.MAX_ROWS", 100)
    assert "only the first 100 rows" in site.call("check", "--now", NOW).stdout


def test_check_reports_data_that_contradicts_the_config(site):
    site.write(
        "predictions/a.csv", [row | {"score": row["score"] * 1000} for row in day_of_counts("2026-03-03", 99, 9, 9, 99)]
    )
    with site.open() as monitor:
        [problem] = monitor.check(now=NOW).problems
    assert "score_range" in problem


def test_check_without_sources_needs_no_secret_and_still_finds_a_mistyped_key(site):
    text = (
        "database: ${DB}\nheartbeat: ${BEAT}\nsmtp: {host: h, port: '${PORT}', from: '${FROM}'}\n"
        "channels: {pd: {type: pagerduty, routing_key: '${KEY}'}, mail: {type: email, to: a@example.com}}\n"
        "models: {fraud: {predictions: {url: '${DW}', table: t, in_place: true}, notify: [pd, mail]}}\n"
    )
    site.write("monitor.yaml", text)
    assert site.call("check", "--no-sources").stdout.count("Not checked") == 6
    assert "DW is not set" in site.call("check", code=1).stderr
    for right, wrong in (("table", "tabel"), ("pd, mail", "pd, male"), ("host", "hots")):
        site.write("monitor.yaml", text.replace(right, wrong))
        with pytest.raises(UsageError, match="Did you mean"), site.open() as monitor:
            monitor.check(sources=False)


def test_check_finds_an_output_or_a_channel_that_a_run_could_not_use(site):
    write_days(site)
    site.configure({"output": "predictions/2026-03-01.csv/reports"})
    assert "2026-03-01.csv is not a folder" in site.call("check", code=2).stderr
    # Where a merge is checked, the folders are not those of production.
    site.call("check", "--no-sources")
    site.configure({"channels": {"chat": {"type": "apprise", "url": "nosuch://hunter2"}}})
    said = site.call("check", "--no-sources", code=2).stderr
    assert "channel chat: Apprise does not take this `url`" in said and "hunter2" not in said


def test_check_parses_the_users_templates(site):
    site.configure({"templates": "mine"})
    site.write("mine/alerts/alert.txt.j2", "\n{% if %}")
    assert "alert.txt.j2, line 2" in site.call("check", "--no-sources", code=2).stderr


def test_the_log_that_a_killed_run_left_is_read_and_not_merged(site):
    write_days(site)
    with site.open() as monitor:
        monitor.run(NOW)
        left = {path: path.read_bytes() for path in (site.folder / "monitor.db", site.folder / "monitor.db-wal")}
    for path, content in left.items():
        path.write_bytes(content)
    site.configure(predictions=[], floors=RECALL, threshold=0.95)
    assert [row["kind"] for row in site.list("backtest", "--now", NOW)] == ["floor"]
    assert {path: path.read_bytes() for path in left} == left


@pytest.mark.parametrize("in_place", [False, True])
def test_check_fails_on_predictions_that_match_no_file_and_lets_labels_wait(site, in_place):
    write_days(site)
    source = {"path": "predictions/*.csv", "in_place": in_place}
    site.configure(predictions=source, labels="chargebacks/*.csv")
    assert "no file matches chargebacks/*.csv yet" in site.call("check", "--now", NOW).stdout
    site.configure(predictions=[source, source | {"path": "predictons/*.csv"}][in_place:])
    failed = site.call("check", "--now", NOW, code=1)
    assert "no file matches predictons/*.csv" in failed.stderr and failed.output.count("no file matches") == 1
    site.call("check", "--no-sources")
