"""Which file gives each model and channel, what cannot be used at present, and what runs remember of that."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from monitor.config.root import Config

# Included files go by their path from the main file's folder, and the main file by this.
MAIN = ""


@dataclass(frozen=True)
class FileRecord:
    """What a file said when it could last be read. It holds no secret."""

    models: dict[str, list[str]] = field(default_factory=dict)
    """Each with the channels that hear of it."""
    channels: dict[str, dict[str, Any] | None] = field(default_factory=dict)
    """As written, with ${NAME} for each secret. None for one that spells a secret out."""


@dataclass(frozen=True)
class Memory:
    files: Mapping[str, FileRecord] = field(default_factory=dict)
    sources: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Each model's sources in its last run, as `role: name`."""


@dataclass
class Layout:
    main_name: str = "monitor.yaml"
    """The name of the main file, in `Config.folder`."""
    model_files: dict[str, str] = field(default_factory=dict)
    channel_files: dict[str, str] = field(default_factory=dict)
    team_files: set[str] = field(default_factory=set)
    """The included files with models. By default their channels and reports serve those alone."""
    written_channels: dict[str, dict[str, Any] | None] = field(default_factory=dict)
    """For a `FileRecord`."""
    faults: dict[str, str] = field(default_factory=dict)
    """Each included file that is wrong, and each pattern that matches none, with its error."""
    broken: dict[str, str] = field(default_factory=dict)
    """The models whose settings are not known, and why. In `Config.models` an empty one stands in for each."""
    unusable: dict[str, str] = field(default_factory=dict)
    """The channels whose settings are not known, and why. They are not in `Config.channels`, and their notices wait."""
    unset: list[str] = field(default_factory=list)
    """An error for each value whose variable is not set."""
    unset_keys: dict[str, str] = field(default_factory=dict)
    """The keys of the top level that wait for one, such as `serve`, each with its error."""
    with_memory: Callable[[Memory], "Config"] | None = None
    """Set where the files leave something out that earlier runs may know."""

    @property
    def faults_without_models(self) -> list[str]:
        return [why for why in dict.fromkeys(self.faults.values()) if why not in self.broken.values()]
