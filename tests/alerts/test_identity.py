"""An incident keeps its id in a database that is built anew, and a later incident gets another."""

import pandas as pd

from tests.alerts.test_segments import days, without
from tests.alerts.timeline import RECALL


def rebuilt(story, day, time="06:00", code=0):
    """The ids that a first run sends."""
    for file in story.site.folder.glob("monitor.db*"):
        file.unlink()
    story.run(day, time, code)
    return [message["id"] for message in story.messages]


def test_a_floors_incident(story):
    story.predict(*range(10))
    story.run(10)
    assert story.day(10, caught=50) == ["pager opened floor"]
    first = story.messages[0]["id"]
    story.predict(11, 12, caught=50)
    assert rebuilt(story, 13) == rebuilt(story, 13, "07:00") == [first]
    story.predict(*range(13, 45))
    assert story.run(45) == ["pager resolved floor"]
    assert story.day(45, caught=50) == ["pager opened floor"]
    second = story.messages[0]["id"]
    story.predict(46, caught=50)
    assert rebuilt(story, 47) == [second] != [first]


def test_a_dead_segment_and_a_stopped_one(story):
    def write(day, *parts):
        pd.concat(parts).to_parquet(story.site.folder / f"{day}.parquet")

    story.configure(predictions="*.parquet", segments=["country"])
    write(0, days(-21, -2), days(-1, 0, without("US", "BR")), days(-1, 0, {"BR": 300}, share=0))
    ids = rebuilt(story, 1)
    write(1, days(1, 1, without("US", "BR")), days(1, 1, {"BR": 300}, share=0))
    assert len(ids) == 2 and rebuilt(story, 2) == ids


def test_an_outage_is_known_by_the_newest_prediction(story):
    def outage(day):
        assert rebuilt(story, day) == []
        assert story.run(day + 2) == ["pager opened no_data"]
        return story.messages[0]["id"]

    story.predict(0)
    first = outage(1)
    assert outage(5) == first
    story.predict(8)
    assert outage(9) != first


def test_a_source_that_fails_twice_alerts_twice_and_another_installation_has_ids_of_its_own(story):
    broken = story.site.write("predictions/a.csv", "no,such,columns\n1,2,3\n")
    (first,) = rebuilt(story, 0, code=1)
    assert rebuilt(story, 1, code=1) == [first]
    broken.unlink()
    assert story.run(1, "07:00") == ["pager resolved ingest"]
    story.site.write("predictions/a.csv", "no,such,columns\n1,2,3\n")
    assert story.run(1, "08:00", code=1) == ["pager opened ingest"]
    assert story.messages[0]["id"] != first
    story.configure(floors=[RECALL], top={"report_url": "https://staging.example.com"})
    assert rebuilt(story, 1, code=1) != [first]
