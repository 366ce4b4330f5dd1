"""One request's view of the database, with each model under the config that its stored figures belong to.

A run takes up an edit model by model. Until it has stored a model, that one is shown under its earlier settings.
"""

from dataclasses import dataclass
from typing import NamedTuple

import sqlalchemy as sa

from monitor.config import Config
from monitor.config.changes import Settings, model_settings
from monitor.evaluate.history import History, open_histories, open_history
from monitor.store.log import read_settings

# Edits in a row that no run has stored for a model.
MAX_VERSIONS = 3


class Version(NamedTuple):
    settings: Settings
    config: Config


# For each model that has been edited, its earlier versions, the newest first.
Earlier = dict[str, list[Version]]


def after_edit(earlier: Earlier, old: Config, new: Config) -> Earlier:
    versions = {}
    for name in (old.models.keys() & new.models.keys()) - new.layout.broken.keys():
        is_edited = (old.models[name], old.timezone) != (new.models[name], new.timezone)
        found = [Version(model_settings(old, name), old)] if is_edited and name not in old.layout.broken else []
        if found := found + earlier.get(name, []):
            versions[name] = found[:MAX_VERSIONS]
    return versions


@dataclass(frozen=True)
class Snapshot:
    config: Config
    connection: sa.Connection
    earlier: Earlier

    def history(self, name: str) -> History:
        if name in self.earlier:
            stored = read_settings(self.connection, name)
            for settings, config in [Version(model_settings(self.config, name), self.config), *self.earlier[name]]:
                if settings == stored:
                    return open_history(self.connection, config, name)
        return open_history(self.connection, self.config, name)

    def histories(self) -> list[History]:
        found = open_histories(self.connection, self.config)
        return [self.history(each.name) if each.name in self.earlier else each for each in found]
