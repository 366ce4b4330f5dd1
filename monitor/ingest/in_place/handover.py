"""Hands the days of a model that was counted in place back to stored rows, as those are loaded."""

import sqlalchemy as sa

from monitor.days import DAY
from monitor.evaluate.plan import BY_DAY, Plan
from monitor.evaluate.sql.aggregate import wall_clock
from monitor.evaluate.sql.duck import Duck, Relation, duck_sql, first_row
from monitor.evaluate.tallies import Tallies
from monitor.store.in_place import days_to_hand_over, note_handover
from monitor.store.models import StoredModel
from monitor.store.tallies import clear_tallies, read_tallies


def hand_over_days(connection: sa.Connection, duck: Duck, model: StoredModel, predictions: Relation) -> None:
    """Clear the days counted in place that these staged predictions will fill. The rest stay frozen."""
    if not (held := days_to_hand_over(connection, model.id)):
        return
    good = f"{predictions} WHERE reason IS NULL"
    start, end = first_row(duck, f"SELECT coalesce(min(ts), 0), coalesce(max(ts), 0) FROM {good}")
    clock = duck_sql(wall_clock(sa.column("ts"), Plan.from_json(model.plan).zone, (start, end)))
    arriving = dict(duck.execute(f"SELECT ({clock}) // {DAY}, count(*) FROM {good} GROUP BY 1").fetchall())
    given = sorted(held & arriving.keys())
    if given and given[0] - 1 in held:
        # The source has lost the day before, so it may have lost the start of this one too.
        first = given[0]
        tallied = Tallies.from_rows(BY_DAY, read_tallies(connection, model.id, BY_DAY, first, first))
        given = given[1:] if arriving[first] < tallied.sums[:, 0].sum() else given
    for day in given:
        clear_tallies(connection, model.id, day, day, frozen_too=True)
    note_handover(connection, model.id, held - set(given))
