"""Loading the config."""

from pathlib import Path

from monitor.config.assembly import Assembly
from monitor.config.document import Document
from monitor.config.document import read_config as read_config
from monitor.config.layout import Memory
from monitor.config.root import Config


def load_config(path: str | Path) -> Config:
    return parse_config(read_config(Path(path)), Path(path))


def parse_config(text: bytes, path: Path) -> Config:
    """The files that it includes are read from disk. A fault in one of those is not raised: see `Config.layout`."""
    return Assembly(Document(text, path), Memory()).config()
