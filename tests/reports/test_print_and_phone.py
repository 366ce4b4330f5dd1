"""Reports on paper and on a phone, in real Chromium."""

import shutil
import subprocess
from xml.etree import ElementTree

import pytest

from tests.reports.reading import FLOORS, days_of_counts
from tests.site import Site

NOW = "2026-03-13T06:00"
PHONE = {"width": 390, "height": 844}
NAMES = (
    *("account_takeover", "advertising", "counterfeit", "harassment", "impersonation", "legitimate", "malware"),
    *("misinformation", "newsletter", "phishing", "ransomware", "transactional"),
)
# Each word in view that a line break splits, and each cell that lies beyond the right edge.
CUT = """() => {
  const found = [], walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  while (walker.nextNode()) for (const word of walker.currentNode.data.matchAll(/[\\w.,%]+/g)) {
    const range = new Range();
    range.setStart(walker.currentNode, word.index);
    range.setEnd(walker.currentNode, word.index + word[0].length);
    if (range.getClientRects().length > 1) found.push(word[0]);
  }
  for (const cell of document.querySelectorAll('table:not(.dense) :is(td, th)'))
    if (cell.getBoundingClientRect().right > cell.closest('.scroll').getBoundingClientRect().right + 1)
      found.push(cell.textContent);
  return found;
}"""


def cell(actual, predicted):
    """A count that no other cell has, and that is as wide as a busy model's."""
    return 700_001 + 1000 * actual + 7 * predicted


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    site, models = Site(tmp_path_factory.mktemp("site")), {}
    for size in (4, 12):
        pairs = [(actual, predicted) for actual in range(size) for predicted in range(size)]
        rows = [{"label": NAMES[a], "predicted": NAMES[p], "weight": cell(a, p)} for a, p in pairs]
        site.write(f"{size}.csv", [row | {"timestamp": "2026-03-12"} for row in rows])
        models[f"classes{size}"] = {"predictions": f"{size}.csv", "classes": NAMES[:size]}
    rows = days_of_counts("2026-03-01", 12, tp=45, fp=5, fn=5, tn=45, country="Liechtenstein", amount=123_456)
    rows += days_of_counts("2026-03-11", 2, tp=5, fp=5, fn=45, tn=45, country="Guadeloupe", amount=123_456)
    site.write("fraud.csv", rows)
    models["fraud"] = {"predictions": "fraud.csv", "threshold": 0.5, "thresholds": [0.85], "floors": FLOORS}
    models["fraud"] |= {"segments": ["country"], "costs": {"fp": 5, "fn": "amount"}}
    site.configure({"models": models})
    site.run(NOW)
    return site.folder / "reports"


def printed(browser, report):
    """Each page's words, with their left, top, right and bottom, from a PDF on A4."""
    if shutil.which("pdftotext") is None:
        pytest.skip("pdftotext is not installed")
    with browser.new_page(java_script_enabled=False) as tab:
        tab.goto(report.as_uri())
        pdf = tab.pdf(format="A4", margin=dict.fromkeys(("top", "right", "bottom", "left"), "1cm"))
    layout = subprocess.run(["pdftotext", "-bbox", "-", "-"], input=pdf, capture_output=True, check=True).stdout
    return [
        [(word.text, *(float(word.get(side)) for side in ("xMin", "yMin", "xMax", "yMax"))) for word in page]
        for page in ElementTree.fromstring(layout).iterfind(".//{*}page")
    ]


def overlapping(pages):
    return [
        (word, other)
        for page in pages
        for place, (word, left, top, right, bottom) in enumerate(page)
        for other, *box in page[:place]
        if min(right, box[2]) - max(left, box[0]) > 1 and min(bottom, box[3]) - max(top, box[1]) > 3
    ]


@pytest.mark.parametrize("size", [4, 12])
def test_a_matrix_prints_whole_and_over_nothing(browser, reports, size):
    pages = printed(browser, reports / f"classes{size}.html")
    words = [word for page in pages for word, *_ in page]
    assert {f"{cell(actual, predicted):,}" for actual in range(size) for predicted in range(size)} <= set(words)
    # As a column, as a row, and among the figures by class.
    assert [words.count(name) for name in NAMES[:size]] == [3] * size
    assert overlapping(pages) == []


def test_every_section_prints_with_its_breaches_and_daily_figures(browser, reports):
    pages = printed(browser, reports / "fraud.html")
    said = " ".join(word for page in pages for word, *_ in page)
    wanted = ("Extra cost", "Sun 1 Mar", "Thu 12 Mar", "Day Metric Value Floor", "Rightly passed", "Data health")
    assert [each for each in wanted if each not in said] == [] and overlapping(pages) == []


@pytest.mark.parametrize("name", ["index", "fraud", "classes12"])
def test_a_phone_shows_one_section_at_a_time_with_whole_words_and_every_column(browser, reports, name):
    with browser.new_page(viewport=PHONE, java_script_enabled=False) as tab:
        tab.goto((reports / f"{name}.html").as_uri())
        assert tab.evaluate("document.documentElement.scrollHeight") < 4 * PHONE["height"] and tab.evaluate(CUT) == []
        tab.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
        for link in tab.locator(".menu a").all():
            link.click()
            (shown,) = tab.locator(".panel:visible").all()
            assert f"#{shown.get_attribute('id')}" == link.get_attribute("href")
            assert tab.evaluate(CUT) == [] and tab.evaluate("document.documentElement.scrollWidth") == PHONE["width"]


@pytest.mark.parametrize("width", [390, 1280])
def test_a_tooltip_opens_beside_the_pointer_and_within_the_screen(browser, reports, width):
    place = """day => {
      const tip = getComputedStyle(day, '::after'), start = parseFloat(tip.left) + parseFloat(tip.marginLeft);
      const left = day.getBoundingClientRect().left + start;
      return [left, left + parseFloat(tip.width)];
    }"""
    with browser.new_page(viewport={"width": width, "height": 844}) as tab:
        tab.goto((reports / "fraud.html").as_uri())
        for day in tab.locator("#trends .hovers").first.locator("i").all():
            day.hover()
            (left, right), box = day.evaluate(place), day.bounding_box()
            assert left >= 0 and right <= width
            assert min(abs(edge - box["x"] - box["width"] / 2) for edge in (left, right)) < 15
