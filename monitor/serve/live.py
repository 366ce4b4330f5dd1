"""What a request asks for, and what the templates get as `live`.

Every link is relative, so that a proxy may serve the reports under any path.
"""

import io
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Self
from urllib.parse import quote, urlencode

from flask import Response, request, send_file
from werkzeug.exceptions import NotFound

from monitor.clock import period
from monitor.config import Config
from monitor.days import DayRange
from monitor.errors import UsageError
from monitor.reports.names import page_names
from monitor.reports.period import DEFAULT_DAYS
from monitor.serve.access import FORM_TOKEN, permissions
from monitor.serve.runner import Runner

MAX_DAYS = 36_500


class WrongPeriod(UsageError):
    pass


def whole_number(name: str, default: int, most: int) -> int:
    """From the request's query."""
    given = request.args.get(name) or str(default)
    if not (given.isdecimal() and len(given) <= len(str(most)) and 1 <= int(given) <= most):
        raise UsageError(f"`{name}` is a whole number from 1 to {most:,}.")
    return int(given)


@dataclass(frozen=True)
class Choice:
    """What the period picker asks for."""

    start: str | None = None
    end: str | None = None
    days: int = DEFAULT_DAYS

    @classmethod
    def asked(cls, days: int = DEFAULT_DAYS) -> Self:
        start, end = request.args.get("from") or None, request.args.get("to") or None
        try:
            period(start, end)
            return cls(start, end, whole_number("days", days, MAX_DAYS))
        except UsageError as error:
            raise WrongPeriod(str(error)) from None

    @property
    def period(self) -> DayRange:
        return period(self.start, self.end)

    def link(self, path: str, /, **more: object) -> str:
        """To another page, for the same period."""
        given = {"from": self.start, "to": self.end, "days": self.days if self.days != DEFAULT_DAYS else None} | more
        query = urlencode({key: value for key, value in given.items() if value is not None})
        return root() + quote(path) + f"?{query}" * bool(query)


@dataclass(frozen=True)
class Live:
    start: str | None
    end: str | None
    days: int
    problems: dict[str, str]
    allowed: Collection[str]
    page: str
    """The file name of the model that it is about, if any."""
    kept: Mapping[str, str]
    """What a change of period keeps of the query."""
    user: str
    token: str = FORM_TOKEN

    @classmethod
    def of(cls, runner: Runner, choice: Choice, page: str = "", keep: Iterable[str] = ()) -> Self:
        kept = {name: request.args[name] for name in keep if name in request.args}
        user = (request.authorization and request.authorization.username) or ""
        config, problems = runner.setup.config, runner.problems(runner.clock())
        return cls(choice.start, choice.end, choice.days, problems, permissions(config), page, kept, user)

    @property
    def report(self) -> str:
        """The link to the model's report."""
        return self.link(None)

    def link(self, view: str | None, /, **more: object) -> str:
        """To one of the model's views or actions. It spells out the days, since their defaults differ."""
        choice = Choice(self.start, self.end, self.days)
        if view is None:
            return choice.link(self.page)
        return choice.link(f"{self.page.removesuffix('.html')}/{view}", **{"days": self.days} | more)


def root() -> str:
    return "../" * (request.path.count("/") - 1)


def model_of(config: Config, page: str) -> str:
    for model, name in page_names(config.models).items():
        if name == page:
            return model
    raise NotFound("No model in the config has a report of this name.")


def csv_download(text: str, name: str) -> Response:
    content = io.BytesIO(text.encode(errors="replace"))
    return send_file(content, "text/csv", as_attachment=True, download_name=name)
