"""One YAML file of the config: reading it, filling in its variables, and wording its faults by line and key."""

import os
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import quote

from pydantic_core import ErrorDetails
from ruamel.yaml import YAML
from ruamel.yaml.constructor import DuplicateKeyError
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, SequenceNode

from monitor.config.values import VARIABLE, KeyProblem, Unset, suggest
from monitor.errors import UsageError
from monitor.redaction import redact

Keys = tuple[str | int, ...]

MAX_BYTES = 2_000_000
MAX_DEPTH = 20
# Counted with aliases expanded, since a few lines of them can stand for billions.
MAX_VALUES = 500_000

# Before a URL's password or the value of one of its options.
_BEFORE_URL_VALUE = re.compile(r"://([^/:]*:|.*[?&][\w.-]+=)$")
# The parser quotes the tag or alias that it took an unquoted password for.
_QUOTED_NAME = re.compile(r"(alias|anchor|tag|handle) ['\"].*")


def read_config(path: Path, if_missing: str = "Write a config with `monitor init`, or name one with -c PATH.") -> bytes:
    try:
        with path.open("rb") as file:
            text = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}. {if_missing}") from None
    if len(text) > MAX_BYTES:
        raise UsageError(f"{path}: over {MAX_BYTES:,} bytes, the limit for a config. Is this the right file?")
    return text


class Document:
    """Raises UsageError unless the text is a mapping in YAML."""

    def __init__(self, text: bytes, path: Path) -> None:
        self.text, self.path = text, path
        # The parser's warnings quote the line, which may hold a secret.
        with warnings.catch_warnings(action="ignore"):
            self.written = _parse(text, path)
        self.unset: list[Unset] = []
        try:
            self.values: dict[Any, Any] = self._expand(self.written, (), iter(range(MAX_VALUES)))
        except KeyProblem as problem:
            raise UsageError(self.fault(problem.path, str(problem))) from None

    def fault(self, keys: Keys, why: str) -> str:
        return redact(f"{self.place(keys)}: {why}")

    def place(self, keys: Keys) -> str:
        return f"{self.path}{_place(self._nodes, keys)}"

    @cached_property
    def _nodes(self) -> Any:
        with warnings.catch_warnings(action="ignore"):
            return YAML(typ="safe", pure=True).compose(self.text)

    def _expand(self, value: Any, keys: Keys, budget: Iterator[int]) -> Any:
        """Fill in ${NAME} after parsing, so that no variable can change the file's structure."""
        if len(keys) > MAX_DEPTH or next(budget, None) is None:
            raise KeyProblem(f"over the limit of {MAX_DEPTH} levels or {MAX_VALUES:,} values. Flatten it.", *keys[:1])
        if isinstance(value, dict):
            return {_storable(key, keys): self._expand(inner, (*keys, key), budget) for key, inner in value.items()}
        if isinstance(value, list):
            return [self._expand(inner, (*keys, place), budget) for place, inner in enumerate(value)]
        if not isinstance(value, str):
            return value

        def variable(match: re.Match[str]) -> str:
            if match[1] not in os.environ:
                return match[0]
            found: str = _storable(os.environ[match[1]], keys)
            return quote(found, safe="%") if _BEFORE_URL_VALUE.search(value[: match.start()]) else found

        filled = _storable(VARIABLE.sub(variable, value), keys)
        if missing := next((name for name in VARIABLE.findall(value) if name not in os.environ), None):
            why = self.fault(keys, f"the environment variable {missing} is not set. Export it.")
            self.unset.append(filled := Unset.of(filled, why))
        return filled


def _parse(text: bytes, path: Path) -> dict[Any, Any]:
    # The library's own messages quote the line, which may hold a secret.
    try:
        given = YAML(typ="safe", pure=True).load(text)
    except MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        if isinstance(error, DuplicateKeyError):
            why = f"{str(error.problem).partition(' with value')[0]}. Keep one."
        else:
            problem = _QUOTED_NAME.sub(r"\1", str(error.problem))
            why = (
                f"not valid YAML ({problem}). Indent with spaces, "
                "use no no-break spaces, and put quotes around a value that holds any of * { } : #"
            )
        raise UsageError(f"{path}{line}: {why}") from None
    except YAMLError:
        raise UsageError(f"{path}: not YAML text. Save it as UTF-8.") from None
    except RecursionError:
        raise UsageError(f"{path}: nested over {MAX_DEPTH} levels deep, the limit. Flatten it.") from None
    except Exception as error:  # Each kind of value has errors of its own.
        cause = "" if re.search("['\"]", str(error)) else f" ({error})"
        raise UsageError(f"{path}: a date, number or key cannot be read{cause}. Correct or quote it.") from None
    if not isinstance(given, dict):
        raise UsageError(f"{path}: expected keys such as `models:`. `monitor init` writes an example.")
    return given


def _storable(value: Any, keys: Keys) -> Any:
    """Text that a database can hold. JSON writes an emoji as two escapes, which the parser leaves apart."""
    if not isinstance(value, str):
        return value
    with suppress(UnicodeError):
        if "\0" not in value:
            return value.encode("utf-16", "surrogatepass").decode("utf-16")
    raise KeyProblem("this holds a NUL or a broken character. Remove it.", *keys)


def explain(detail: ErrorDetails) -> tuple[Keys, str]:
    keys, context = detail["loc"], detail.get("ctx", {})
    if cause := context.get("error"):
        return (*keys, *getattr(cause, "path", ())), str(cause)
    if detail["type"] == "missing":
        return keys[:-1], f"`{keys[-1]}` is missing. Add it."
    if detail["type"] == "literal_error":
        choices = re.findall(r"'([^']*)'", context["expected"])
        return keys, f"'{detail['input']}' is not a choice here. {suggest(detail['input'], choices)}"
    if detail["type"] in ("model_type", "dict_type", "model_attributes_type"):
        return keys, "expected keys and values here, written as `key: value`."
    return keys, detail["msg"].replace("Input should", "this should") + "."


def _place(node: Any, keys: Sequence[str | int]) -> str:
    """The line and dotted key of a fault. Steps that the file does not spell out are passed over."""
    line, dotted = 1, ""
    for key in keys:
        if isinstance(node, MappingNode):
            for name, inner in node.value:
                if name.value == str(key):
                    line, node, dotted = name.start_mark.line + 1, inner, f"{dotted}.{key}"
                    break
        elif isinstance(node, SequenceNode) and isinstance(key, int) and key < len(node.value):
            node = node.value[key]
            line, dotted = node.start_mark.line + 1, f"{dotted}[{key}]"
    return f", line {line}, {dotted[1:]}" if dotted else ""
