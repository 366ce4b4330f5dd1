"""Whether a model's amounts can be added up, which takes one currency, or a rate for each."""

from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple

from monitor import formatting
from monitor.days import FIRST_DAY, LAST_DAY
from monitor.evaluate.plan import NO_CURRENCY, Plan

_MAX_NAMED = 8


class Unpriced(NamedTuple):
    summary: str
    fix: str


def unpriced(
    currencies: Callable[[int, int], Collection[str]], plan: Plan, frozen: Mapping[int, Plan]
) -> Unpriced | None:
    """Why they cannot, if they cannot. `currencies` gives those of the days from a first to a last."""
    found = set(currencies(FIRST_DAY, LAST_DAY))
    if plan.rates is None and len(found) > 1:
        return Unpriced(
            f"amounts are in {_named(found)}, so there are no money figures",
            "Set `rates` to what one unit of each is worth, as in rates: {EUR: 1, JPY: 0.0062}. If they are "
            "converted already, give the source `columns: {currency: none}`.",
        )
    if plan.rates is None:
        return None
    if missing := found - plan.rates.keys():
        return Unpriced(
            f"`rates` lacks {_named(missing)}, so there are no money figures",
            f'Add what one unit is worth to `rates`, as in "{_named([min(missing)])}": 1.',
        )
    # Days without rows keep the rates that they were counted with, which may have been none.
    for kept in {id(kept): kept for kept in frozen.values() if kept.rates != plan.rates}.values():
        days = [day for day, each in frozen.items() if each is kept]
        rated = kept.rates or {name for name, rate in plan.rates.items() if rate == 1}
        if missing := set(currencies(min(days), max(days))) - set(rated):
            return Unpriced(
                f"{formatting.days(min(days), max(days))} had no rate for {_named(missing)} when counted, and no rows "
                "are left to count again, so there are no money figures",
                "Remove those days with `monitor forget --from DAY --to DAY`, so that `rates` holds for all the rest.",
            )
    return None


def _named(currencies: Collection[str]) -> str:
    names = [name if name == NO_CURRENCY else name.upper() for name in sorted(currencies)]
    return ", ".join(names[:_MAX_NAMED]) + f" and {len(names) - _MAX_NAMED:,} more" * (len(names) > _MAX_NAMED)
