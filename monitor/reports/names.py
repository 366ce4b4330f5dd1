"""The file name and address of each model's page."""

import hashlib
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from urllib.parse import quote

from monitor.config import Config
from monitor.days import DayRange, to_date

OVERVIEW = "index.html"
LONGEST_BYTES = 120

_ORDINARY = re.compile(r"\w([\w .+-]*\w)?")
# The overview's own name, and those that Windows keeps for devices.
_RESERVED = re.compile(r"index|(con|prn|aux|nul|com\d|lpt\d)(\..*)?")


def page_names(models: Iterable[str]) -> dict[str, str]:
    """MODEL.html where that is safe and differs from the others on any disk; otherwise a tidied name and a hash."""
    folded = {model: unicodedata.normalize("NFKC", model).casefold() for model in models}
    alike = Counter(folded.values())
    names = {}
    for model, plain in folded.items():
        written = model.encode(errors="backslashreplace")
        safe = _ORDINARY.fullmatch(model) and not _RESERVED.fullmatch(plain) and len(written) <= LONGEST_BYTES
        if safe and (alike[plain] == 1 or model == plain):
            names[model] = f"{model}.html"
        else:
            # No ordinary name has a tilde, so this one cannot be taken.
            tidied = "-".join(re.findall(r"[a-z0-9]+", plain))[:60] or "model"
            names[model] = f"{tidied}~{hashlib.sha256(written).hexdigest()[:12]}.html"
    return names


def page_name(model: str, among: Iterable[str] = ()) -> str:
    """`among` are the config's models, which may hold the same name in another case."""
    return page_names([model, *among])[model]


def csv_name(page: str) -> str:
    return page.removesuffix(".html") + ".csv"


def download_name(stem: str, days: DayRange | None) -> str:
    """What a CSV is saved as."""
    return "{}_{}_to_{}.csv".format(stem, *map(to_date, days)) if days else f"{stem}.csv"


def page_url(config: Config, model: str | None = None) -> str | None:
    """Where people reach a model's page or the overview, if the config has a `report_url`."""
    if config.report_url is None:
        return None
    page = page_name(model, config.models) if model in config.models and model else OVERVIEW
    return f"{config.report_url.removesuffix(OVERVIEW).rstrip('/')}/{quote(page)}"
