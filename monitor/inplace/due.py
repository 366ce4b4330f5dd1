"""Works out which days must be counted again, reading as little of the sources as that allows."""

from functools import reduce

from monitor import days
from monitor.inplace.ledger import NO_DAY, Ledger, Owned
from monitor.inplace.queries import Queries
from monitor.inplace.runs import Runs, joined, runs_of, since, to_local_days, to_utc_days


class Due:
    """`days` are in the config's zone; all other days here are UTC days.

    `open_from` is the first that can still change. With `keep_days`, no label is traced further back than that.
    """

    def __init__(self, queries: Queries, forced: Runs, open_from: int, keep_days: int | None) -> None:
        self.queries, self.days, self.open_from, self.keep_days = queries, forced, open_from, keep_days
        self.zone = queries.plan.zone
        self.owners_from = days.FIRST_DAY

    @property
    def utc(self) -> Runs:
        return to_utc_days(self.days, self.zone)

    @property
    def labels_from(self) -> int:
        """A label may have waited for its prediction, though for no longer than `keep_days`."""
        return max(self._horizon - (self.keep_days or 0), days.FIRST_DAY)

    @property
    def _horizon(self) -> int:
        kept_from = self.queries.now // days.DAY - self.keep_days if self.keep_days else days.FIRST_DAY
        return max(min([kept_from, *(first for first, _ in self.utc[:1])]), days.FIRST_DAY)

    def find(self, ledger: Ledger, counted_on: int | None, patient: bool) -> None:
        """Also brings the ledger's account of labels up to date."""
        engine = self.queries.engine
        for holding in self.queries.predictions:
            with holding.blamed():
                watched: Runs = []
                if counted_on is not None:
                    counted, watched = holding.restless(engine, self.open_from, counted_on, patient)
                    self._add(counted)
                self._add(holding.survey(engine, joined(self.utc + watched)))
        self._survey()
        for holding, _ in self.queries.feeds:
            with holding.blamed():
                holding.survey(engine, since(self.labels_from))
        self._trace_labels(ledger)
        self._survey()
        if self.utc and self.utc[0][0] < self.owners_from:
            self.owners_from = self._horizon

    def _add(self, utc: Runs) -> None:
        self.days = joined(self.days + to_local_days(utc, self.zone))

    def _survey(self) -> None:
        """Every day that is read is surveyed first, which may show that its neighbour has changed."""
        surveyed = None
        while surveyed != self.days:
            surveyed = self.days
            for holding in self.queries.predictions:
                with holding.blamed():
                    self._add(holding.survey(self.queries.engine, self.utc))

    def _trace_labels(self, ledger: Ledger) -> None:
        """Add the days whose labels have changed. Older days are read only if the recent ones leave a doubt."""
        recent = min([self.open_from, *(first for first, _ in self.utc[:1])])
        found = None
        if recent > self._horizon:
            found, _ = self.queries.ownership(recent, self.labels_from)
            older = {day: owned for day, owned in ledger.owned.items() if day < recent}
            found = found | older if _settles(found, ledger.owned, recent) else None
            self.owners_from = recent
            if found is not None and NO_DAY not in older:
                found.pop(NO_DAY, None)
        if found is None:
            self.owners_from = self._horizon
            found, ledger.waiting = self.queries.ownership(self.owners_from, self.labels_from)
        every = found.keys() | ledger.owned.keys()
        self._add(runs_of(d for d in every if d >= self.owners_from and found.get(d) != ledger.owned.get(d)))
        ledger.owned = found


def _settles(found: dict[int, Owned], known: dict[int, Owned], recent: int) -> bool:
    """Whether matching labels to the days from `recent` on gave what matching them to all days would.

    The labels left over must be the very ones that older days own or that wait. And no label may newly
    precede its prediction, since an older one with the same id would have the better claim.
    """
    rest = reduce(Owned.plus, (owned for day, owned in known.items() if day < recent), Owned())
    return found.get(NO_DAY, Owned())[:2] == rest[:2] and all(
        owned.early == known.get(day, Owned()).early for day, owned in found.items() if day >= recent
    )
