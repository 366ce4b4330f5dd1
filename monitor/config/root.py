"""The top level of the config."""

from datetime import timedelta
from pathlib import Path
from typing import Self

from pydantic import Field, PrivateAttr, SecretStr, ValidationInfo, model_validator

from monitor.config.channels import AnyChannel, ScheduledReport, SecretUrl, Smtp, check_delivery, is_web_address
from monitor.config.model import Model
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

MAX_MODELS = 2000


class Serve(Section):
    host: Text = "127.0.0.1"
    """Any address but loopback needs a `password`."""
    port: int = Field(8080, ge=0, le=65535)
    password: Secret | None = Field(None, min_length=1)
    """Asked for by HTTP basic authentication, with any user name."""
    token: Secret | None = Field(None, min_length=1)
    """Switches on the endpoints that take predictions and labels, which ask for it as a bearer token."""
    run_timeout: Duration = timedelta(hours=1)
    """A run that takes longer is stopped, so that a source that hangs cannot hold up the later ones."""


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
    """Where people reach the pages, for links in messages."""
    heartbeat: SecretUrl | None = None
    """A URL to call after each completed run."""
    models: dict[Text, Model] = Field(max_length=MAX_MODELS)
    smtp: Smtp | None = None
    channels: dict[Text, AnyChannel] = {}
    reports: OneOrMore[ScheduledReport] = []
    serve: Serve = Serve.model_construct()

    _folder: Path = PrivateAttr()

    @model_validator(mode="after")
    def _consistent(self, info: ValidationInfo) -> Self:
        self._folder = config_folder(info)
        if self.report_url and not is_web_address(self.report_url):
            raise KeyProblem("write a whole address, such as https://monitor.example.com.", "report_url")
        for name, model in self.models.items():
            self._check_channels(model.notify, "models", name, "notify")
            for place, floor in enumerate(model.floors):
                self._check_channels(floor.notify, "models", name, "floors", place, "notify")
        for place, report in enumerate(self.reports):
            self._check_channels(report.to, "reports", place, "to")
        check_delivery(self.smtp, self.channels, self.reports)
        return self

    def _check_channels(self, names: list[str] | None, *path: str | int) -> None:
        for name in names or ():
            if name not in self.channels:
                raise KeyProblem(f"'{name}' is not under `channels`. {suggest(name, self.channels)}", *path)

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
            raise UsageError(f"the config has no model '{name}'. {suggest(name, self.models)}")
        return list(self.models) if name is None else [name]
