"""Simulated traffic from countries with their own time zones, weeks and holidays, and faults in one of them."""

from dataclasses import dataclass, replace

import numpy as np

from monitor.config import Model
from monitor.evaluate.plan import BY_BAND, BY_HOUR, LOWEST, NONE, Plan, by_segment
from monitor.evaluate.tallies import MemoryTallies, Tallies

START = 20_000  # a day in 2024
# Each country's share of the traffic, and its hours ahead of UTC.
COUNTRIES = {
    **{"US": (0.3, -6), "BR": (0.25, -3), "DE": (0.14, 1), "IN": (0.1, 5), "JP": (0.07, 9), "EG": (0.06, 2)},
    **{"AU": (0.04, 10), "NZ": (0.02, 12), "IS": (0.02, 0)},
}
FAULTS = ("scores 0.0", "stops flagging", "flags 5 times", "rows stop")


@dataclass(frozen=True)
class Business:
    name: str
    volume: float = 24_000
    """Predictions a day."""
    share: float = 0.02
    swing: float = 0.1
    """The standard deviation of the logarithm of a country's volume, and of its share flagged, from day to day."""
    weekend: float = 0.8
    """The volume at weekends, against other days."""
    holiday: float = 0.4
    """The same for about 13 holidays a year, a third of them in pairs. The share flagged is then twice as high."""
    bursts: float = 0.0
    """The mean number of further flags that come with each."""


BUSINESSES = (
    Business("Shops, 24,000 a day"),
    Business("Shops, 2,000 a day", volume=2000),
    Business("Shops, 2 million a day", volume=2e6),
    Business("Countries swing 25% by day", swing=0.25),
    Business("Flags come in bursts of 4", bursts=3),
    Business("Offices: weekends 10%, holidays 5%", weekend=0.1, holiday=0.05),
    Business("Shut at weekends and on holidays", weekend=0, holiday=0),
)


def simulate(business, days, rng, fault=None, during=(0, 0), where=("BR",)):
    """Hourly, band and country tallies. `during` are the hours of the fault, from the start."""
    hour, hourly, daily = np.arange(days * 24), [], []
    for country, (size, offset) in COUNTRIES.items():
        local, clock = np.divmod(hour + offset + 24, 24)
        holiday = rng.random(days + 3) < 11 / 365
        holiday |= np.roll(holiday & (rng.random(days + 3) < 0.2), 1)
        weekend = (local + (country == "EG")) % 7 >= 5
        swings = np.exp(rng.normal(0, business.swing, (2, days + 3)))[:, local]
        mean = business.volume * size / 24 * (1 + 0.8 * np.cos((clock - 15) / 12 * np.pi)) * swings[0]
        mean *= np.where(holiday[local], business.holiday, np.where(weekend, business.weekend, 1))
        share = business.share * rng.uniform(0.5, 2) * swings[1] * (1 + holiday[local]) * (1 + 0.3 * weekend)
        broken = (hour >= during[0]) & (hour < during[1]) & (country in where)
        volume = rng.poisson(mean) * ~(broken & (fault == "rows stop"))
        share *= np.where(broken, {"scores 0.0": 0, "stops flagging": 0, "flags 5 times": 5}.get(fault, 1), 1)
        first = rng.binomial(volume, np.minimum(share / (1 + business.bursts), 1))
        further = rng.negative_binomial(np.maximum(first, 1), 1 / (1 + business.bursts)) * (first > 0)
        high, alive = np.minimum(first + further, volume), ~(broken & (fault == "scores 0.0"))
        for tier, n, score, variance in ((0.5, high, 0.9, 0.001), (LOWEST, volume - high, 0.1 * alive, 0.005 * alive)):
            sums = np.stack([n, n, n, 0 * n, 0 * n, n * score, n * (score**2 + variance * (n > 1))], axis=1)
            hourly.append(sums)
            daily.append(
                _tallies(np.arange(days), np.full(days, country, object), tier, sums.reshape(days, 24, -1).sum(1))
            )
    tiers = zip((0.5, LOWEST), (sum(hourly[::2]), sum(hourly[1::2])), strict=True)
    hours = Tallies.joined([_tallies(hour // 24, hour % 24, tier, sums) for tier, sums in tiers])
    model = Model.model_validate({"predictions": [], "threshold": 0.5, "segments": ["country"]})
    # Only the check of stuck scores reads bands. The low scores lie in the band of their mean.
    bands = replace(hours, band=np.maximum(hours.band, (hours.value % 10 + 5) / 100))
    groupings = {BY_HOUR: hours, BY_BAND: bands, by_segment("country"): Tallies.joined(daily)}
    return MemoryTallies("simulated", model, Plan.of(model, "UTC"), groupings)


def _tallies(day, value, tier, sums):
    none = np.full(len(day), NONE)
    return Tallies(START + day, value, np.full(len(day), tier), none, none, sums)[sums[:, 0] > 0]
