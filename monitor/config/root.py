"""The top level of the config."""

import logging
from datetime import timedelta
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, PrivateAttr, SecretStr, ValidationInfo, model_validator

from monitor.config.channels import AnyChannel, ScheduledReport, SecretUrl, Smtp, is_web_address
from monitor.config.layout import Layout
from monitor.config.model import Floor, Model
from monitor.config.values import (
    Cron,
    DatabaseUrl,
    Duration,
    KeyProblem,
    LocalPath,
    OneOrMore,
    Secret,
    Section,
    Text,
    Zone,
    config_folder,
    suggest,
)
from monitor.errors import UsageError
from monitor.metrics import METRICS

log = logging.getLogger(__name__)

MAX_MODELS = 2000
Permission = Literal["act", "cases"]


class Serve(Section):
    host: Text = "127.0.0.1"
    """Any address but loopback needs a `password`."""
    port: int = Field(8080, ge=0, le=65535)
    password: Secret | None = Field(None, min_length=1)
    """Asked for by HTTP basic authentication, with any user name."""
    token: Secret | None = Field(None, min_length=1)
    """Switches on the endpoints that take predictions and labels, which ask for it as a bearer token."""
    allow: OneOrMore[Permission] | None = None
    """Whether readers may `act` on alerts and see single `cases`. Default: both, with a password or on loopback."""
    run_timeout: Duration = timedelta(hours=1)
    """A run that takes longer is stopped, so that a source that hangs cannot hold up the later ones."""


class Included(Section):
    """What a file under `include` may say."""

    defaults: dict[Text, Any] = {}
    models: dict[Text, Model] = Field({}, max_length=MAX_MODELS)
    channels: dict[Text, AnyChannel] = {}
    reports: OneOrMore[ScheduledReport] = []


class Config(Section):
    database: DatabaseUrl = SecretStr("sqlite:///monitor.db")
    timezone: Zone = "UTC"
    """Where a day starts and ends."""
    schedule: Cron = "0 * * * *"
    """When `monitor serve` runs the pipeline."""
    output: LocalPath = Field(Path("reports"), validate_default=True)
    templates: LocalPath | None = None
    """A folder of templates that replace the built-in ones of the same name."""
    report_url: Text | None = None
    """Where people reach the reports, for links in messages."""
    heartbeat: SecretUrl | None = None
    """A URL to call after each completed run."""
    include: OneOrMore[Text] = []
    """Files or globs with more models, channels and reports. Paths in them start at their own folder."""
    defaults: dict[Text, Any] = Field({}, exclude=True)
    """Keys for every model that does not set them."""
    models: dict[Text, Model] = Field({}, max_length=MAX_MODELS)
    smtp: Smtp | None = None
    channels: dict[Text, AnyChannel] = {}
    reports: OneOrMore[ScheduledReport] = []
    serve: Serve = Serve.model_construct()

    _folder: Path = PrivateAttr()
    _layout: Layout = PrivateAttr(default_factory=Layout)

    @model_validator(mode="after")
    def _consistent(self, info: ValidationInfo) -> Self:
        self._folder = config_folder(info)
        if self.report_url and not is_web_address(self.report_url):
            raise KeyProblem("write a whole address, such as https://monitor.example.com.", "report_url")
        return self

    def joined(self, layout: Layout, **keys: Any) -> Self:
        whole = self.model_copy(update=keys)
        whole._layout = layout
        return whole

    @property
    def layout(self) -> Layout:
        return self._layout

    def channels_of(self, model: str, floor: Floor | None = None) -> list[str]:
        """Those that hear of a floor's alerts, or of the model's others. Some may be `layout.unusable`."""
        named = self.models[model].notify if floor is None or floor.notify is None else floor.notify
        if named is None:
            return self.default_channels(model)
        return [name for name in (*self.channels, *self.layout.unusable) if name in named]

    def default_channels(self, model: str) -> list[str]:
        """All but those that another team's file defines."""
        layout = self.layout
        others = layout.team_files - {layout.model_files.get(model)}
        return [name for name in (*self.channels, *layout.unusable) if layout.channel_files.get(name) not in others]

    def all_channels_of(self, model: str) -> list[str]:
        floors = (None, *self.models[model].floors)
        return list(dict.fromkeys(name for floor in floors for name in self.channels_of(model, floor)))

    def require_settings(self, model: str) -> None:
        if why := self.layout.broken.get(model):
            raise UsageError(why)

    def readable(self, name: str | None = None) -> list[str]:
        """The one model asked for, or all but the broken ones, which must not stop a listing of the others."""
        names, broken = self.model_names(name), self.layout.broken
        if names and broken.keys() >= set(names):
            self.require_settings(names[0])
        for model in filter(broken.__contains__, names):
            log.warning("%s is left out: %s", model, broken[model].partition("\n")[0])
        return [each for each in names if each not in broken]

    def covered_by(self, report: ScheduledReport) -> list[str]:
        return [name for name in self.models if report.file in ("", self.layout.model_files.get(name))]

    @property
    def folder(self) -> Path:
        """Where relative paths start."""
        return self._folder

    @property
    def bounds(self) -> dict[str, set[float]]:
        """For each metric, the values of every model's floors on it."""
        return {metric: {each for model in self.models.values() for each in model.bounds(metric)} for metric in METRICS}

    def model_names(self, name: str | None = None) -> list[str]:
        """The one model asked for, or all of them."""
        if name is not None and name not in self.models:
            missing = f"the config has no model '{name}'. {suggest(name, self.models)}"
            raise UsageError("\n".join([missing, *self.layout.faults.values()]))
        return list(self.models) if name is None else [name]
