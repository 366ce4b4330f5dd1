"""The one Jinja environment. A template in the config's `templates` folder replaces ours of the same name."""

import functools
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Any

from monitor import formatting
from monitor.config import Config
from monitor.errors import MonitorError
from monitor.metrics import METRICS

if TYPE_CHECKING:
    import jinja2
    from markupsafe import Markup

BUILT_IN = Path(str(files("monitor.templates")))
FILTERS = (
    *("percent", "ratio", "bound", "points", "count", "money", "compact", "score"),
    *("plural", "sentence", "day", "days", "metric_name", "segment_value"),
)


def environment(config: Config) -> "jinja2.Environment":
    """Escapes in any template with .html or .svg in its name. Ours stay in reach as `builtin/NAME`, to extend."""
    if config.templates and not config.templates.is_dir():
        raise MonitorError(f"templates: {config.templates} is not a folder. Create it, or remove the key.")
    return _environment((config.templates, BUILT_IN) if config.templates else (BUILT_IN,), config.timezone)


def check_templates(config: Config) -> None:
    """That those of the user's which replace one of ours can be parsed."""
    if config.templates is None:
        return
    jinja = environment(config)
    for name in (file.relative_to(BUILT_IN).as_posix() for file in sorted(BUILT_IN.rglob("*"))):
        if (config.templates / name).is_file():
            with _explained(config, name):
                jinja.get_template(name)


def render(config: Config, template: str, /, **context: Any) -> str:
    """A fault in a template is a MonitorError that names its file and line."""
    jinja = environment(config)
    with _explained(config, template):
        return jinja.get_template(template).render(context)


@contextmanager
def _explained(config: Config, template: str) -> Iterator[None]:
    try:
        yield
    # A user's template can raise anything that Python can.
    except Exception as error:
        if config.templates is None or isinstance(error, MonitorError):
            raise
        frames = traceback.extract_tb(error.__traceback__)
        theirs = [frame for frame in frames if Path(frame.filename).is_relative_to(config.templates)]
        place = f"{theirs[-1].filename}, line {theirs[-1].lineno}" if theirs else f"{config.templates}, {template}"
        raise MonitorError(
            f"{place}: {type(error).__name__}: {str(error).rstrip('.')}. "
            "Correct the template, or remove it to use the built-in one."
        ) from None


@functools.cache
def _environment(folders: tuple[Path, ...], zone: str) -> "jinja2.Environment":
    import jinja2

    built_in = jinja2.PrefixLoader({"builtin": jinja2.FileSystemLoader(BUILT_IN)})
    jinja = jinja2.Environment(
        loader=jinja2.ChoiceLoader([jinja2.FileSystemLoader(folders), built_in]),
        autoescape=lambda name: bool({".html", ".svg"} & set(Path(name or "text.html").suffixes)),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        bytecode_cache=_bytecode_cache(),
    )
    jinja.filters |= {name: getattr(formatting, name) for name in FILTERS}
    jinja.filters["moment"] = functools.partial(formatting.moment, zone=zone)
    jinja.filters["hour"] = functools.partial(formatting.hour, zone=zone)
    jinja.filters["prose"] = _prose
    jinja.filters["command"] = _command
    jinja.globals["METRICS"] = METRICS
    jinja.tests["known"] = formatting.known
    return jinja


def _prose(text: str) -> "Markup":
    """One of our messages as HTML, with what it puts in backquotes set as code."""
    from markupsafe import Markup, escape

    return Markup(formatting.CODE.sub(r"<code>\1</code>", str(escape(text))))


def _command(line: str) -> "Markup":
    """A command as HTML. A line may break between its words, but not at the hyphens within one."""
    from markupsafe import Markup

    # Inline, since mail programs drop style sheets.
    whole = Markup('<span style="display:inline-block;max-width:100%">{}</span>')
    words = (whole.format(word) if "-" in word else word for word in line.split(" "))
    return Markup("<code>{}</code>").format(Markup(" ").join(words))


def _bytecode_cache() -> "jinja2.BytecodeCache | None":
    """Compiling takes longer than rendering. Jinja keeps the result in a temporary folder private to the user."""
    import jinja2

    class Optional(jinja2.FileSystemBytecodeCache):
        def dump_bytecode(self, bucket: "jinja2.bccache.Bucket") -> None:
            # A full disk must not stop an alert's text.
            with suppress(OSError):
                super().dump_bytecode(bucket)

    with suppress(OSError, RuntimeError):
        return Optional(pattern="monitor-%s.cache")
    return None
