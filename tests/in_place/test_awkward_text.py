"""Any text gives the same tallies and the same bad rows, stored and in place. The cases are seeded."""

import random
import re

import pyarrow.parquet as pq
import pytest

from tests.in_place.comparing import assert_same_tallies, at

NOW = "2026-03-20T12:00Z"
PADDING = [*[""] * 12, " ", "\t", "\xa0", "\u2003", "\u3000 ", "\n", "\x1f", "\u200b", "\x85"]
# For each column, spellings that are good, and some that are not.
WORDS = {
    "id": (
        ["{n}", "{n}.0", '="{n}"', '="{n}.0"', "0{n}", "é{n}", "e\u0301{n}", "{n}e3"],
        ["1.23E+17", '=""', "", "x" * 501],
    ),
    "label": (["1", "1.0", "0,00", "Café", "Cafe\u0301", "HAM", "h\u200bam", "", "N/A", "\\N"], ["maybe", "0.5", "10"]),
    "predicted": (["Block", "block", "allow", "7.0", "7", "null", ""], ["x" * 501]),
    "held": (["TRUE", "no", "1.0", "0", "", "NA"], ["perhaps"]),
    "city": (["Köln", "Ko\u0308ln", "köln", "New York", "New\xa0York", "New\x1fYork", "7.0", "NA", ""], ["é" * 501]),
    "model": (["card", "CARD", "Card", "other"], ["card"]),
}
NUMBERS_AND_TIMES = {
    "timestamp": (
        ["2026-03-08T23:30:00Z", "2026-03-08 02:30", "03/14/2026 3:09 PM", "03/04/2026", "1773000000", "20260309"],
        ["soon", "", "2026-02-30", "1969-01-01", "infinity"],
    ),
    "labelled_at": (["2026-03-15", "15 March 2026", "46096.5", "", "NaT"], ["epoch"]),
    "score": (["0.9", "90%", "0,25", "5e-1", ".29", "−0.1", "", "NaN", "-"], ["high", "inf", "1_0", "0x10"]),
    "amount": (["12", "1,234.50", "1.234,50 €", "(3)", "$7", ""], ["1e51", "1,2,3"]),
    "weight": (["1", "2.0", "50", "", "0"], ["-1"]),
}
MODEL = {
    "segments": ["city"],
    "positive": ["1", "café"],
    "negative": ["0", "ham"],
    "flagged": ["block", "7"],
    "blocked": ["block", "7"],
    "holdout": {"column": "held", "rate": 0.5},
}


def awkward_rows(seed, spellings, count=3000, nul=True):
    """Each bad spelling comes twice, and any cell may be padded."""
    rng = random.Random(seed)
    rows = [{name: rng.choice(good).format(n=n) for name, (good, _) in spellings.items()} for n in range(1, count)]
    bad = [(name, cell) for name, (_, cells) in spellings.items() for cell in cells]
    bad += [(name, "a\0b") for name in spellings if nul]
    for row, (name, cell) in zip(rng.sample(rows, 2 * len(bad)), 2 * bad, strict=True):
        row[name] = cell
    for row in rows:
        # A zero-width space spoils a number or a time, and that must stay rare.
        for name in row:
            pads = PADDING if name in WORDS or rng.random() < 0.02 else PADDING[:15]
            row[name] = rng.choice(pads) + row[name] + rng.choice(pads)
    return rows


def reviews(count=3000):
    """They meet their predictions only where both sides read an id alike."""
    return [{"id": spelling.format(n), "label": "1"} for n in range(1, count, 3) for spelling in ("{}", " é{}\t")]


def left_out(output):
    return sum(map(int, re.findall(r"left out (\d+) bad", output)))


@pytest.mark.parametrize("seed", range(3))
def test_in_a_csv_file(site, twin, seed):
    rows = awkward_rows(seed, WORDS | NUMBERS_AND_TIMES)
    for each, in_place in ((site, True), (twin, False)):
        each.write("scores.csv", rows)
        each.write("reviews.csv", reviews())
        source = {"path": "scores.csv", "where": {"model": "card"}, "in_place": in_place}
        each.configure({"timezone": "America/New_York"}, predictions=source, labels="reviews.csv", **MODEL)
    twin.run(NOW, code=1)
    assert left_out(site.run(NOW, code=1).output) == len(twin.list("rejects")) > 20
    assert_same_tallies(site, twin)


def test_in_the_text_columns_of_a_table(pair, request):
    rows = awkward_rows(3, WORDS, nul="postgresql" not in request.node.name)
    pair.put("scores", [row | {"timestamp": at(2 + n % 5), "score": n % 10 / 10} for n, row in enumerate(rows)])
    pair.put("reviews", reviews())
    pair.configure({"scores": {"where": {"model": "card"}}}, {"reviews": {}}, **MODEL)
    assert left_out(pair.check(NOW, code=1)) == len(pair.twin.list("rejects")) > 5


def test_in_parquet_whose_times_and_numbers_are_text(site, twin, files):
    source = files.put("scores", awkward_rows(4, WORDS | NUMBERS_AND_TIMES))
    pq.write_table(pq.read_table(files.folder / "scores").slice(0, 0), files.folder / "scores/empty.parquet")
    site.configure(predictions=source, **MODEL)
    twin.configure(predictions=source["path"], **MODEL)
    twin.run(NOW, code=1)
    assert left_out(site.run(NOW, code=1).output) == len(twin.list("rejects")) > 20
    assert_same_tallies(site, twin)


def test_a_csv_in_place_takes_an_encoding_decimal_commas_and_a_title(site):
    text = "März\n\ntimestamp;score;label;city\n02.03.2026;0,9;1;Köln\n"
    (site.folder / "a.csv").write_bytes(text.encode("cp1252"))
    site.write("b.csv", "timestamp,score\n")
    source = {"path": "*.csv", "in_place": True}
    site.configure(predictions=source, segments=["city"])
    assert "a.csv: line 1 is not text in UTF-8" in site.run(NOW, code=1).output
    site.configure(predictions=source | {"encoding": "cp1252"}, segments=["city"])
    site.run(NOW)
    assert [(row["segment"], row["tp"]) for row in site.list("metrics", "--by", "city")] == [("Köln", 1)]
