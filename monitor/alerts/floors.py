"""A floor's key and name, and what it means to miss one."""

from collections.abc import Callable
from typing import Any

from monitor.config.model import Floor, Model
from monitor.metrics import TIE


def floor_key(floor: Floor) -> str:
    """Everything that says what a floor demands. Whom it notifies is no part of that."""
    return floor.model_dump_json(exclude={"notify"}, exclude_defaults=True, by_alias=True)


def floor_with_key(model: Model, key: str) -> Floor | None:
    """The floor that an alert with this key is about, if the model still has it."""
    return next((floor for floor in model.floors if floor_key(floor) == key), None)


def floor_name(floor: Floor, number: Callable[[float], str] = "{:g}".format) -> str:
    """Such as `recall >= 0.8 in each country`. Programs know a floor by this; people get it with a percentage."""
    parts = [
        floor.metric,
        floor.class_ and f"of {floor.class_}",
        f"{'>=' if floor.max is None else '<='} {number(floor.bound)}",
        floor.threshold is not None and f"at threshold {floor.threshold:g}",
        floor.each and f"in each {floor.each}",
        *(f"in {column} {value}" for column, value in (floor.segment or {}).items()),
    ]
    return " ".join(part for part in parts if part)


def misses(floor: Floor, value: Any) -> Any:
    """Whether a value, or each of an array, is on the wrong side. A tie is not, and nor is NaN."""
    return value < floor.bound - TIE if floor.max is None else value > floor.bound + TIE
