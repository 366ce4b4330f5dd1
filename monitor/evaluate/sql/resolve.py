"""The first counting query: predictions and labels resolved into one row per prediction.

It runs unchanged on DuckDB, PostgreSQL and Trino. Inputs have the columns of the `predictions` and
`labels` tables, with `segment_N` for `segments`. An optional column that would be empty may be left out.
`label`, `predicted` and `action` are terms. As whole numbers they are what `class_of` made of those, or `action_of`
for an action, and for a decision where the config lists `flagged` or `blocked` ones.
"""

from collections.abc import Mapping, Sequence

import sqlalchemy as sa

from monitor.columns import COLUMNS, VALUE_COLUMNS
from monitor.days import DAY
from monitor.evaluate.plan import Plan
from monitor.evaluate.reviews.codes import DRAWN, REPORTED_TOO, SAMPLED, STRATA
from monitor.evaluate.sql.as_of import as_known
from monitor.evaluate.sql.expressions import Sql, named, once, whole
from monitor.store.matching import CONFLICT_MARK

LABEL_COLUMNS = ("label", "labelled_at", "known_at", "label_ts", "label_run")
# A second and a source's id fit into one BIGINT, so that a plain minimum finds the source that came first.
_SECOND, _SOURCE_IDS = whole(10**6), whole(10**9)


def optional(rows: sa.FromClause, name: str) -> Sql:
    """A column, or else NULL of its type. Labels and decisions that are absent count as classes, and so as numbers."""
    kind = COLUMNS[name].type if name in COLUMNS and COLUMNS[name].type is not sa.String else sa.BigInteger
    return rows.c[name] if name in rows.c else sa.cast(sa.null(), kind)


def utc_day(ts: Sql) -> Sql:
    return sa.type_coerce(ts, sa.BigInteger) // whole(DAY)


def class_of(term: Sql, codes: Mapping[str, int]) -> Sql:
    """A label's class, or NULL for a term that the config does not know."""
    if isinstance(term.type, sa.Integer):
        return term
    # The shortest spellings are the usual ones, and a chain of tests stops at the first that holds.
    tests = {text: whole(codes[text]) for text in sorted(codes, key=len)}
    return sa.case((term.is_not(None), sa.case(tests, value=term)))


def decision_of(term: Sql, plan: Plan) -> Sql:
    """A recorded decision's class. With `flagged` set, every other term is a negative one."""
    if isinstance(term.type, sa.Integer) and (plan.flagged or plan.blocked):
        return sa.cast(among_actions(term, plan.flags, plan), sa.Integer)
    if plan.flagged is None:
        return class_of(term, plan.label_codes)
    return sa.cast(term.in_(plan.flagged), sa.Integer)


def action_of(term: Sql, plan: Plan) -> Sql:
    """An action's number in `plan.action_codes`, and 0 for any other."""
    if isinstance(term.type, sa.Integer):
        return term
    return sa.func.coalesce(class_of(term, plan.action_codes), sa.case((term.is_not(None), whole(0))))


def among_actions(action: Sql, words: Sequence[str], plan: Plan) -> Sql:
    return action.in_([whole(plan.action_codes[word]) for word in words]) if words else sa.false()


def _latest_first(*columns: Sql) -> list[Sql]:
    return [column.desc().nulls_last() for column in columns]


def latest(predictions: sa.FromClause, plan: Plan) -> sa.Subquery:
    """One row for each (id, UTC day): the later timestamp, then the later run, then a fixed order of values.

    The label is chosen on its own, so that an empty one never erases a known one.
    """
    rows = predictions.c
    same = [rows.id, utc_day(rows.ts)]
    own = [column for column in rows if column.name not in LABEL_COLUMNS or "label" not in rows]
    # A decision counts by its class, and by its spelling last, which only stored rows still have.
    values: list[Sql] = [rows.score] if "score" in rows else []
    values += [decision_of(rows.predicted, plan)] if "predicted" in rows else []
    values += [c for c in own if c.name not in ("id", "ts", "run", "lineage", "score", "predicted", "action")]
    values += [action_of(rows.action, plan)] if "action" in rows else []
    values += [rows.predicted] if "predicted" in rows else []
    order = _latest_first(*(rows[name] for name in ("ts", "run") if name in rows), *values)
    chosen: dict[str, Sql] = {}
    if "label" in rows:
        label = {name: optional(predictions, name) for name in LABEL_COLUMNS}
        label["label_ts"] = sa.func.coalesce(label["label_ts"], rows.ts)
        label["label_run"] = sa.func.coalesce(label["label_run"], optional(predictions, "run"))
        by_label = _latest_first(
            rows.label.is_not(None),
            *(label[name] for name in ("labelled_at", "label_ts", "label_run")),
            class_of(rows.label, plan.label_codes),
        )
        chosen = {
            k: sa.func.first_value(v, type_=v.type).over(partition_by=same, order_by=by_label) for k, v in label.items()
        }
    place = sa.func.row_number().over(partition_by=same, order_by=order)
    ranked = sa.select(*own, *(v.label(k) for k, v in chosen.items()), place.label("place")).subquery()
    return sa.select(*(c for c in ranked.c if c.name != "place")).where(ranked.c.place == 1).subquery()


def separated(predictions: sa.FromClause, plan: Plan) -> sa.Subquery:
    """Differing rows with one id and time are no repeats. The highest score keeps the id, and the others get theirs.

    Labels play no part, since one may be filled in or changed. Nor does a row that has no answer from the model yet.
    """
    rows = predictions.c
    given: dict[str, Sql] = {name: rows[name] for name in VALUE_COLUMNS if name in rows}
    given |= {"predicted": decision_of(rows.predicted, plan)} if "predicted" in rows else {}
    given |= {"action": action_of(rows.action, plan)} if "action" in rows else {}
    values = [*given.values(), *(column for column in rows if column.name.startswith("segment_"))]
    answered = sa.or_(sa.false(), *(rows[name].is_not(None) for name in ("score", "predicted") if name in rows))
    place = sa.func.dense_rank().over(partition_by=[rows.id, rows.ts], order_by=_latest_first(*values, rows.ts))
    ranked = sa.select(*rows, sa.case((answered, place), else_=whole(1)).label("place")).subquery().c
    marked = sa.func.concat(ranked.id, CONFLICT_MARK, sa.cast(ranked.place, sa.String), ")")
    own_id = sa.case((ranked.place == whole(1), ranked.id), else_=marked).label("id")
    return sa.select(*(own_id if column.name == "id" else ranked[column.name] for column in rows)).subquery()


def repeated_keys(predictions: sa.FromClause) -> tuple[sa.CTE, Sql]:
    """The (id, utc_day) that come more than once, and the condition that joins the predictions to them."""
    rows = predictions.c
    keys = sa.select(rows.id, utc_day(rows.ts).label("utc_day")).subquery().c
    repeated = sa.select(*keys).group_by(*keys).having(sa.func.count() > whole(1)).cte()
    return repeated, (repeated.c.id == rows.id) & (repeated.c.utc_day == utc_day(rows.ts))


def _without_repeats(predictions: sa.FromClause, plan: Plan) -> sa.Subquery:
    """Repeats are few, so finding them first costs less than putting every row through the sorts of `latest`."""
    rows, (repeated, same) = predictions.c, repeated_keys(predictions)
    repeats = sa.select(predictions).join_from(predictions, repeated, same).subquery()
    settled = latest(separated(repeats, plan), plan).c
    single = sa.select(predictions).outerjoin_from(predictions, repeated, same).where(repeated.c.id.is_(None))
    return sa.union_all(single, sa.select(*(settled[column.name] for column in rows))).subquery()


def matched(labels: sa.FromClause, predictions: sa.FromClause) -> sa.Subquery:
    """Labels with the time that their prediction was `made_at`, NULL for those that wait.

    That is the newest one with the label's id made by the end of the label's day, else the earliest after.
    `fits` is how many were made by then.
    """
    ends = sa.select(labels.c.id, labels.c.day_end).distinct().subquery()
    ts = predictions.c.ts
    owner = sa.func.coalesce(sa.func.max(sa.case((ts < ends.c.day_end, ts))), sa.func.min(ts))
    owners = (
        sa.select(*ends.c, owner.label("made_at"), sa.func.count(sa.case((ts < ends.c.day_end, ts))).label("fits"))
        .join_from(predictions, ends, ends.c.id == predictions.c.id)
        .group_by(*ends.c)
        .subquery()
    )
    same = (labels.c.id == owners.c.id) & (labels.c.day_end == owners.c.day_end)
    return sa.select(*labels.c, owners.c.made_at, owners.c.fits).outerjoin_from(labels, owners, same).subquery()


def owned(labels: sa.FromClause, predictions: sa.FromClause) -> sa.Subquery:
    """Labels with the `utc_day` of their prediction, NULL for those that wait."""
    rows = matched(labels, predictions).c
    kept = (column for column in rows if column.name not in ("utc_day", "made_at", "fits"))
    return sa.select(*kept, utc_day(rows.made_at).label("utc_day")).subquery()


def _verdicts(labels: sa.FromClause, plan: Plan) -> sa.Subquery:
    """Each prediction's winning label: the latest, then the later run, then the higher class."""
    classed = once(sa.select(*labels.c, class_of(labels.c.label, plan.label_codes).label("truth")))
    rows = classed.c
    same = [rows.id, rows.utc_day]
    order = _latest_first(*(rows[name] for name in ("labelled_at", "run", "truth", "weight") if name in rows))
    # A chargeback that confirms an analyst's verdict does not make the truth known any later.
    agreeing = [*same, rows.truth]
    # The added day keeps a local time on 1 January 1970 above zero.
    second = (sa.type_coerce(rows.known_at, sa.BigInteger) + whole(DAY)) // _SECOND
    first_given = sa.func.min(second * _SOURCE_IDS + rows.source_id).over(partition_by=agreeing)
    ranked = (
        sa.select(
            *agreeing,
            rows.labelled_at,
            sa.func.min(rows.known_at).over(partition_by=agreeing).label("known_at"),
            sa.func.coalesce(first_given % _SOURCE_IDS, rows.source_id).label("feed"),
            optional(classed, "weight").label("weight"),
            sa.func.row_number().over(partition_by=same, order_by=order).label("place"),
        )
        .where(rows.truth.is_not(None), rows.utc_day.is_not(None))
        .subquery()
    )
    return sa.select(ranked).where(ranked.c.place == 1).subquery()


def _reviews(labels: sa.FromClause, plan: Plan) -> sa.Subquery:
    """For each prediction: the draw that it is in, and whether its labels can all be a sample's verdicts."""
    rows = labels.c
    told, stratum = class_of(rows.label, plan.label_codes).is_not(None), class_of(rows.label, DRAWN)
    if isinstance(rows.label.type, sa.Integer):
        stratum = optional(labels, "stratum")
    # A label of weight 1 stands only for itself, as one without a weight does.
    weights = sa.case((told & rows.weight.not_in([whole(1), whole(REPORTED_TOO)]), rows.weight))
    found = {
        "stratum": sa.func.max(stratum),
        "drawn_weight": sa.func.max(sa.case((stratum.is_not(None), rows.weight))),
        "source": sa.func.min(sa.case((rows.weight == whole(REPORTED_TOO), whole(0)), (told, rows.source_id))),
        "last_source": sa.func.max(sa.case((told, rows.source_id))),
        "unweighted": sa.func.count(sa.case((told, whole(1)))) - sa.func.count(weights),
    }
    return sa.select(rows.id, rows.utc_day, *named(found)).group_by(rows.id, rows.utc_day).subquery()


def _in_sample(reviews: sa.FromClause, apart: sa.FromClause, own_truth: Sql) -> tuple[Sql, Sql]:
    """What a tally's label says of the sample, without the class, and the weight. Both are NULL outside a sample.

    A prediction that has a label from outside the sample too is counted by that label, once.
    """
    rows = reviews.c
    drawn, told = rows.stratum.is_not(None), rows.source.is_not(None)
    in_draw = drawn & own_truth.is_(None) & (~told | (rows.source == rows.last_source))
    weighted = ~drawn & own_truth.is_(None) & told & (rows.unweighted == whole(0))
    code = sa.case(
        (weighted, whole(SAMPLED)),
        (in_draw & told, (whole(1) + rows.stratum + whole(STRATA) * rows.source) * whole(SAMPLED)),
        (in_draw, (whole(1) + rows.stratum) * whole(-SAMPLED)),
        (drawn, (whole(1) + rows.stratum) * whole(SAMPLED)),
    )
    return code, sa.case((weighted, apart.c.weight), (in_draw, rows.drawn_weight))


def resolve(predictions: sa.FromClause, labels: sa.FromClause | None, plan: Plan, unique: bool = False) -> sa.Subquery:
    """A row for each prediction, with its `truth` (a class, or NULL) and the time that was `known_at`.

    With labels, it also has the `feed` that first gave that truth: a source's id, or 0 for the prediction's own row.
    With weighted labels, it has its `sample`: the part of its tally's label that `reviews.codes` describes.
    `unique` states that the predictions hold no repeats. Labels that have a `utc_day` are already owned.
    """
    predictions, labels = as_known(predictions, labels, plan)
    predictions = predictions if unique else _without_repeats(predictions, plan)
    if labels is not None and "label" in predictions.c and not isinstance(predictions.c.label.type, sa.Integer):
        # Its class is used several times below, and each use would go through every spelling.
        classed = class_of(predictions.c.label, plan.label_codes).label("label")
        predictions = once(sa.select(*(classed if column.name == "label" else column for column in predictions.c)))
    rows, joined = predictions.c, predictions
    truth = class_of(optional(predictions, "label"), plan.label_codes)
    dated, filled = optional(predictions, "labelled_at"), optional(predictions, "known_at")
    is_dated = "labelled_at" in rows or "known_at" in rows
    known_at: Sql = sa.func.coalesce(filled, dated, rows.ts) if is_dated else rows.ts
    weight: Sql | None = rows.get("weight")
    feed: Sql | None = None
    sample: Sql | None = None
    if labels is not None:
        labels = labels if "utc_day" in labels.c else owned(labels, predictions)
        apart = _verdicts(labels, plan)
        joined = predictions.outerjoin(apart, (apart.c.id == rows.id) & (apart.c.utc_day == utc_day(rows.ts)))
        # An undated label in the prediction's own row yields to any other, whichever was read first.
        outranked = sa.func.coalesce(dated, whole(0)) <= apart.c.labelled_at
        wins = apart.c.truth.is_not(None) & (truth.is_(None) | outranked)
        came_first = sa.case((apart.c.truth == truth, apart.c.known_at < known_at), else_=wins)
        known_at = sa.case((came_first, apart.c.known_at), else_=known_at)
        feed = sa.case((came_first, apart.c.feed), else_=whole(0)) if plan.has_feeds else None
        if "weight" in labels.c:
            reviews = _reviews(labels, plan)
            joined = joined.outerjoin(reviews, (reviews.c.id == rows.id) & (reviews.c.utc_day == utc_day(rows.ts)))
            sample, one_in = _in_sample(reviews, apart, truth)
            # A sample of predictions, of which a sample is reviewed, stands for the product of the two.
            one = sa.cast(whole(1), sa.Double)
            weight = sa.func.coalesce(optional(predictions, "weight"), one) * sa.func.coalesce(one_in, one)
        truth = sa.case((wins, apart.c.truth), else_=truth)
    kept = (c for c in rows if c.name not in (*LABEL_COLUMNS, "weight", "run", "lineage"))
    found = {"weight": weight, "truth": truth, "known_at": known_at, "feed": feed, "sample": sample}
    return once(sa.select(*kept, *(v.label(k) for k, v in found.items() if v is not None)).select_from(joined))
