"""How long a model's labels keep arriving, and so which days are still provisional."""

from datetime import datetime

from monitor.days import day_of
from monitor.evaluate.late.delay import learn_delay
from monitor.evaluate.plan import BY_DAY, NONE
from monitor.evaluate.tallies import TallySource


def maturity_days(tallied: TallySource, now: datetime) -> int:
    """As the config states it, or else the age by which 99% of the slowest labels are known."""
    stated = tallied.model.maturity_days
    return learn_delay(tallied, now).maturity_days if stated is None else stated


def first_provisional(tallied: TallySource, now: datetime) -> int:
    """A day is provisional until it has ended and `maturity_days` have passed. Earlier days are final."""
    return day_of(now, tallied.plan.zone) - maturity_days(tallied, now)


def awaits_labels(tallied: TallySource, now: datetime, day: int) -> bool:
    """Without late labels even today's counts are whole, as far as they go."""
    first = first_provisional(tallied, now)
    if day < first or not maturity_days(tallied, now):
        return False
    if reviews := (tallied.part_of or tallied).reviews:
        # A review sample stands for whatever labels are still to come.
        tallies = tallied.tallies(BY_DAY, first, day)
        spoken_for = reviews.speaks_for(tallies)
        return not spoken_for.any() or bool((~spoken_for & (tallies.label == NONE) & ~tallies.hidden).any())
    return True
