"""A model's report, as HTML and CSV. Each part is worked out when a template first asks for it."""

import re
from typing import Any

from monitor.evaluate.listing import COLUMNS, daily_rows
from monitor.reports.environment import render
from monitor.reports.names import download_name, page_name
from monitor.reports.sections.breakdowns import BreakdownSections
from monitor.reports.sections.money import MoneySection
from monitor.reports.sections.thresholds import ThresholdSection
from monitor.tables import columns_of, to_csv

MAX_BYTES = 150_000
_TOOLTIPS = re.compile(r'<div class="hovers".*?</div>', re.DOTALL)


class ModelPage(BreakdownSections, ThresholdSection, MoneySection):
    """The templates' `page`."""

    def html(self, overview: str, download: str, live: Any = None) -> str:
        config, links = self.history.config, {"overview": overview, "download": download}
        return _fitted(render(config, "model.html", page=self, now=self.now, zone=config.timezone, live=live, **links))

    def csv(self) -> str:
        rows = daily_rows(self.history, self.now, *self.days) if self.summary.period else []
        return to_csv(rows, columns_of(rows, COLUMNS))

    @property
    def download_name(self) -> str:
        stem = page_name(self.history.name).removesuffix(".html")
        return download_name(stem, self.days if self.summary.period else None)


def _fitted(html: str) -> str:
    """Tooltips are a third of a large page. The last charts give theirs up until it fits."""
    excess = len(html.encode()) - MAX_BYTES
    for found in reversed(list(_TOOLTIPS.finditer(html))):
        if excess > 0:
            html, excess = html[: found.start()] + html[found.end() :], excess - len(found[0].encode())
    return html
