"""Settings as plain values with no secret in them, and the differences between two sets of them."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any

from pydantic import SecretStr

from monitor.config.root import Config
from monitor.config.values import write_duration
from monitor.redaction import MASK, redact

Settings = dict[str, Any]
_BARE = re.compile(r"[\w./*@-]+")


@dataclass(frozen=True)
class SettingChange:
    key: str
    """Such as floors[0].min."""
    old: Any
    """None where the key was not set, or had its default. So is `new`."""
    new: Any

    def __str__(self) -> str:
        return f"{self.key}: {as_yaml(self.old)} -> {as_yaml(self.new)}"


def model_settings(config: Config, name: str) -> Settings:
    """With the time zone, since that changes each model's counts."""
    model = config.models[name]
    given = model.model_dump(by_alias=True, exclude_defaults=True)
    # A move to another database changes the evidence. Its address is shown as in the source's name.
    for role in ("predictions", "labels"):
        for source, its in zip(getattr(model, role), given.get(role, ()), strict=True):
            if source.url:
                its["url"] = source.name.partition(" ")[0]
    return dict(_plain(given | config.model_dump(include={"timezone"}, exclude_defaults=True), config.folder))


def top_level_settings(config: Config) -> Settings:
    """Without `database`, which is where they are kept."""
    given = config.model_dump(by_alias=True, exclude_defaults=True, exclude={"models", "timezone", "database"})
    return dict(_plain(given, config.folder))


def _plain(value: Any, folder: Path) -> Any:
    if isinstance(value, dict):
        return {redact(key): _plain(inner, folder) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(inner, folder) for inner in value]
    if isinstance(value, SecretStr):
        # Not even a digest, against which a password could be guessed.
        return MASK
    if isinstance(value, timedelta):
        return write_duration(value)
    if isinstance(value, Path) and value.is_relative_to(folder):
        # A checkout in another folder is the same config.
        value = value.relative_to(folder).as_posix()
    return value if value is None or isinstance(value, int | float) else redact(value)


def differences(old: Any, new: Any, key: str = "") -> Iterator[SettingChange]:
    if isinstance(old, dict) and isinstance(new, dict):
        for name in old | new:
            yield from differences(old.get(name), new.get(name), f"{key}.{name}" if key else name)
    elif _are_sections(old) and _are_sections(new) and len(old) == len(new):
        for place, pair in enumerate(zip(old, new, strict=True)):
            yield from differences(*pair, key=f"{key}[{place}]")
    elif old != new:
        yield SettingChange(key, old, new)


def _are_sections(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(inner, dict) for inner in value)


def as_yaml(value: Any, bare: re.Pattern[str] = _BARE) -> str:
    """On one line, much as it would be written in the config. Text that is not `bare` is quoted."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{as_yaml(key, bare)}: {as_yaml(inner, bare)}" for key, inner in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(as_yaml(inner, bare) for inner in value)}]"
    if value is None:
        return "(not set)"
    if isinstance(value, str) and bare.fullmatch(value):
        return value
    return json.dumps(value, ensure_ascii=not str(value).isprintable())
