"""Checks one file of the config, with its defaults, and sets aside what waits for a variable that is not set."""

import glob
import os
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from pydantic import ValidationError

from monitor.config.document import Document, Keys, explain
from monitor.config.model import Model
from monitor.config.root import Config, Included
from monitor.config.values import VARIABLE, Unset, as_list, as_text, suggest, unset_in
from monitor.errors import UsageError

NO_DEFAULT = ("renamed_from",)
MAX_FAULTS = 10
ROLES = ("predictions", "labels")
# Keys that say where a source is, and so bear on nothing that is counted.
_ADDRESS = ("path", "url", "table", "query")
# Stands before a URL that is unknown, so that the source's other keys can be checked.
_ANY_SERVER = "postgresql://"
_SQLITE_FILE = re.compile(r"(sqlite[\w+]*:///)(.+)", re.DOTALL)

Settings = TypeVar("Settings", Config, Included)


@dataclass(frozen=True)
class Defaults:
    document: Document
    values: dict[Any, Any]

    @classmethod
    def of(cls, document: Document, folder: str = "") -> "Defaults":
        given = document.values.get("defaults")
        given = given if isinstance(given, dict) else {}
        valid = [key for key in Model.model_fields if key not in NO_DEFAULT]
        for key in given:
            if key not in valid:
                raise UsageError(document.fault(("defaults", key), f"unknown key. {suggest(key, valid)}"))
        return cls(document, _model_at(given, folder))


class Part(Generic[Settings]):
    """Raises UsageError for what is wrong in the file. `folder` is the way to its own from the main file's."""

    def __init__(self, document: Document, folder: str = "", inherited: Sequence[Defaults] = ()) -> None:
        self.document, self.defaults = document, [*inherited, Defaults.of(document, folder)]
        self.values = dict(document.values)
        self._inherited: dict[tuple[str, Any], Document] = {}
        if isinstance(models := self.values.get("models"), dict):
            self.values["models"] = {name: self._filled(name, _model_at(each, folder)) for name, each in models.items()}
        self.waiting: dict[Keys, Unset] = {}
        """What has been set aside, by its keys."""

    def check(self, section: type[Settings], context: Mapping[str, Any]) -> Settings:
        """Each value is checked as far as it is known."""
        known = self._without_unset()
        if self.waiting:
            with suppress(_OnlyUnset):
                self._validated(section, self.values, context)
        return self._validated(section, known, context)

    def fault(self, keys: Keys, why: str) -> str:
        """In the file that gave the key."""
        if keys[:1] == ("models",) and len(keys) > 2 and (origin := self._inherited.get((str(keys[1]), keys[2]))):
            return origin.fault(("defaults", *keys[2:]), f"for the model {keys[1]}: {why}")
        return self.document.fault(keys, why)

    def named(self, key: str) -> dict[str, Any]:
        return entries(self.values, key)

    def _filled(self, name: Any, model: Any) -> Any:
        if not isinstance(model, dict | None):
            return model
        filled = dict(model or {})
        for defaults in reversed(self.defaults):
            for key, value in defaults.values.items():
                if filled.get(key) is None and value is not None:
                    filled[key], self._inherited[str(as_text(name)), key] = value, defaults.document
        return filled

    def _validated(self, section: type[Settings], values: dict[Any, Any], context: Mapping[str, Any]) -> Settings:
        try:
            return section.model_validate(values, context=context)
        except ValidationError as error:
            known = [detail for detail in error.errors() if not isinstance(detail["input"], Unset)]
            if not known:
                raise _OnlyUnset(error.errors()[0]["input"].why) from None
            raise UsageError("\n".join(self.fault(*explain(detail)) for detail in known[:MAX_FAULTS])) from None

    def _without_unset(self) -> dict[Any, Any]:
        def known(given: Mapping[Any, Any], *keys: str) -> dict[Any, Any]:
            for name, value in given.items():
                if (unset := next(unset_in(value), None)) is not None:
                    self.waiting[*keys, name] = unset
            return {name: value for name, value in given.items() if (*keys, name) not in self.waiting}

        values = {key: value for key, value in self.values.items() if key != "defaults"}
        if next(unset_in(values), None) is None:
            return self.values
        if models := self.named("models"):
            values["models"] = {name: _each_source(model, _with_any_address) for name, model in models.items()}
        for key in ("models", "channels"):
            if isinstance(values.get(key), dict):
                values[key] = known(entries(values, key), key)
        values = known(values)
        for keys, unset in self.waiting.items():
            if len(keys) == 1 and keys[0] not in ("database", "heartbeat", "serve", "smtp"):
                raise UsageError(unset.why)
        return values

    def mark_unset_sources(self, name: str, model: Model, earlier: Sequence[str]) -> None:
        """`earlier` are the model's sources in its last run. Each of ours is the first there that its address fits."""
        unclaimed: list[str] = [
            key for key in earlier if key not in {f"{role}: {each.name}" for role, each in model.sources}
        ]
        written = [each for role in ROLES for each in _sources(self.named("models")[name], role)]
        for (role, source), given in zip(model.sources, written, strict=True):
            if (unset := next(unset_in(given), None)) is not None:
                address = f"{role}: {source.name.replace(_ANY_SERVER + '$', '$')}"
                pattern = ".*".join(map(re.escape, VARIABLE.split(address)[::2]))
                fitting = [key for key in (*unclaimed, *earlier) if re.fullmatch(pattern, key)]
                unclaimed = [key for key in unclaimed if key not in fitting[:1]]
                source.mark_unset(unset.why, fitting[0].partition(": ")[2] if fitting else None)


class _OnlyUnset(UsageError):
    """Nothing is wrong but values that are not known."""


def entries(values: Mapping[Any, Any], key: str) -> dict[str, Any]:
    """A mapping in a file that has not been checked yet, by the names that checking will give."""
    given = values.get(key)
    return {str(as_text(name)): value for name, value in given.items()} if isinstance(given, dict) else {}


def _sources(model: Mapping[Any, Any], role: str) -> list[Any]:
    given = [] if model.get(role) is None else as_list(model[role])
    return [{"path": each} if isinstance(each, str) else each for each in given]


def _each_source(model: Any, change: Callable[[dict[Any, Any]], dict[Any, Any]]) -> Any:
    """What has the wrong shape is left for checking to find."""
    if not isinstance(model, dict):
        return model
    roles = (role for role in ROLES if model.get(role) is not None)
    return model | {role: [change(s) if isinstance(s, dict) else s for s in _sources(model, role)] for role in roles}


def _with_any_address(source: dict[Any, Any]) -> dict[Any, Any]:
    unset = {key: value for key in _ADDRESS if isinstance(value := source.get(key), Unset)}
    return source | {key: _ANY_SERVER * (key == "url" and v.startswith("$")) + v[:] for key, v in unset.items()}


def _model_at(model: Any, folder: str) -> Any:
    """With its paths as the main file would write them, so that a source keeps its name whichever file has it."""
    return _each_source(model, lambda source: _source_at(source, folder)) if folder else model


def _source_at(source: dict[Any, Any], folder: str) -> dict[Any, Any]:
    changes: dict[str, Any] = {}
    path, url = as_text(source.get("path")), source.get("url")
    if isinstance(path, str) and path:
        changes["path"] = _below(glob.escape(folder), path)
    if isinstance(url, str) and (file := _SQLITE_FILE.fullmatch(url)):
        changes["url"] = _like(url, file[1] + _below(folder, file[2]))
    if earlier := [each for each in as_list(source.get("moved_from")) if isinstance(each, str) and each]:
        # It may have been copied from the file as it was, or from a message.
        changes["moved_from"] = [*(_below(glob.escape(folder), each) for each in earlier), *earlier]
    return source | changes


def _below(folder: str, path: str) -> str:
    if "://" in path or path.startswith(("~", "${")) or Path(path).is_absolute():
        return path
    return _like(path, os.path.normpath(f"{folder}/{path}") + "/" * path.endswith("/"))


def _like(original: str, text: str) -> str:
    return Unset.of(text, original.why) if isinstance(original, Unset) else text
