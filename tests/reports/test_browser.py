"""The pages in real Chromium."""

import pytest
from click.testing import CliRunner

from monitor.cli import main
from monitor.reports.names import page_name
from tests.reports.browsing import MARKUP, SCREENS, faults_of, serving
from tests.reports.reading import FLOORS, days_of_counts, drawn, hovers, section, source, words
from tests.site import Site

NOW = "2026-03-06T06:00"
PAGES = ["demo:index", "demo:card-fraud", "odd:index", f"odd:{MARKUP}", "odd:classes", "odd:empty"]


@pytest.fixture(scope="module")
def sites(tmp_path_factory):
    demo, odd = (Site(tmp_path_factory.mktemp(name)) for name in ("demo", "odd"))
    demo.config.unlink()
    made = CliRunner().invoke(main, ["demo", str(demo.folder), "--now", NOW], catch_exceptions=False)
    assert made.exit_code == 0, made.output
    rows = days_of_counts("2026-03-04", 2, tp=20, fp=5, fn=30, tn=45, **{MARKUP: MARKUP})
    odd.write("a.csv", [row | {"predicted": int(row["score"] > 0.5)} for row in rows])
    floors = [*FLOORS, {"metric": "recall", "min": 0.7, "each": MARKUP}]
    shared = {"predictions": "a.csv", "segments": [MARKUP], "runbook": "javascript:alert(3)"}
    models = {
        MARKUP: shared | {"threshold": 0.5, "floors": floors},
        "classes": shared | {"classes": ["0", "1", MARKUP], "floors": {"metric": "f1", "class": MARKUP, "min": 1}},
        "empty": {"predictions": []},
    }
    odd.configure(top={"models": models})
    odd.run(NOW)
    return {"demo": demo, "odd": odd}


def address(sites, page):
    site, _, name = page.partition(":")
    return (sites[site].folder / "reports" / ("index.html" if name == "index" else page_name(name))).as_uri()


@pytest.mark.parametrize("screen", SCREENS)
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page[:15])
def test_a_page_stands_alone_fits_the_screen_and_is_accessible(browser, sites, page, screen):
    assert faults_of(browser, address(sites, page), *SCREENS[screen]) == []


def test_links_lead_to_the_model_and_back_and_markup_stays_text(browser, sites):
    with browser.new_page(java_script_enabled=False) as tab:
        tab.goto(address(sites, "odd:index"))
        tab.get_by_role("link", name=MARKUP).click()
        assert tab.inner_text("h1") == MARKUP
        assert tab.inner_text("#segments thead th") == MARKUP
        assert tab.inner_text("#segments tbody th").startswith(MARKUP[:60])
        download = tab.get_by_role("link", name="Download CSV").get_attribute("href")
        assert source(sites["odd"], download).startswith("model,day,")
        tab.keyboard.press("Tab")
        with tab.expect_navigation():
            tab.keyboard.press("Enter")
        assert tab.url.endswith("index.html")


def test_a_value_shows_on_hover_and_chart_text_keeps_its_size_on_a_phone(browser, sites):
    with browser.new_page(viewport={"width": 340, "height": 800}) as tab:
        tab.goto(address(sites, f"odd:{MARKUP}"))
        day, shown = (tab.locator("#trends .hovers i").first, "each => getComputedStyle(each, '::after').content")
        assert day.evaluate(shown) == "none"
        day.hover()
        assert "Wed 4 Mar: 40.0%, 20 of 50" in day.evaluate(shown)
        assert tab.locator("#trends svg text").first.bounding_box()["height"] >= 12


def test_the_demo_tells_final_seen_and_estimated_apart_in_a_small_page(sites):
    demo, name = sites["demo"], "card-fraud.html"
    assert {"final", "seen", "estimate", "range", "alerting"} <= drawn(section(demo, "trends", name))
    assert "Past estimates of recall" in words(section(demo, "delay", name))
    assert "Estimated final value" in source(demo, name)
    assert "Fri 6 Mar: too early to tell" in hovers(section(demo, "trends", name))
    assert len(source(demo, name).encode()) <= 150_000


@pytest.mark.parametrize("width", [700, 1024, 1280])
def test_no_table_of_the_demo_hides_a_column(browser, sites, width):
    with browser.new_page(viewport={"width": width, "height": 800}) as tab:
        tab.goto(address(sites, "demo:card-fraud"))
        hiding = "all => all.filter(each => each.scrollWidth > each.clientWidth).map(each => each.ariaLabel)"
        assert tab.locator(".scroll").evaluate_all(hiding) == []


def test_the_period_picker_needs_no_script(browser, sites):
    with serving(sites["demo"], NOW) as url:
        assert faults_of(browser, f"{url}/", *SCREENS["phone, dark"]) == []
        with browser.new_page(java_script_enabled=False) as tab:
            tab.goto(url)
            for link in ("30 days", "spam"):
                with tab.expect_navigation():
                    tab.get_by_role("link", name=link).click()
            assert "Recall, 30 days" in tab.inner_text("main")
            tab.get_by_label("First day").fill("2026-02-01")
            tab.get_by_label("Last day").fill("2026-02-03")
            with tab.expect_navigation():
                tab.get_by_role("button", name="Show").click()
            with tab.expect_download() as download:
                tab.get_by_role("link", name="Download CSV").click()
            days = {line.split(",")[1] for line in download.value.path().read_text().splitlines()[1:]}
            assert days == {"2026-02-01", "2026-02-02", "2026-02-03"}
