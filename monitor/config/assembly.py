"""Joins the main file and those that it includes into one config. A wrong included file stops only its own models."""

import glob
import json
import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import SecretStr, ValidationError

from monitor.config.channels import AnyChannel, EmailSettings, ScheduledReport
from monitor.config.document import Document, Keys, read_config
from monitor.config.layout import MAIN, FileRecord, Layout, Memory
from monitor.config.model import Model
from monitor.config.parts import Part, entries
from monitor.config.root import MAX_MODELS, Config, Included
from monitor.config.values import VARIABLE, UnsetSecret, suggest, unset_in
from monitor.errors import UsageError

_CHANNELS_BLOCK = re.compile(rb"^channels:.*?(?=^[^\s#]|\Z)", re.MULTILINE | re.DOTALL)


class Assembly:
    def __init__(self, main: Document, memory: Memory) -> None:
        self.memory, self.layout = memory, Layout(main.path.name)
        self.folder = main.path.absolute().parent
        self.main: Part[Config] = Part(main)
        self.top = self.main.check(Config, {"folder": self.folder})
        if main.values.get("models") is None and not self.top.include:
            raise UsageError(main.fault((), "`models` is missing. Add it."))
        self.documents = {MAIN: main}
        """Those that are YAML, right or wrong."""
        self.texts: dict[str, bytes] = {}
        self.parts: dict[str, tuple[Part[Any], Config | Included]] = {MAIN: (self.main, self.top)}
        self.models: dict[str, Model] = {}
        self.channels: dict[str, AnyChannel] = {}
        self.reports: list[ScheduledReport] = []

    def config(self) -> Config:
        layout, main = self.layout, self.main.document
        for file in dict.fromkeys(self._included()):
            self._attempt(self._read, file)
        for key, owners in (("models", layout.model_files), ("channels", layout.channel_files)):
            self._claim(key, owners)
        self._hold_vanished()
        for file in dict.fromkeys([*self.parts, *layout.faults]):
            self._add_channels(file)
        may_be_unread = next(iter(layout.faults.values()), None)
        for file in list(self.parts):
            self._attempt(self._check_references, file, may_be_unread)
        for file in self.parts:
            self._add_models(file)
        for file, why in layout.faults.items():
            self._hold_models(file, why)
        if len(self.models) > MAX_MODELS:
            raise UsageError(main.fault(("include",), f"over {MAX_MODELS:,} models in all, the limit. Split it."))
        layout.unset = [each.why for document in self.documents.values() for each in document.unset]
        if layout.faults or layout.unset:
            layout.with_memory = lambda memory: Assembly(main, memory).config()
        waiting = self.main.waiting.items()
        layout.unset_keys = {str(key): each.why for (key, *_), each in waiting if key not in ("models", "channels")}
        secrets = {keys: UnsetSecret(unset) for keys, unset in waiting}
        return self.top.joined(
            layout,
            models=self.models,
            channels=self.channels,
            reports=self.reports,
            **{key: secrets[key,] for key in ("database", "heartbeat") if (key,) in secrets},
        )

    def _attempt(self, step: Callable[..., None], file: str, *arguments: object) -> None:
        try:
            step(file, *arguments)
        except UsageError as error:
            self._fail(file, str(error))

    def _fail(self, file: str, why: str) -> None:
        if file == MAIN:
            raise UsageError(why) from None
        self.layout.faults.setdefault(file, why)
        self.parts.pop(file, None)

    def _path(self, file: str) -> Path:
        return self.main.document.path.parent / file

    def _included(self) -> Iterator[str]:
        own = self.main.document.path.resolve()
        for place, pattern in enumerate(self.top.include):
            found = glob.glob(os.path.expanduser(pattern), root_dir=self.folder, recursive=True)  # noqa: PTH111, PTH207
            files = sorted(os.path.normpath(each) for each in found if (self.folder / each).resolve() != own)
            if not files:
                why = f"no file matches {pattern}. Put the files back, or correct or remove this entry."
                self._fail(os.path.normpath(pattern), self.main.fault(("include", place), why))
            yield from (os.fsencode(file).decode(errors="replace") for file in files)

    def _read(self, file: str) -> None:
        self.texts[file] = read_config(self._path(file), "Mend it, or leave it out of `include`.")
        document = self.documents[file] = Document(self.texts[file], self._path(file))
        if stray := [key for key in document.values if key in Config.model_fields and key not in Included.model_fields]:
            why = f"this belongs in {self.main.document.path}. Move it there."
            raise UsageError("\n".join(document.fault((key,), why) for key in stray))
        part: Part[Included] = Part(document, os.path.dirname(file), self.main.defaults)  # noqa: PTH120
        self.parts[file] = part, part.check(Included, {})

    def _claim(self, key: str, owners: dict[str, str]) -> None:
        """A name stays with the file that had it, so that no team takes over another's history or alerts."""
        claims = [(name, file) for file, each in self.documents.items() for name in entries(each.values, key)]

        def rank(claim: tuple[str, str]) -> tuple[bool, bool]:
            name, file = claim
            return file != MAIN, name not in getattr(self.memory.files.get(file, FileRecord()), key)

        # A file that cannot be read still has the names that it had.
        unread = (file for file in self.layout.faults if file not in self.documents and file in self.memory.files)
        claims += [(name, file) for file in unread for name in getattr(self.memory.files[file], key)]
        for name, file in sorted(claims, key=rank):
            if (owner := owners.setdefault(name, file)) != file and file in self.documents:
                there = self.documents[owner].place((key, name)) if owner in self.documents else self._path(owner)
                self._fail(file, self.documents[file].fault((key, name), f"this name is taken by {there}. Change one."))

    def _hold_vanished(self) -> None:
        """Files that are gone were not removed on purpose if their pattern matches none, or a new file is no YAML."""
        known = {*self.memory.files, *self.documents}
        new = [why for file, why in self.layout.faults.items() if file not in known]
        for file in self.memory.files if new else ():
            if file not in self.documents and file not in self.layout.faults:
                self.layout.faults[file] = new[0]

    def _add_channels(self, file: str) -> None:
        """Those of a wrong file as it now has them, or else as it had them, since they must hear of it."""
        layout, record = self.layout, self.memory.files.get(file, FileRecord())
        why = layout.faults.get(file)
        if file in self.parts:
            documents = [self.documents[file]]
        else:
            block = _CHANNELS_BLOCK.search(self.texts.get(file, b""))
            documents = [
                *filter(None, [self.documents.get(file) or (block and _document(block[0], self._path(file)))]),
                Document(json.dumps({"channels": record.channels}).encode(), self._path(file)),
            ]
        for document in documents:
            # In the same order. A name may differ, where it has an escaped emoji.
            written = entries(document.written, "channels").values()
            for (name, given), as_written in zip(entries(document.values, "channels").items(), written, strict=False):
                if name in self.channels or layout.channel_files.setdefault(name, file) != file:
                    continue
                unset = next(unset_in(given), None)
                if unset is not None or (channel := self._channel(file, name, given)) is None:
                    layout.unusable.setdefault(name, why or (unset.why if unset else ""))
                elif isinstance(channel, EmailSettings) and (smtp := self.main.waiting.get(("smtp",))):
                    layout.unusable[name] = smtp.why
                else:
                    self.channels[name] = channel
                    layout.unusable.pop(name, None)
                    layout.written_channels[name] = _without_secrets(channel, as_written)

    def _channel(self, file: str, name: str, given: Any) -> AnyChannel | None:
        if file in self.parts:
            return self.parts[file][1].channels[name]
        with suppress(ValidationError):
            channel = Included.model_validate({"channels": {name: given}}).channels[name]
            return None if isinstance(channel, EmailSettings) and not self._has_smtp else channel
        return None

    @property
    def _has_smtp(self) -> bool:
        return self.main.values.get("smtp") is not None

    def _check_references(self, file: str, may_be_unread: str | None) -> None:
        """What the sections ask of each other."""
        part, settings = self.parts[file]

        def require(holds: object, keys: Keys, why: str) -> None:
            if not holds:
                raise UsageError(part.fault(keys, why))

        def known(names: list[str] | None, *keys: str | int) -> None:
            defined = self.layout.channel_files
            for name in (name for name in names or () if name not in defined):
                require(may_be_unread, keys, f"'{name}' is not under `channels`. {suggest(name, defined)}")
                self.layout.unusable[name] = f"no file that can be read has it. {may_be_unread}"

        for name, model in settings.models.items():
            known(model.notify, "models", name, "notify")
            for place, floor in enumerate(model.floors):
                known(floor.notify, "models", name, "floors", place, "notify")
            in_use = f"'{model.renamed_from}' is still the name of a model. Remove that one, or this key."
            require(model.renamed_from not in self.layout.model_files, ("models", name, "renamed_from"), in_use)
        for name, channel in settings.channels.items():
            why = "email needs a server. Add `smtp: {host: HOST, from: ADDRESS}` at the top level."
            require(self._has_smtp or not isinstance(channel, EmailSettings), ("channels", name), why)
        for place, report in enumerate(settings.reports):
            known(report.to, "reports", place, "to")
            for name in filter(self.channels.__contains__, report.to):
                why = f"reports go by email, and '{name}' is {self.channels[name].type}. Name an email channel."
                require(isinstance(self.channels[name], EmailSettings), ("reports", place, "to"), why)

    def _add_models(self, file: str) -> None:
        part, settings = self.parts[file]
        is_team = file != MAIN and bool(part.named("models"))
        self.layout.team_files |= {file} if is_team else set()
        self.reports += [report.of_file(file if is_team else MAIN) for report in settings.reports]
        for name, given in part.named("models").items():
            if (unset := part.waiting.get(("models", name))) is not None:
                self._stand_in(name, file, unset.why)
                continue
            self.models[name] = settings.models[name]
            if next(unset_in(given), None) is not None:
                part.mark_unset_sources(name, self.models[name], self.memory.sources.get(name, ()))

    def _hold_models(self, file: str, why: str) -> None:
        owners, record = self.layout.model_files, self.memory.files.get(file)
        for name in record.models if record else ():
            # One that is in use has been renamed, and taken its history along.
            if all(name != model.renamed_from for model in self.models.values()):
                owners.setdefault(name, file)
        names = [name for name, owner in owners.items() if owner == file]
        self.layout.team_files |= {file} if names or record is None else set()
        for name in names:
            self._stand_in(name, file, why)

    def _stand_in(self, name: str, file: str, why: str) -> None:
        records = (self.memory.files.get(file, FileRecord()), *self.memory.files.values())
        notify = next((record.models[name] for record in records if name in record.models), None)
        self.models[name], self.layout.broken[name] = Model(predictions=[], notify=notify), why


def _document(text: bytes, path: Path) -> Document | None:
    with suppress(UsageError):
        return Document(text, path)
    return None


def _without_secrets(channel: AnyChannel, written: dict[str, Any]) -> dict[str, Any] | None:
    """A secret that is not wholly a variable may be partly spelt out."""
    secrets = (written[key] for key in channel.model_fields_set if isinstance(getattr(channel, key), SecretStr))
    return written if all(VARIABLE.fullmatch(str(secret)) for secret in secrets) else None
