"""A segment column with very many values, stored and in place."""

import random

import pytest

from tests.in_place.comparing import assert_same_tallies, at, predictions_on, run

FLOOR = {"metric": "recall", "min": 0.1, "segment": {"domain": "bank.example"}}


def wave():
    """On day 2: 2,000 predictions from 1,200 small domains, two large ones, one on the limit and a named one."""
    domains = [f"d{n}" for n in range(1200)] + ["big"] * 497 + ["large"] * 300 + ["edge"] * 2 + ["Bank.example"]
    rows = [row | {"domain": domain} for row, domain in zip(predictions_on([2], 2000), domains, strict=True)]
    return predictions_on([1], domain="d7") + rows


def labels_of(rows):
    return [{"id": row["id"], "label": int(n % 9 > 0), "labelled_at": at(3)} for n, row in enumerate(rows[::3])]


def by_domain(site, *options):
    return {row["segment"]: row["volume"] for row in site.list("metrics", "--by", "domain", *options)}


def test_small_values_are_counted_together_and_alike_on_every_engine(pair):
    pair.put("scores", wave())
    pair.put("labels", labels_of(wave()))
    pair.configure({"scores": {}}, {"labels": {}}, segments=["domain"], floors=[FLOOR])
    pair.check(at(4).isoformat())
    expected = {"(other)": 1200, "big": 497, "large": 300, "edge": 2, "Bank.example": 1}
    assert by_domain(pair.site, "--from", "2026-03-02") == expected
    totals = pair.site.list("metrics", "--by", "domain", "--total")
    assert [row["segment"] for row in totals if row["partial"]] == ["d7"]
    for options in ([], ["--by", "domain"]):
        hours = [site.list("metrics", "--step", "hour", *options) for site in (pair.site, pair.twin)]
        assert hours[0] == hours[1]
        assert sum(row["volume"] for row in hours[0]) == 2004
        assert sum(row[cell] for row in hours[0] for cell in ("tp", "fp", "fn", "tn")) == 668


@pytest.mark.parametrize("seed", range(2))
def test_the_overflow_depends_neither_on_order_nor_on_files(site, twin, seed):
    rows, rng = wave(), random.Random(seed)
    labels = labels_of(rows)
    for each in (site, twin):
        each.configure(labels="labels/*.csv", segments=["domain"], floors=[FLOOR])
    twin.write("predictions/all.csv", rows)
    twin.write("labels/all.csv", labels)
    run(twin, 4)
    rng.shuffle(rows)
    files = [("predictions", part) for part in (rows[:900], rows[900:1900], rows[1900:])]
    files.insert(2 * seed, ("labels", labels[::2]))
    for place, (folder, part) in enumerate([*files, ("labels", labels[1::2])]):
        site.write(f"{folder}/{place}.csv", part)
        run(site, 4, code=None)
    assert_same_tallies(site, twin)


def test_values_come_out_of_the_overflow_for_a_new_floor_and_when_the_wave_is_erased(site):
    site.configure(segments=["domain"])
    site.write("predictions/a.csv", wave())
    run(site, 3)
    assert "Bank.example" not in by_domain(site)
    site.configure(segments=["domain"], floors=[FLOOR])
    run(site, 3)
    assert by_domain(site)["Bank.example"] == 1
    with site.open() as monitor:
        monitor.forget("fraud", ids=[f"2-{n}" for n in range(204)], now=at(4))
    values = by_domain(site, "--from", "2026-03-02")
    assert (len(values), "(other)" in values) == (1000, False)


def test_the_cases_of_the_overflow_are_those_that_it_counts(site):
    site.configure(labels="labels.csv", segments=["domain"], unlabelled="negative")
    site.write("predictions/a.csv", wave())
    site.write("labels.csv", labels_of(wave()))
    run(site, 4)
    (counted,) = (row for row in site.list("metrics", "--by", "domain") if row["segment"] == "(other)")
    listed = site.list("cases", "--segment", "domain=(other)")
    assert len(listed) == counted["fn"] + counted["fp"] > 100
    assert {(row["day"], row["domain"][0]) for row in listed} == {("2026-03-02", "d")}
    (live,) = (row for row in site.list("thresholds", "--segment", "domain=(other)", "--now", at(40)) if row["live"])
    assert (live["volume"], live["flagged"]) == (counted["volume"], counted["flagged"])
    assert "small values of (other)" in site.call("thresholds", "--segment", "domain=d99", code=2).stderr
