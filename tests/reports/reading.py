"""Simulated days to report on, and pages as a reader sees them."""

import html
import re
from datetime import date, timedelta

from tests.site import day_of_counts

FLOORS = [{"metric": "recall", "min": 0.8}, {"metric": "precision", "min": 0.6}]


def days_of_counts(first, number, **counts):
    days = (date.fromisoformat(first) + timedelta(days=n) for n in range(number))
    return [row for day in days for row in day_of_counts(day, **counts)]


def source(site, name="fraud.html"):
    return (site.folder / "reports" / name).read_text()


def words(markup):
    shown = re.sub(r"<style>.*?</style>|</?(span|code|a)\b[^>]*>", "", markup, flags=re.DOTALL)
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", shown)).split())


def text(site, name="fraud.html"):
    return words(source(site, name))


def section(site, id_, name="fraud.html"):
    """One section's markup, or None if it is left out."""
    found = re.search(rf'<section [^>]*id="{id_}">.*?</section>', source(site, name), re.DOTALL)
    return found and found[0]


def hovers(markup):
    return list(map(html.unescape, re.findall(r'data-text="([^"]*)"', markup)))


def drawn(markup):
    """The kinds of shape in the charts."""
    plots = "".join(re.findall(r'<svg class="plot".*?</svg>', markup))
    return {kind.split()[0] for kind in re.findall(r'<path class="([^"]+)"', plots)}
