"""A model's stored tallies, as everything downstream reads them."""

import json
from collections.abc import Callable
from datetime import datetime
from functools import cached_property, partial
from itertools import pairwise

import sqlalchemy as sa

from monitor import days
from monitor.config import Config
from monitor.config.read_options import reading_digests
from monitor.errors import StaleCounts
from monitor.evaluate.currencies import Unpriced, unpriced
from monitor.evaluate.plan import BY_BAND, BY_CURRENCY, BY_DAY, BY_DELAY, BY_HOUR, Plan, by_segment
from monitor.evaluate.reviews.codes import WEIGHTED_LABELS
from monitor.evaluate.reviews.weights import Reviews
from monitor.evaluate.tallies import MemoryTallies, Tallies, TallySource
from monitor.store.alerts import open_setup_facts
from monitor.store.models import StoredModel, stored_model, stored_models
from monitor.store.sources import stored_sources
from monitor.store.tallies import read_days, read_tallies, read_value_days, sum_tallies

# Counts (history, first day, last day, question, plan, counting) afresh, for a model whose rows only its sources have.
Recounter = Callable[..., MemoryTallies]
# A replay asks for one more day at a time.
_READ_AHEAD_DAYS = 64


class History(TallySource):
    """Good for as long as its connection's transaction. `stored` is None before the model's first run."""

    as_of: datetime | None = None
    """Set where it has only what was known at that time."""

    def __init__(
        self,
        connection: sa.Connection,
        config: Config,
        name: str,
        stored: StoredModel | None,
        recounter: Recounter | None = None,
    ) -> None:
        self.connection, self.config, self.name, self.stored = connection, config, name, stored
        self.model = config.models[name]
        self.plan = Plan.from_json(stored.plan) if stored else Plan.of(self.model, config.timezone)
        self.recounter = recounter
        self.broken = config.layout.broken.get(name)
        """Why its settings are not known. It is then `stale` too."""
        self._totals: dict[tuple[str, int, int], Tallies] = {}
        self._held: dict[str, tuple[int, int, Tallies]] = {}
        if self.has(WEIGHTED_LABELS):
            self.reviews = Reviews(self, self._counted, equal_weights=not self.has("weight"))

    @cached_property
    def stale(self) -> str | None:
        """Why the tallies do not reflect the config. Reading them then raises StaleCounts."""
        if self.broken:
            return f"{self.name}: {self.broken}"
        if self.stored is None:
            return None
        wanted, read = reading_digests(self.config, self.model), self.stored.readings
        if Plan.of(self.model, self.config.timezone, self.plan).has_settings_of(self.plan) and all(
            read.get(source, digests) == digests for source, digests in wanted.items()
        ):
            return None
        return f"{self.name}: the config has changed what these counts mean. Run `monitor run` to count them again."

    def has(self, column: str) -> bool:
        """Whether any stored prediction has a score, predicted, amount, weight, label or labelled_at."""
        return self.stored is not None and column in self.stored.filled and not (column == "amount" and self.unpriced)

    @cached_property
    def unpriced(self) -> Unpriced | None:
        if self.stored is None or (self.plan.rates is None and not self.has("currency")):
            return None
        return unpriced(partial(read_value_days, self.connection, self.stored.id, BY_CURRENCY), self.plan, self.frozen)

    @property
    def watched_from(self) -> int | None:
        if self.stored is None or (self.has("labelled_at") and not self.model.labels):
            return None
        return days.day_of(self.stored.first_run_at, self.plan.zone)

    @property
    def voided(self) -> dict[str, str]:
        """The metrics that an open `setup` alert makes meaningless, each with what to check. Judging changes it."""
        return {
            metric: f"check `{facts['config_key']}` in the config"
            for facts in (open_setup_facts(self.connection, self.stored.id) if self.stored else ())
            for metric in facts["voids"]
        }

    def priced(self, tallies: Tallies) -> Tallies:
        return tallies.without_amounts() if self.unpriced else tallies

    def tallies(self, grouping: str, first: int = days.FIRST_DAY, last: int = days.LAST_DAY) -> Tallies:
        counted = self._counted(grouping, first, last)
        return self.reviews.weighed(counted, grouping) if self.reviews else counted

    def traffic(self, grouping: str, first: int, last: int) -> Tallies:
        return self._counted(grouping, first, last)

    def _counted(self, grouping: str, first: int, last: int) -> Tallies:
        if self.stale:
            raise StaleCounts(self.stale)
        if self.stored is None:
            return Tallies.from_rows(grouping, [])
        if grouping not in self._held:
            self._held[grouping] = first, max(last, first - 1), self._read(grouping, first, last)
        start, end, held = self._held[grouping]
        # Only the days not yet held are read, since several rules and charts ask for much the same ones.
        if first < start or last > end:
            until = max(last, end + _READ_AHEAD_DAYS) if last > end else end
            held = Tallies.joined([self._read(grouping, first, start - 1), held, self._read(grouping, end + 1, until)])
            self._held[grouping] = min(first, start), until, held
        return held[slice(*held.day.searchsorted([first, last + 1]))]

    @property
    def size(self) -> int:
        """How many tallies it holds in memory."""
        return sum(len(held) for *_, held in self._held.values())

    def carried_to(self, connection: sa.Connection) -> "History":
        """For a later transaction. What has been read and estimated is kept, unless the tallies have changed."""
        fresh = open_history(connection, self.config, self.name)
        if not (self.stored and fresh.stored and fresh.stored.revision == self.stored.revision):
            return fresh
        if (fresh.plan, fresh._days) != (self.plan, self._days):
            return fresh
        self.connection, self.stored = connection, fresh.stored
        return self

    def _read(self, grouping: str, first: int, last: int) -> Tallies:
        rows = (
            read_tallies(self.connection, self.stored.id, grouping, first, last)
            if self.stored and first <= last
            else []
        )
        return self.priced(Tallies.from_rows(grouping, rows))

    @cached_property
    def _days(self) -> list[tuple[int, int, str | None]]:
        return sorted(map(tuple, read_days(self.connection, self.stored.id))) if self.stored else []

    @cached_property
    def newest_by_day(self) -> dict[int, int]:
        """Each day with predictions, in order, and the microsecond of its newest."""
        return {day: newest for day, newest, _ in self._days}

    @cached_property
    def frozen(self) -> dict[int, Plan]:
        """The days whose rows are dropped, and the plan that each was counted under."""
        plans = {text: Plan.from_json(json.loads(text)) for text in {plan for *_, plan in self._days} if text}
        return {day: plans[text] for day, _, text in self._days if text}

    def span(self) -> tuple[int, int] | None:
        return (self._days[0][0], self._days[-1][0]) if self._days else None

    def newest(self, now: datetime) -> datetime | None:
        """The time of the newest prediction, leaving out any dated after `now`."""
        instant, today = days.to_micros(now), days.day_of(now, self.plan.zone)
        if self.newest_by_day.get(today, 0) > instant:
            # Today has rows from the future, so its hourly tallies say how recent the others are.
            start = days.to_micros(days.day_start(today, self.plan.zone))
            hours = self._read(BY_HOUR, today, today).value.tolist()
            if begun := [hour for hour in hours if start + hour * days.HOUR <= instant]:
                return days.to_moment(min(start + (max(begun) + 1) * days.HOUR, instant))
        past = [newest for newest in self.newest_by_day.values() if newest <= instant]
        return days.to_moment(past[-1]) if past else None

    @cached_property
    def _has_label_sources(self) -> bool:
        return (
            any(s.role == "labels" for s in stored_sources(self.connection, self.stored.id)) if self.stored else False
        )

    def unanswerable_days(self, grouping: str, threshold: float | None) -> list[int]:
        def answers(day: int, kept: Plan) -> bool:
            # Beside days that name their feeds, those that do not would pass for one more feed, which has stopped.
            if grouping == BY_DELAY and kept.has_feeds != self.plan.has_feeds and self._has_label_sources:
                return False
            wanted = self.plan.live_on(day) if threshold is None else threshold
            if kept.flags_low != self.plan.flags_low and (wanted is not None or grouping == BY_BAND):
                return False
            has_grouping = grouping in (BY_DAY, BY_BAND, BY_DELAY, BY_HOUR, *map(by_segment, kept.segments))
            return has_grouping and (wanted is None or wanted in (kept.edges if grouping == BY_BAND else kept.tracked))

        return [day for day, kept in self.frozen.items() if not answers(day, kept)]

    def total(self, grouping: str, first: int, last: int, threshold: float | None = None) -> Tallies:
        """Summed by the database, which leaves far less to read, unless these bands have been read already."""
        held = self._held.get(grouping) if grouping == BY_BAND else None
        is_read = held is not None and held[0] <= first and last <= held[1]
        gaps = any(first <= day <= last for day in self.unanswerable_days(grouping, threshold))
        if gaps or is_read or self.reviews or self.stale or self.stored is None:
            return self.exact(grouping, first, last, threshold)
        if (grouping, first, last) not in self._totals:
            starts = [first, *(day for day in self.plan.live_days if first < day <= last), last + 1]
            rows = [
                row
                for start, following in pairwise(starts)
                for row in sum_tallies(self.connection, self.stored.id, grouping, start, following - 1)
            ]
            self._totals[grouping, first, last] = self.priced(Tallies.from_rows(grouping, rows))
        return self._totals[grouping, first, last]

    def value_days(self, grouping: str, first: int, last: int) -> dict[str, tuple[int, int]]:
        """Each value of a segment column in a period, with the first and last day that it has there."""
        if self.stale:
            raise StaleCounts(self.stale)
        return read_value_days(self.connection, self.stored.id, grouping, first, last) if self.stored else {}

    def exact(self, grouping: str, first: int, last: int, threshold: float | None) -> Tallies:
        tallies = super().exact(grouping, first, last, threshold)
        blind = [day for day in self.unanswerable_days(grouping, threshold) if first <= day <= last]
        if grouping != BY_DAY or not blind:
            return tallies
        # A frozen day's fine bands still answer for a threshold that was added later, if it is one of their edges.
        bands = super().exact(BY_BAND, blind[0], blind[-1], threshold)
        return Tallies.joined([tallies, bands.on(blind)])


# Gives a history as it is to be shown, which may be as it was known at a past time.
View = Callable[[History], History]


def as_stored(history: History) -> History:
    return history


def open_history(connection: sa.Connection, config: Config, name: str) -> History:
    return History(connection, config, config.model_names(name)[0], stored_model(connection, name))


def open_histories(
    connection: sa.Connection, config: Config, name: str | None = None, recounter: Recounter | None = None
) -> list[History]:
    """The one model named, or all in the config's order."""
    stored = stored_models(connection)
    return [History(connection, config, each, stored.get(each), recounter) for each in config.model_names(name)]
