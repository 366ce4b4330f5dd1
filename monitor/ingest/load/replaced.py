"""Files that are gone while newer ones cover their time: an overwritten or compacted folder, or a mere deletion."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, Literal

from monitor.evaluate.sql.duck import fetch, make_table, open_duck
from monitor.formatting import plural
from monitor.ingest.load.extent import ALL_TIME, Times, times_of
from monitor.ingest.load.other_files import OtherFiles
from monitor.ingest.load.upsert import IncrementalUpdate
from monitor.ingest.load.withdrawal import NUMBERED, Withdrawal, Withdrawn
from monitor.result import RunResult
from monitor.store import sources
from monitor.store.database import Database
from monitor.store.models import stored_model
from monitor.store.overlaps import MIN_TELLING
from monitor.store.sources import StoredFile

Verdict = Literal["replaced", "deleted", "doubt"]
# Newer files that give at least this share of a gone file's rows have taken its place.
MIN_SHARE_GIVEN = 0.75


@dataclass(frozen=True)
class Overlap:
    """How the stored rows of one gone file stand to the newer files."""

    stored: int
    covered: int
    """Those in the newer files' time, of which all that follows is said."""
    numbered: bool
    """They have no ids, and are matched by their time, score and decision."""
    matched: int
    distinct_rows: int
    distinct_times: int
    distinct_scores: int
    newer_rows: int
    """The newer files' rows in this file's time."""
    same_times: bool
    """The gone files together have the very timestamps that the newer ones have in their time."""

    def verdict(self, entry: StoredFile, succeeded: bool, stated: bool) -> Verdict:
        """It is `succeeded` if a newer file came as it went."""
        if succeeded and stated:
            return "replaced"
        if self.numbered:
            return self._without_ids(succeeded)
        # A newer row with the same id has taken most of them over already.
        given = self.matched + min(max((entry.row_count or 0) - self.stored, 0), self.newer_rows)
        lost = self.covered - self.matched
        if not succeeded or not given or lost > given:
            return "deleted"
        return "replaced" if given >= MIN_SHARE_GIVEN * (given + lost) else "doubt"

    def _without_ids(self, succeeded: bool) -> Verdict:
        varied, whole = 2 * self.distinct_rows > self.covered, 0 < self.matched == self.covered
        if not succeeded:
            telling = (varied and self.distinct_scores >= MIN_TELLING) or (
                self.same_times and self.covered >= MIN_TELLING
            )
            return "replaced" if whole and telling else "deleted"
        rescored = self.same_times and (whole or 2 * self.distinct_times > self.covered)
        if rescored or (varied and self.matched >= MIN_SHARE_GIVEN * self.covered):
            return "replaced"
        return "doubt" if 2 * self.covered > self.stored else "deleted"


def replace_gone(
    database: Database,
    others: OtherFiles,
    gone: Sequence[StoredFile],
    newer: Sequence[StoredFile],
    stated: bool,
    now: datetime,
    result: RunResult,
) -> None:
    """Withdraw the rows of those gone files whose place the newer ones have taken, in one transaction."""
    with open_duck() as duck, database.write() as connection:
        model = stored_model(connection, others.model)
        assert model is not None
        with IncrementalUpdate(connection, duck, model, others.source.role == "labels") as change:
            withdrawal = Withdrawal(change, others, now)
            verdicts, withdrawn = _withdraw(withdrawal, gone, newer, stated)
        doubted = [entry for entry in gone if verdicts.get(entry.lineage) == "doubt"]
        doubt = _doubt(doubted, others.source.name) if doubted else None
        checkpoints: dict[Verdict, dict[str, Any]] = {
            "deleted": {"doubt": None},
            "doubt": {"doubt": doubt},
            # Should it come back, it is loaded afresh.
            "replaced": {"doubt": None, "digest": None, "head": None, "last_line": 0, "bad": 0},
        }
        saved = [replace(e, stamp=None, **checkpoints[verdicts.get(e.lineage, "deleted")]) for e in gone]
        sources.save_files(connection, saved)
        sources.extend_back(connection, withdrawal.handed_over)
        replaced = [entry for entry in saved if entry.digest is None]
        for entry in replaced:
            sources.clear_rejects(connection, entry.id)
    if replaced:
        lacking = f" Withdrew {withdrawn} that they do not give." if str(withdrawn) else ""
        result.note(
            f"{others.model}: newer files have replaced {plural(len(replaced), 'file')} "
            f"of {others.source.name}.{lacking}"
        )
    if any(entry.doubt != doubt for entry in doubted):
        result.problem(f"{others.model}: {doubt}", bad_rows=True)


def _doubt(doubted: Sequence[StoredFile], source: str) -> str:
    more = f" and {plural(len(doubted) - 1, 'other file')}" * (len(doubted) > 1)
    return (
        f"{doubted[0].path}{more} went as newer files came for the same time, but with other rows. Old and new rows "
        f"both count. Give the source {source} `holds: all` if new files replace those that go, or `holds: new` if not."
    )


def _withdraw(
    withdrawal: Withdrawal, gone: Sequence[StoredFile], newer: Sequence[StoredFile], stated: bool
) -> tuple[dict[int, Verdict], Withdrawn]:
    duck, connection = withdrawal.duck, withdrawal.change.connection
    ends = [time for entry in newer for time in times_of(entry)]
    reach: dict[int, Times] = {e.lineage: (min(ends), max(ends)) if e.first_ts is None else times_of(e) for e in gone}
    runs = {entry.run for entry in newer}
    # A run may fall between the deletion and the writing.
    succeeded = {e.lineage for e in gone if e.gone_run and runs & {e.gone_run, e.gone_run + 1}}
    spans = f"(FROM (VALUES {', '.join(str((each, *reach[each])) for each in reach)}) v(lineage, low, high))"
    stored = f"(SELECT *, {NUMBERED} AS numbered FROM {withdrawal.stored(reach)})"
    # Rows with ids are never counted twice, so unless a file was succeeded there is no need to read anything.
    if not succeeded and not duck.execute(f"FROM {stored} WHERE numbered LIMIT 1").fetchall():
        return {}, Withdrawn()
    ids = {entry.id for entry in newer}
    if not (staged := withdrawal.others.stage(connection, duck, lambda entry: entry.id in ids)):
        return {}, Withdrawn()
    given = make_table(duck, "given_rows", f"FROM {withdrawal.given(staged)}")
    on_its_day = "true" if withdrawal.of_labels else f"utc_day IN (SELECT utc_day FROM {given})"
    names = {"given": given, "stored": stored, "same": withdrawal.same, "spans": spans}
    rows = make_table(duck, "gone_rows", _MATCHED.format(on_its_day=on_its_day, end=ALL_TIME[1], **names))
    overlaps = {
        row.pop("lineage"): Overlap(**row) for row in fetch(duck, _FIGURES.format(rows=rows, **names)).to_pylist()
    }
    verdicts = {e.lineage: overlaps[e.lineage].verdict(e, e.lineage in succeeded, stated) for e in gone}
    if not (replaced := [entry for entry in gone if verdicts[entry.lineage] == "replaced"]):
        return verdicts, Withdrawn()
    lineages = ", ".join(str(entry.lineage) for entry in replaced)
    # A row without an id that is only scored anew is not withdrawn either.
    rescored = any(each.numbered and each.same_times for each in overlaps.values())
    # Where the source says so, a file that is mostly covered also loses what lies just outside the newer rows.
    mostly = [each for each, found in overlaps.items() if stated and 2 * found.covered > found.stored]
    edges = f"{not withdrawal.of_labels} AND {on_its_day} AND lineage IN (SELECT unnest({mostly}::INTEGER[]))"
    dropped = f"FROM {rows} WHERE lineage IN ({lineages}) AND (covered OR {edges})"
    dropped = f"SELECT *, matched OR {rescored} AS superseded {dropped}"
    dropped = make_table(duck, "replaced_rows", dropped)
    heirs = withdrawal.stored({} if withdrawal.of_labels else {entry.lineage: times_of(entry) for entry in newer})
    old_runs = ", ".join(str(entry.run) for entry in replaced)
    return verdicts, withdrawal.apply(f"FROM {dropped}", _UNLABELLED.format(heirs=heirs, given=given, runs=old_runs))


# Rows without ids are paired off among those with the same values.
_MATCHED = """
WITH old AS (
    SELECT *, row_number() OVER (PARTITION BY t, score, predicted ORDER BY lineage, id) AS place FROM {stored}
), alike AS (
    SELECT t, score, predicted, count(*) AS n FROM {given} GROUP BY ALL
), paired AS (
    SELECT s.*,
        CASE WHEN numbered THEN place <= coalesce(n, 0) ELSE EXISTS (FROM {given} g WHERE {same}) END AS matched
    FROM old s LEFT JOIN alike ON alike.t = s.t
        AND alike.score IS NOT DISTINCT FROM s.score AND alike.predicted IS NOT DISTINCT FROM s.predicted
), span AS (
    SELECT min(coalesce(t, 0)) AS low, max(coalesce(t, {end})) AS high FROM {given}
)
SELECT paired.*, coalesce(matched OR {on_its_day} AND t BETWEEN low AND high, false) AS covered FROM paired, span
"""
_FIGURES = """
WITH old_times AS (
    SELECT t FROM {rows} WHERE covered
), new_times AS (
    SELECT t FROM {given} WHERE t BETWEEN (SELECT min(t) FROM old_times) AND (SELECT max(t) FROM old_times)
), running AS (
    SELECT t, sum(count(*)) OVER (ORDER BY t) AS so_far, count(*) AS n
    FROM {given} WHERE t IS NOT NULL GROUP BY t
), newer AS (
    SELECT lineage, greatest(coalesce(b.so_far - a.so_far + a.n, 0), 0)::BIGINT AS newer_rows
    FROM {spans} s ASOF LEFT JOIN running a ON s.low <= a.t ASOF LEFT JOIN running b ON s.high >= b.t
)
SELECT lineage, newer_rows, count(id) AS stored, count(id) FILTER (covered) AS covered,
    bool_or(numbered) IS TRUE AS numbered, count(id) FILTER (matched) AS matched,
    count(DISTINCT (t, score)) FILTER (covered) AS distinct_rows, count(DISTINCT t) FILTER (covered) AS distinct_times,
    count(DISTINCT score) FILTER (covered) AS distinct_scores,
    NOT EXISTS ((FROM old_times EXCEPT ALL FROM new_times) UNION ALL (FROM new_times EXCEPT ALL FROM old_times))
        AS same_times
FROM newer LEFT JOIN {rows} USING (lineage) GROUP BY lineage, newer_rows
"""
# Labels that newer rows have kept from the gone ones, where the newer files have labels, but not these.
_UNLABELLED = """
SELECT lineage, utc_day, id, t, false AS numbered, true AS relabel, false AS labelled, NULL::BIGINT AS labelled_at
FROM {heirs} ANTI JOIN (FROM {given} WHERE label IS NOT NULL) USING (utc_day, id)
WHERE label_run IN ({runs}) AND EXISTS (FROM {given} WHERE label IS NOT NULL)
"""
