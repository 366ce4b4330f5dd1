"""The kinds of value that several config sections share."""

import difflib
import os
import re
from collections.abc import Iterable, Iterator
from datetime import date, datetime, timedelta
from pathlib import Path
from typing import Annotated, Any, TypeVar
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SecretStr,
    ValidationInfo,
    WithJsonSchema,
    model_validator,
)

from monitor.errors import UsageError
from monitor.redaction import keep_secret, keep_url_secrets

T = TypeVar("T")
VARIABLE = re.compile(r"\$\{(\w+)\}")
# A space in the password, a second @ after it, or an @ in an option.
_UNCLEAR_PASSWORD = re.compile(r"://[^/:]*:[^@]*(\s|@|\?.*=).*@")
_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


class KeyProblem(ValueError):
    """A fault found while checking a section, with the path from there to the key at fault."""

    def __init__(self, message: str, *path: str | int) -> None:
        super().__init__(message)
        self.path = path


class Unset(str):
    """A value that still reads ${NAME}, since that variable is not set. Only a command that uses it fails."""

    why: str
    """The error, with its file and line."""

    @classmethod
    def of(cls, text: str, why: str) -> "Unset":
        value = cls(text)
        value.why = why
        return value


def unset_in(value: Any) -> Iterator[Unset]:
    if isinstance(value, Unset):
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from unset_in(inner)


class UnsetSecret(SecretStr):
    def __init__(self, value: Unset) -> None:
        super().__init__(value)
        self.why = value.why

    def get_secret_value(self) -> str:
        raise UsageError(self.why)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, UnsetSecret)

    def __hash__(self) -> int:
        return 0


def suggest(word: object, valid: Iterable[str]) -> str:
    """The end of an error message: the nearest valid word, or else the valid ones."""
    by_folded = {choice.lower(): choice for choice in valid}
    if nearest := difflib.get_close_matches(str(word).lower(), by_folded, n=1):
        return f"Did you mean '{by_folded[nearest[0]]}'?"
    return f"Choose from: {', '.join(list(by_folded.values())[:30])}." if by_folded else "There are none yet."


class Section(BaseModel):
    """A mapping in the config. Docstrings under its fields are what editors show."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, hide_input_in_errors=True, defer_build=True
    )

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        valid = [field.alias or name for name, field in cls.model_fields.items()]
        for key in given:
            if key in valid:
                continue
            is_misspelt = str(key).isidentifier() and difflib.get_close_matches(str(key).lower(), valid)
            if given[key] is None and not is_misspelt:
                # It is not shown, since {password:abc} and {password: a,bc} make a key of a secret.
                raise KeyProblem(
                    "an unknown key here has no value. Put a space after each colon, and quotes around a value "
                    f"that holds a comma. {suggest('', valid)}"
                )
            raise KeyProblem(f"unknown key. {suggest(key, valid)}", key)
        # `floors:` with its entries commented out is the same as no `floors`.
        return {key: value for key, value in given.items() if value is not None}


def as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def as_text(value: Any) -> Any:
    """YAML reads `7`, `true` and `2026-01-01` as other types; a name or a cell's value is text."""
    if isinstance(value, bool):
        return str(value).lower()
    return str(value) if isinstance(value, int | float | date) else value


# The groups are the number. Java writes a decimal zero as 0E-9.
WHOLE_TERM = r"^(-?[0-9]+)[.,]0+$|^(0)e-[0-9]+$"


def term(value: str) -> str:
    """The spelling in which labels and decisions are stored and compared: ` Spam` is `spam`, `1.0` is `1`."""
    return re.sub(WHOLE_TERM, r"\1\2", value.strip().lower())


def parse_duration(value: Any) -> timedelta:
    if isinstance(value, timedelta):
        return value
    match = re.fullmatch(r"(\d{1,5}(?:\.\d+)?) ?([smhdw])", str(value).strip().lower())
    if not match or not float(match[1]):
        raise ValueError(f"'{value}' is not a duration. Write a number and a unit, such as 30m, 36h or 7d.")
    return timedelta(**{_UNITS[match[2]]: float(match[1])})


def write_duration(span: timedelta) -> str:
    """As `parse_duration` reads it, in the largest unit that divides it."""
    for unit, name in reversed(_UNITS.items()):
        count = span / timedelta(**{name: 1})
        if count.is_integer() or unit == "s":
            break
    return f"{count:g}{unit}"


def _zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(f"unknown time zone '{name}'. {suggest(name, sorted(available_timezones()))}") from None
    return name


def _cron(line: str) -> str:
    advice = 'Write five fields, such as "0 8 * * mon" for Mondays at 08:00.'
    if len(line.split()) != 5:
        raise ValueError(f"'{line}' is not a cron schedule. {advice}")
    try:
        next(CronSim(line, datetime(2000, 1, 1)))
    except (CronSimError, StopIteration) as error:
        raise ValueError(f"'{line}' is not a cron schedule ({str(error) or 'never due'}). {advice}") from None
    return line


def _secret(value: SecretStr) -> SecretStr:
    keep_secret(value.get_secret_value())
    return value


def _url(value: SecretStr) -> SecretStr:
    url = value.get_secret_value()
    # In any other shape its password could not be found, and so not be masked.
    if not re.match(r"[\w+]+://", url) or _UNCLEAR_PASSWORD.search(url):
        raise ValueError(
            "this is not a database URL. Write it as sqlite:///monitor.db or "
            "postgresql://user:password@host/name, with %40 for any other @ and %20 for a space."
        )
    keep_url_secrets(url)
    return value


def config_folder(info: ValidationInfo) -> Path:
    return Path((info.context or {}).get("folder", "."))


def _beside_config(path: Path, info: ValidationInfo) -> Path:
    return config_folder(info) / os.path.expanduser(path)  # noqa: PTH111 (Path's raises for an unknown ~name)


Text = Annotated[
    str, BeforeValidator(as_text), Field(min_length=1), WithJsonSchema({"type": ["string", "number", "boolean"]})
]
Term = Annotated[Text, AfterValidator(term)]
OneOrMore = Annotated[list[T], BeforeValidator(as_list)]
Duration = Annotated[timedelta, BeforeValidator(parse_duration), WithJsonSchema({"type": "string"})]
Zone = Annotated[str, AfterValidator(_zone)]
Cron = Annotated[str, AfterValidator(_cron)]
Secret = Annotated[SecretStr, BeforeValidator(as_text), AfterValidator(_secret)]
DatabaseUrl = Annotated[SecretStr, AfterValidator(_url)]
LocalPath = Annotated[Path, AfterValidator(_beside_config)]
