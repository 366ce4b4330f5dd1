"""How a model stands, in words."""

from dataclasses import dataclass
from typing import Literal

Level = Literal["alert", "warning", "unknown", "ok"]
LEVELS: tuple[Level, ...] = ("alert", "warning", "unknown", "ok")


@dataclass(frozen=True)
class Verdict:
    level: Level
    title: str
    reasons: list[str]
