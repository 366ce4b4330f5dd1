"""Files that repeat, grow, roll, move, vanish or are partly bad."""

import gzip

from tests.site import day_of_counts

NOW = "2026-03-03T06:00Z"
DAY = "2026-03-02"
HEADER = "timestamp,score,label\n"


def lines(*rows):
    return "".join(f"{DAY} {row}\n" for row in rows)


def test_a_second_run_reads_nothing_and_changes_nothing(each_site):
    each_site.write("predictions/a.csv", day_of_counts(DAY, 70, 10, 30, 890))
    assert "read 1,000 predictions" in each_site.run(NOW).stdout
    before = each_site.list("metrics")
    assert ": read " not in each_site.run(NOW).stdout
    assert each_site.list("metrics") == before
    assert each_site.counts() == {DAY: (70, 10, 30, 890)}


def test_a_later_run_corrects_a_row_and_an_empty_label_erases_nothing(each_site):
    each_site.write("predictions/a.csv", f"id,{HEADER}7,{DAY} 10:00,0.9,1\n")
    each_site.run(NOW)
    each_site.write("predictions/b.csv", f"id,{HEADER}7,{DAY} 10:00,0.1,\n")
    each_site.run(NOW)
    assert each_site.counts() == {DAY: (0, 0, 1, 0)}


def test_growing_touching_or_renaming_a_file_does_not_undo_a_correction(site):
    log = site.write("predictions/a.csv", f"id,{HEADER}7,{DAY} 10:00,0.9,1\n")
    site.run(NOW)
    site.write("predictions/fix.csv", f"id,{HEADER}7,{DAY} 10:00,0.1,1\n")
    site.run(NOW)
    log.write_text(log.read_text() + f"8,{DAY} 11:00,0.1,0\n")
    site.run(NOW)
    log.touch()
    site.run(NOW)
    log.rename(log.with_name("z.csv"))
    site.run(NOW)
    assert site.counts() == {DAY: (0, 0, 1, 1)}


def test_identical_rows_without_ids_are_separate_predictions(each_site):
    log = each_site.write("predictions/a.csv", HEADER + lines("10:00,0.9,1", "10:00,0.9,1"))
    each_site.write("predictions/b.csv", HEADER + lines("10:00,0.9,1"))
    each_site.run(NOW)
    log.write_text(log.read_text() + lines("10:00,0.9,1"))
    each_site.run(NOW)
    assert each_site.counts() == {DAY: (4, 0, 0, 0)}


def test_a_half_written_last_line_is_mended_when_the_rest_comes(site):
    log = site.write("predictions/a.csv", f"timestamp,label,score\n{DAY} 09:00,0,0.1\n{DAY} 10:00,1,0")
    site.run(NOW)
    log.write_text(log.read_text() + ".9\n")
    site.run(NOW)
    assert site.counts() == {DAY: (1, 0, 0, 1)}


def test_a_rolling_file_without_ids_keeps_what_rolled_out(site):
    site.write("predictions/a.csv", HEADER + lines("09:00,0.9,1", "10:00,0.1,0"))
    site.run(NOW)
    site.write("predictions/a.csv", HEADER + lines("10:00,0.1,0", "11:00,0.1,1"))
    site.run(NOW)
    assert site.counts() == {DAY: (1, 0, 1, 1)}


def test_a_log_rotated_in_the_middle_of_a_second_is_counted_once(site):
    site.configure(predictions="predictions/app.csv*")
    log = site.write("predictions/app.csv", HEADER + lines("09:00,0.9,1"))
    site.run(NOW)
    log.with_name("app.csv.1.gz").write_bytes(gzip.compress((log.read_text() + lines("10:00,0.1,0")).encode()))
    site.write("predictions/app.csv", HEADER + lines("10:00,0.1,1"))
    site.run(NOW)
    assert site.counts() == {DAY: (1, 0, 1, 1)}


def test_content_that_turns_up_later_under_another_name_is_not_counted_again(site):
    monday = HEADER + lines("09:00,0.9,1")
    site.write("predictions/current.csv", monday)
    site.run(NOW)
    site.write("predictions/current.csv", HEADER + lines("10:00,0.1,0"))
    site.run(NOW)
    site.write("predictions/archive.csv", monday)
    site.write("predictions/archive (1).csv", monday)
    site.run(NOW)
    assert site.counts() == {DAY: (1, 0, 0, 1)}


def test_the_same_bytes_in_another_partition_are_other_rows(site):
    site.configure(predictions="predictions", segments=["country"])
    for country in ("DE", "FR"):
        site.write(f"predictions/country={country}/part.csv", HEADER + lines("09:00,0.9,1"))
    site.run(NOW)
    assert site.counts() == {DAY: (2, 0, 0, 0)}


def test_deleting_a_file_deletes_nothing(site):
    site.configure(predictions="scores.csv")
    file = site.write("scores.csv", day_of_counts(DAY, 3, 0, 1, 5))
    site.run(NOW)
    file.unlink()
    site.run(NOW)
    assert site.counts() == {DAY: (3, 0, 1, 5)}


def test_bad_rows_are_set_aside_once_and_load_when_mended(each_site):
    rows = day_of_counts(DAY, tp=40)
    each_site.write("predictions/a.csv", [*rows[:-1], rows[-1] | {"label": "maybe"}])
    assert "Line 41" in each_site.run(NOW, code=1).stderr
    [reject] = each_site.list("rejects")
    assert (reject["model"], reject["source"], reject["line"]) == ("fraud", "predictions/a.csv", 41)
    assert "maybe" in reject["reason"]
    assert each_site.counts() == {DAY: (39, 0, 0, 0)}
    each_site.run(NOW)
    each_site.write("predictions/a.csv", rows)
    each_site.run(NOW)
    assert each_site.list("rejects") == []
    assert each_site.counts() == {DAY: (40, 0, 0, 0)}


def test_a_refused_file_loads_nothing_and_stops_no_other(each_site):
    each_site.write("predictions/good.csv", day_of_counts(DAY, tp=2))
    bad = each_site.write("predictions/bad.csv", HEADER + lines("09:00,0.9,1", "10:00,high,1"))
    for _ in range(2):
        assert "bad.csv" in each_site.run(NOW, code=1).stderr
        assert each_site.counts() == {DAY: (2, 0, 0, 0)}
    assert [reject["line"] for reject in each_site.list("rejects")] == [None, 3]
    bad.unlink()
    each_site.run(NOW)
    assert each_site.list("rejects") == []


def test_a_missing_source_is_named_and_stops_no_other(site):
    site.configure(predictions=["typo.csv", "scores.csv"])
    site.write("scores.csv", day_of_counts(DAY, tp=2))
    assert "typo.csv: no such file" in site.run(NOW, code=1).stderr
    assert site.counts() == {DAY: (2, 0, 0, 0)}


def test_two_sources_can_pick_their_rows_from_one_log(site):
    site.configure(predictions=[{"path": "log.csv", "where": {"model": name}} for name in ("a", "b")])
    site.write("log.csv", [row for name in "abc" for row in day_of_counts(DAY, tp=2, model=name)])
    site.run(NOW)
    assert ": read " not in site.run(NOW).stdout
    assert site.counts() == {DAY: (4, 0, 0, 0)}
