"""Labels that come apart from their predictions."""

from datetime import UTC, datetime

import pytest

from monitor.alerts.freshness import read_health
from monitor.evaluate.plan import BY_DELAY, UNKNOWN_DELAY
from monitor.store.sources import stored_sources
from tests.stores import on_alternate_stores

DAY = "2026-03-02"
PREDICTIONS = f"id,timestamp,score\ncaught,{DAY} 09:00,0.9\nmissed,{DAY} 10:00,0.1\nfine,{DAY} 11:00,0.1\n"


@pytest.fixture
def site(each_site):
    each_site.configure(labels="labels/*.csv")
    each_site.write("predictions/a.csv", PREDICTIONS)
    return each_site


def delays(site):
    """How many days each labelled prediction waited for its label."""
    with site.open() as monitor, monitor.histories() as (history,):
        tallies = history.tallies(BY_DELAY)
    return sorted(
        int(d)
        for d, label, n in zip(tallies.delay, tallies.label, tallies.sums[:, 0], strict=True)
        if label >= 0
        for _ in range(int(n))
    )


@on_alternate_stores(
    ("policy", "counts", "unlabelled"),
    [("unknown", (0, 0, 1, 0), 2), ("negative", (0, 1, 1, 1), 0), ("as_predicted", (1, 0, 1, 1), 0)],
)
def test_a_chargeback_restates_its_day_a_year_later(site, policy, counts, unlabelled):
    site.configure(labels={"path": "labels/*.csv", "every_row": "positive"}, unlabelled=policy)
    site.run("2026-03-03")
    site.write("labels/chargebacks.csv", "id\nmissed\n")
    site.run("2027-03-03")
    assert site.counts() == {DAY: counts}
    assert site.list("metrics")[0]["unlabelled"] == unlabelled


def test_an_undated_label_can_change_and_change_back(site):
    for day, label, counts in ((3, 1, (1, 0, 0, 0)), (4, 0, (0, 1, 0, 0)), (5, 1, (1, 0, 0, 0))):
        site.write("labels/latest.csv", f"id,label\ncaught,{label}\n")
        site.run(f"2026-03-0{day}")
        assert site.counts() == {DAY: counts}


def test_reading_old_undated_labels_again_undoes_no_correction(site):
    site.write("labels/a.csv", "id,label\ncaught,0\n")
    site.run("2026-03-03")
    site.write("labels/fix.csv", "id,label\ncaught,1\n")
    site.run("2026-03-04")
    site.write("labels/a.csv", "id,label\nfine,0\ncaught,0\n")
    site.run("2026-03-05")
    assert site.counts() == {DAY: (1, 0, 0, 1)}


def test_undated_labels_have_no_delay_in_a_first_load_and_then_that_of_first_reading(site):
    site.write("labels/monday.csv", "id,label\ncaught,1\n")
    site.run("2026-03-05")
    site.write("labels/tuesday.csv", "id,label\ncaught,1\nmissed,1\n")
    site.run("2026-03-09")
    site.write("labels/wednesday.csv", "id,label\nmissed,1\ncaught,1\n")
    site.run("2026-03-12")
    assert delays(site) == [UNKNOWN_DELAY, 7]


@pytest.mark.parametrize(
    ("dated", "read", "delay"),
    [("03-08", "03-30", 6), ("03-06 01:00", "03-30", 4), ("03-05", "03-30", 7), ("03-05", "04-30", 3)],
    ids=["in order", "on the day reached", "out of order", "a backfill"],
)
def test_a_dated_label_is_timed_by_its_feed_and_not_by_our_runs(site, dated, read, delay):
    site.write("labels/a.csv", "id,label,labelled_at\ncaught,1,2026-03-06 18:00\nstray,1,2031-01-01\n")
    site.run("2026-03-07")
    site.write("labels/b.csv", f"id,label,labelled_at\nmissed,1,2026-{dated}\ncaught,1,2026-03-09\n")
    site.run(f"2026-{read}")
    assert delays(site) == sorted([4, delay])


def test_a_label_column_is_timed_by_the_newest_prediction_and_arrives_when_it_is_read(site):
    def export(newest, first, second):
        rows = f"1,{DAY},0.1,{first}\n2,{DAY},0.1,{second}\n3,{newest},0.1,,\n"
        site.write("predictions/a.csv", f"id,timestamp,score,label,labelled_at\n{rows}")

    export("2026-03-06", ",", ",")
    site.run("2026-03-07")
    for now in (datetime(2026, 3, 20, tzinfo=UTC), datetime(2026, 3, 21, tzinfo=UTC)):
        export(f"2026-03-12 {now.day}:00", "1,2026-03-07", "1,2026-03-04")
        site.run(now.isoformat())
    assert delays(site) == [5, 10]
    with site.open() as monitor, monitor.histories() as (history,):
        feed = read_health(history, now, arrivals_kept=10).feeds[-1]
    assert (len(feed.arrivals), feed.newest.day) == (1, 20)


def test_a_label_is_put_down_to_the_source_that_first_gave_it(site):
    site.configure(labels=["reviews.csv", "disputes.csv"])
    own = {"reviewed": "", "disputed": "", "overturned": 0, "confirmed": 1}
    site.write(
        "predictions/a.csv", "id,timestamp,score,label\n" + "".join(f"{k},{DAY},0.1,{v}\n" for k, v in own.items())
    )
    header = "id,label,labelled_at\n"
    site.write("reviews.csv", f"{header}reviewed,1,2026-03-03\ndisputed,0,2026-03-03\nconfirmed,1,2026-03-04\n")
    site.write("disputes.csv", f"{header}reviewed,1,2026-03-09\ndisputed,1,2026-03-10\noverturned,1,2026-03-11\n")
    site.run("2026-03-12")
    with site.open() as monitor, monitor.histories() as (history,):
        tallies = history.tallies(BY_DELAY)
        names = {0: "own row"} | {s.id: s.name for s in stored_sources(history.connection, history.stored.id)}
    assert {delay: names[feed] for delay, feed in zip(tallies.delay, tallies.feed, strict=True)} == {
        0: "own row",
        1: "reviews.csv",
        8: "disputes.csv",
        9: "disputes.csv",
    }


def test_a_label_filled_into_a_later_export_is_known_from_then(site):
    for day, label in ((3, ""), (7, "1"), (9, "true")):
        site.write("predictions/a.csv", f"id,timestamp,score,label\n1,{DAY},0.9,1\n2,{DAY},0.1,{label}\n")
        site.run(f"2026-03-0{day}")
    assert delays(site) == [0, 5]


# The label's date before and after: undated, newly dated, dated again, and under its old date.
OVERTURNED = [("", "", 50), ("", "2026-04-19", 48), (DAY, "2026-04-19", 48), (DAY, DAY, 50)]


@on_alternate_stores(
    ("place", "before", "after", "delay"), [(place, *case) for case in OVERTURNED for place in ("own", "apart")]
)
def test_a_negative_that_is_overturned_is_a_late_label(site, place, before, after, delay):
    for label, now in ((f"0,{before}", "2026-03-03"), (f"1,{after}", "2026-04-21")):
        if place == "own":
            site.write("predictions/a.csv", f"id,timestamp,score,label,labelled_at\nmissed,{DAY} 10:00,0.1,{label}\n")
        else:
            site.write("labels/a.csv", f"id,label,labelled_at\nmissed,{label}\n")
        site.run(now)
    assert site.counts() == {DAY: (0, 0, 1, 0)}
    assert delays(site) == [delay]


def test_a_prediction_that_comes_late_takes_its_label_from_an_older_one(site):
    site.write("labels/a.csv", "id,label,labelled_at\ncaught,1,2026-03-10\n")
    site.run("2026-03-11")
    site.write("predictions/b.csv", "id,timestamp,score\ncaught,2026-03-10 23:00,0.1\ncaught,2026-03-11 01:00,0.9\n")
    site.run("2026-03-12")
    assert site.counts() == {DAY: (0, 0, 0, 0), "2026-03-10": (0, 0, 1, 0), "2026-03-11": (0, 0, 0, 0)}


def test_a_repeat_that_moves_past_local_midnight_hands_its_label_back(site):
    site.configure({"timezone": "Asia/Tokyo"}, labels="labels/*.csv")
    site.write("predictions/b.csv", "id,timestamp,score\ncaught,2026-03-10 23:00,0.1\n")
    site.write("labels/a.csv", "id,label,labelled_at\ncaught,1,2026-03-10\n")
    site.run("2026-03-12")
    site.write("predictions/c.csv", "id,timestamp,score\ncaught,2026-03-11 01:00,0.1\n")
    site.run("2026-03-12")
    assert site.counts() == {DAY: (1, 0, 0, 0), "2026-03-11": (0, 0, 0, 0)}
