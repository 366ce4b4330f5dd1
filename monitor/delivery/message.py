"""A notice put into words, ready for any channel."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any

from monitor.config import Config
from monitor.config.channels import is_web_address
from monitor.errors import MonitorError
from monitor.reports.names import OVERVIEW, page_name, page_url
from monitor.result import RunResult
from monitor.status.commands import alert_commands
from monitor.store.notices import Notice
from monitor.tables import one_line

if TYPE_CHECKING:
    from monitor.reports.charts.pictures import Picture

# A message that was held up for longer says so.
_LATE = timedelta(minutes=30)


@dataclass(frozen=True)
class Wording:
    subject: str
    text: str
    html: str


@dataclass(frozen=True)
class Link:
    title: str
    target: str

    @property
    def on_web(self) -> bool:
        """A runbook may be a path or a phrase, and so is the report where no `report_url` is set."""
        return is_web_address(self.target)


@dataclass(frozen=True)
class Message:
    notice: Notice
    wording: Wording
    links: list[Link]
    pictures: Sequence["Picture"] = ()

    @property
    def alert(self) -> dict[str, Any]:
        return self.notice.alert

    @property
    def resolved(self) -> bool:
        return self.notice.event == "resolved"

    @property
    def text_with_links(self) -> str:
        links = "\n".join(f"{link.title}: {link.target}" for link in self.links)
        return f"{self.wording.text}\n\n{links}".strip()

    def web_link(self, title: str) -> str | None:
        return next((link.target for link in self.links if link.title == title and link.on_web), None)


def compose(
    config: Config, notice: Notice, now: datetime, result: RunResult, pictures: Sequence["Picture"] = ()
) -> Message:
    alert = notice.alert
    times = {name: alert.get(name) for name in ("opened_at", "resolved_at", "acked_at")}
    links = _links(config, alert)
    wording = render(
        config,
        "alerts/alert",
        result,
        alert=alert | {name: time and datetime.fromisoformat(time) for name, time in times.items()},
        event=notice.event,
        links=links,
        commands=[] if notice.event == "resolved" else alert_commands(config, alert),
        pictures=pictures,
        written_at=notice.created_at if now - notice.created_at > _LATE else None,
    )
    return Message(notice, wording, links, pictures)


def _links(config: Config, alert: dict[str, Any]) -> list[Link]:
    model = alert["model"] if alert["model"] in config.models else None
    file = config.output / (page_name(model, config.models) if model else OVERVIEW)
    report = Link("Report", page_url(config, model) or str(file))
    return [report, Link("Runbook", alert["runbook"])] if alert.get("runbook") else [report]


def render(config: Config, stem: str, result: RunResult, **context: Any) -> Wording:
    """Fill in the three templates of a message: its subject, its text and its HTML.

    A user's template that fails is reported, and ours stands in for it: the message matters more.
    """
    from monitor.reports import environment

    def fill(part: str) -> str:
        name = f"{stem}.{part}.j2"
        try:
            if text := environment.render(config, name, **context).strip():
                return text
            fault = f"{config.templates}, {name}: it came out empty. Correct the template, or remove it."
        except MonitorError as error:
            fault = str(error)
        result.problem(f"{fault} The built-in template was used.")
        return environment.render(config.model_copy(update={"templates": None}), name, **context).strip()

    subject, text, html = (
        # A file's name may hold bytes that are no text.
        fill(part).encode(errors="replace").decode()
        for part in ("subject", "txt", "html")
    )
    return Wording(" ".join(one_line(subject).split()), text, html)
