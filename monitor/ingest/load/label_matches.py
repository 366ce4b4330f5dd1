"""Follows, through one load, how many labels each source has, how many match a prediction, and since when."""

from collections import Counter, defaultdict

import sqlalchemy as sa

from monitor.days import DAY, HOUR
from monitor.evaluate.sql.duck import Duck, Relation, run
from monitor.store.matching import LabelDay, add_label_days
from monitor.store.sources import add_arrivals, count_labels


class LabelMatches:
    def __init__(self) -> None:
        self.is_news = "true"
        """SQL for whether a label that waits is held against its source."""
        self._added: Counter[int] = Counter()
        self._days: dict[int, dict[int, LabelDay]] = defaultdict(dict)
        self._hours: dict[int, set[int]] = defaultdict(set)

    def note(self, duck: Duck, old: Relation, new: Relation) -> None:
        """From the same ids' labels before and after a change."""
        both = f"SELECT *, -1 AS sign FROM {old} UNION ALL BY NAME SELECT *, 1 AS sign FROM {new}"
        keys = f"source_id, labelled_at // {DAY}, sign, utc_day IS NULL, utc_day IS NOT NULL OR {self.is_news}"
        counts, any_waited = run(duck, f"SELECT {keys}, sum(sign) FROM ({both}) GROUP BY ALL"), False
        for source_id, day, sign, waits, is_held, count in counts:
            self._added[source_id] += count
            any_waited |= waits and sign < 0
            if is_held:
                so_far = self._days[source_id].get(day, LabelDay(day, 0, 0))
                self._days[source_id][day] = LabelDay(day, so_far.labels + count, so_far.unmatched + count * waits)
        if not any_waited:
            return
        # A label that has waited shows its feed to be alive once it matches.
        waited = f"{new} SEMI JOIN (FROM {old} WHERE utc_day IS NULL) USING (id, labelled_at, label)"
        hours = f"SELECT source_id, coalesce(known_at, labelled_at) // {HOUR} FROM {waited} WHERE utc_day IS NOT NULL"
        for source_id, hour in duck.execute(f"{hours} GROUP BY ALL").fetchall():
            self._hours[source_id].add(hour)

    def save(self, connection: sa.Connection) -> None:
        count_labels(connection, self._added)
        for source_id, days in self._days.items():
            add_label_days(connection, source_id, days.values())
            add_arrivals(connection, source_id, self._hours[source_id])
