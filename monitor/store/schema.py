"""Every table of our database.

Times in `predictions`, `labels`, `days` and `arrivals` are the whole numbers of `monitor.days`.
"""

from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

metadata = sa.MetaData()

# Ids are ranged and sorted both here and in DuckDB, which must agree on their order.
Key = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


class Moment(sa.TypeDecorator[datetime]):
    """An aware datetime. SQLite drops offsets, so it is always stored in UTC."""

    impl = sa.DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Any) -> datetime | None:
        return value and value.astimezone(UTC)

    def process_result_value(self, value: datetime | None, dialect: Any) -> datetime | None:
        return value and (value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC))


runs = sa.Table(
    "runs",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("started_at", Moment, nullable=False),
    sa.Column("finished_at", Moment),
    sa.Column("problems", sa.Integer),
    # Its first few problems, if any was worse than bad rows.
    sa.Column("failure", sa.Text),
)

models = sa.Table(
    "models",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("name", sa.Text, nullable=False, unique=True),
    sa.Column("first_run_at", Moment, nullable=False),
    # What the tallies were counted under, and how each source was last read.
    sa.Column("plan", sa.JSON, nullable=False),
    sa.Column("readings", sa.JSON, nullable=False),
    # The optional columns that any row has filled, and the order of the values in `predictions.segments`.
    sa.Column("filled", sa.JSON, nullable=False),
    sa.Column("segment_order", sa.JSON, nullable=False),
    # Grows with every change to the tallies.
    sa.Column("revision", sa.Integer, nullable=False),
    # The earliest day changed since `daily_metrics` and breaches were written, and what they were written for.
    sa.Column("restated_from", sa.Integer),
    sa.Column("published_day", sa.Integer),
    sa.Column("published_config", sa.Text),
    sqlite_autoincrement=True,
)

sources = sa.Table(
    "sources",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("model_id", sa.Integer, nullable=False, index=True),
    sa.Column("role", sa.Text, nullable=False),
    sa.Column("name", sa.Text, nullable=False),
    # The run that first loaded rows from it.
    sa.Column("first_run", sa.Integer),
    # How many labels it has given, those that wait included.
    sa.Column("labels", sa.BigInteger, nullable=False),
    sa.Column("error", sa.Text),
    # Its newest prediction, or label, that was not dated in the future.
    sa.Column("newest", sa.BigInteger),
    # The run that first found it in the config.
    sa.Column("added_run", sa.Integer),
    sqlite_autoincrement=True,
)

# One row for each file, SQL table or query as it was last read.
files = sa.Table(
    "files",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("model_id", sa.Integer, nullable=False, index=True),
    sa.Column("source_id", sa.Integer, nullable=False),
    sa.Column("path", sa.Text, nullable=False),
    sa.Column("reading", sa.Text, nullable=False),
    # The id under which the file was first seen. It follows the file through renames, and marks its rows.
    sa.Column("lineage", sa.Integer, nullable=False),
    sa.Column("stamp", sa.Text),
    sa.Column("length", sa.BigInteger),
    sa.Column("head", sa.Text),
    sa.Column("digest", sa.Text),
    sa.Column("cursor", sa.Text),
    sa.Column("last_line", sa.BigInteger, nullable=False),
    sa.Column("bad", sa.BigInteger, nullable=False),
    sa.Column("error", sa.Text),
    sa.Column("run", sa.Integer, nullable=False),
    # The time that its rows cover, digests of the ids in its first and last row, and how many rows it has.
    sa.Column("first_ts", sa.BigInteger),
    sa.Column("last_ts", sa.BigInteger),
    sa.Column("first_key", sa.Text),
    sa.Column("last_key", sa.Text),
    sa.Column("row_count", sa.BigInteger),
    # Set while it cannot be told whether rows that it no longer gives are withdrawn: what to tell the user.
    sa.Column("doubt", sa.Text),
    # The run that found it gone.
    sa.Column("gone_run", sa.Integer),
)

readings = sa.Table(
    "readings", metadata, sa.Column("digest", sa.Text, primary_key=True), sa.Column("settings", sa.Text, nullable=False)
)

rejects = sa.Table(
    "rejects",
    metadata,
    sa.Column("file_id", sa.Integer, nullable=False, index=True),
    sa.Column("line", sa.BigInteger),
    sa.Column("reason", sa.Text, nullable=False),
)

# Each newest prediction that a model has had, and when it was read.
watermarks = sa.Table(
    "watermarks",
    metadata,
    sa.Column("model_id", sa.Integer, primary_key=True),
    sa.Column("newest", sa.BigInteger, primary_key=True),
    sa.Column("read_at", Moment, nullable=False),
    sqlite_with_rowid=False,
)

# The hours in which a source's labels arrived. Only those that match a prediction count.
arrivals = sa.Table(
    "arrivals",
    metadata,
    sa.Column("source_id", sa.Integer, primary_key=True),
    sa.Column("hour", sa.Integer, primary_key=True),
    sqlite_with_rowid=False,
)

# A source's labels by the day that they bear, and how many match no prediction. It outlasts `keep_days`.
label_days = sa.Table(
    "label_days",
    metadata,
    sa.Column("source_id", sa.Integer, primary_key=True),
    sa.Column("utc_day", sa.Integer, primary_key=True),
    sa.Column("labels", sa.BigInteger, nullable=False),
    sa.Column("unmatched", sa.BigInteger, nullable=False),
    # Those that were unmatched at first, and are no longer.
    sa.Column("waited", sa.BigInteger, nullable=False),
)

# The days on which differing rows had one id: at the same time, and so kept, or at an earlier one, and so replaced.
shared_ids = sa.Table(
    "shared_ids",
    metadata,
    sa.Column("model_id", sa.Integer, primary_key=True),
    sa.Column("utc_day", sa.Integer, primary_key=True),
    sa.Column("conflicts", sa.BigInteger, nullable=False),
    sa.Column("replaced", sa.BigInteger, nullable=False),
)

# Keyed by day first, so that a new day is appended and costs the same however long the history is.
predictions = sa.Table(
    "predictions",
    metadata,
    sa.Column("model_id", sa.Integer, primary_key=True),
    sa.Column("utc_day", sa.Integer, primary_key=True),
    sa.Column("id", Key, primary_key=True),
    sa.Column("ts", sa.BigInteger, nullable=False),
    sa.Column("run", sa.Integer, nullable=False),
    sa.Column("lineage", sa.Integer, nullable=False),
    sa.Column("score", sa.Double),
    sa.Column("predicted", sa.Text),
    sa.Column("amount", sa.Double),
    sa.Column("weight", sa.Double),
    sa.Column("let_through", sa.Boolean),
    sa.Column("segments", sa.Text),
    sa.Column("label", sa.Text),
    sa.Column("labelled_at", sa.BigInteger),
    # Set where the label was filled in after the prediction had been read.
    sa.Column("known_at", sa.BigInteger),
    # Set where the label came on an earlier repeat of the prediction: that row's `ts` and `run`.
    sa.Column("label_ts", sa.BigInteger),
    sa.Column("label_run", sa.Integer),
    sa.Column("threshold", sa.Double),
    sa.Column("action", sa.Text),
    sa.Column("currency", sa.Text),
    sqlite_with_rowid=False,
)

# See `store.id_filters`. Any row may be deleted, and is then made again.
id_filters = sa.Table(
    "id_filters",
    metadata,
    sa.Column("model_id", sa.Integer, primary_key=True),
    sa.Column("utc_day", sa.Integer, primary_key=True),
    sa.Column("words", sa.LargeBinary, nullable=False),
)

labels = sa.Table(
    "labels",
    metadata,
    sa.Column("model_id", sa.Integer, primary_key=True),
    sa.Column("id", Key, primary_key=True),
    # The time of first reading, where the source gives none.
    sa.Column("labelled_at", sa.BigInteger, primary_key=True),
    sa.Column("label", Key, primary_key=True),
    sa.Column("day_end", sa.BigInteger, nullable=False),
    # The end of its delay, by its feed's clock; empty where that cannot be told.
    sa.Column("known_at", sa.BigInteger),
    sa.Column("weight", sa.Double),
    sa.Column("run", sa.Integer, nullable=False),
    sa.Column("source_id", sa.Integer, nullable=False),
    sa.Column("lineage", sa.Integer, nullable=False),
    # The day of the prediction that it belongs to; empty while it waits.
    sa.Column("utc_day", sa.Integer),
    sa.Index("labels_by_prediction", "model_id", "utc_day", "id"),
    # Labels are written in order of id. Keyed by their instant, each would land on another page of this index.
    sa.Index("labels_by_file", "model_id", "lineage", "day_end"),
    sqlite_with_rowid=False,
)

TALLY_KEYS = ("grouped_by", "day", "value", "band", "decision", "label")
TALLY_SUMS = ("n", "weight", "weight2", "amount", "amount2", "score", "score2")

tallies = sa.Table(
    "tallies",
    metadata,
    sa.Column("model_id", sa.Integer, primary_key=True),
    sa.Column("grouped_by", Key, primary_key=True),
    sa.Column("day", sa.Integer, primary_key=True),
    sa.Column("value", Key, primary_key=True),
    sa.Column("band", sa.Double, primary_key=True),
    sa.Column("decision", sa.Integer, primary_key=True),
    sa.Column("label", sa.Integer, primary_key=True),
    sa.Column("n", sa.BigInteger, nullable=False),
    *(sa.Column(name, sa.Double, nullable=False) for name in TALLY_SUMS[1:]),
    sqlite_with_rowid=False,
)

days = sa.Table(
    "days",
    metadata,
    sa.Column("model_id", sa.Integer, primary_key=True),
    sa.Column("day", sa.Integer, primary_key=True),
    sa.Column("newest", sa.BigInteger, nullable=False),
    # Set once the day's rows are dropped: the plan that its tallies keep for good.
    sa.Column("frozen_plan", sa.Text),
    sqlite_with_rowid=False,
)

# Public: dashboards read it. Its rows are those of `monitor metrics`.
daily_metrics = sa.Table(
    "daily_metrics",
    metadata,
    sa.Column("model", sa.Text, nullable=False),
    sa.Column("day", sa.Date, nullable=False),
    sa.Column("segment", sa.Text),
    sa.Column("class", sa.Text),
    sa.Column("threshold", sa.Double),
    sa.Column("live", sa.Boolean, nullable=False),
    *(sa.Column(name, sa.Double) for name in ("tp", "fp", "fn", "tn")),
    *(sa.Column(name, sa.BigInteger) for name in ("unlabelled", "unscored", "volume", "flagged")),
    *(
        sa.Column(name, sa.Double)
        for name in (
            *("precision", "recall", "f1", "accuracy", "fpr", "fnr", "baseline_accuracy"),
            *("precision_low", "precision_high", "recall_low", "recall_high"),
            *("amount_caught", "amount_missed", "amount_wrongly_flagged", "amount_recall", "cost"),
            *("recall_estimate", "recall_estimate_low", "recall_estimate_high"),
            *("precision_estimate", "precision_estimate_low", "precision_estimate_high"),
        )
    ),
    sa.Column("upper_bound", sa.Boolean),
    sa.Column("provisional", sa.Boolean, nullable=False),
    *(
        sa.Column(name, sa.Double)
        for name in (
            *("positive_rate", "roc_auc", "pr_auc", "recall_expected", "precision_expected"),
            *("amount_missed_estimate", "amount_missed_estimate_low", "amount_missed_estimate_high"),
            *("amount_recall_estimate", "amount_recall_estimate_low", "amount_recall_estimate_high"),
            *("cost_estimate", "cost_estimate_low", "cost_estimate_high"),
        )
    ),
    *(
        sa.Column(f"{name}_{end}", sa.Double)
        for name in (
            *("f1", "accuracy", "fpr", "fnr"),
            *("amount_caught", "amount_missed", "amount_wrongly_flagged", "amount_recall", "cost"),
        )
        for end in ("low", "high")
    ),
    sa.Index("daily_metrics_by_day", "model", "day"),
)

# What is remembered of a model that is counted in place, beside its tallies.
in_place = sa.Table(
    "in_place",
    metadata,
    sa.Column("model_id", sa.Integer, primary_key=True, autoincrement=False),
    # The checkpoint: what each source held on each day, and which labels each day owned, at the last count.
    sa.Column("ledger", sa.JSON, nullable=False),
    # The days that the sources had whole. Their tallies give way to stored rows, should those be loaded.
    sa.Column("days", sa.JSON, nullable=False),
    sa.Column("bad", sa.BigInteger, nullable=False),
    # [source id, count] for labels that match no prediction.
    sa.Column("waiting", sa.JSON, nullable=False),
)

alerts = sa.Table(
    "alerts",
    metadata,
    # Alerts are ordered by number, which no jump of the clock can upset.
    sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("id", sa.Text, nullable=False, unique=True),
    # An alert outlives its model's history, so it keeps the name as well.
    sa.Column("model_id", sa.Integer, nullable=False, index=True),
    sa.Column("model", sa.Text, nullable=False),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("key", sa.Text, nullable=False),
    sa.Column("metric", sa.Text),
    sa.Column("opened_at", Moment, nullable=False),
    sa.Column("summary", sa.Text, nullable=False),
    sa.Column("details", sa.JSON, nullable=False),
    sa.Column("facts", sa.JSON, nullable=False),
    sa.Column("resolved_at", Moment, index=True),
    sa.Column("resolution", sa.Text),
    sa.Column("dismissed", sa.Boolean, nullable=False),
    sa.Column("acked_at", Moment),
    sa.Column("told", sa.JSON, nullable=False),
    sa.Column("notified_at", Moment),
    sa.Column("acked_by", sa.Text),
    sa.Column("ack_reason", sa.Text),
    sa.Column("opened_as", sa.Text),
)

silences = sa.Table(
    "silences",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("model", sa.Text),
    sa.Column("kind", sa.Text),
    sa.Column("alert_id", sa.Text),
    sa.Column("reason", sa.Text, nullable=False),
    sa.Column("created_at", Moment, nullable=False),
    sa.Column("ends_at", Moment, nullable=False),
    sa.Column("lifted_at", Moment),
    sa.Column("by", sa.Text),
    sqlite_autoincrement=True,
)

# Who did what. Like `configs`, it goes by the model's name, and so outlives the model's history.
log = sa.Table(
    "log",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("at", Moment, nullable=False),
    sa.Column("model", sa.Text),
    sa.Column("event", sa.Text, nullable=False),
    sa.Column("by", sa.Text),
    sa.Column("text", sa.Text, nullable=False),
    sa.Column("recorded_at", Moment, nullable=False),
    # Set where it had to wait for a run to finish writing, so that it is stored once.
    sa.Column("queued_as", sa.Text),
    sa.Index("log_by_model", "model", "at"),
)

# The settings that each model last ran with, and under an empty name those of the top level. Secrets are masked.
configs = sa.Table(
    "configs", metadata, sa.Column("model", sa.Text, primary_key=True), sa.Column("settings", sa.JSON, nullable=False)
)

# Each file of the config as it was last read, for when it is wrong: see `config.layout.FileRecord`.
config_files = sa.Table(
    "config_files",
    metadata,
    sa.Column("path", sa.Text, primary_key=True),
    sa.Column("models", sa.JSON, nullable=False),
    sa.Column("channels", sa.JSON, nullable=False),
)

judgements = sa.Table(
    "judgements",
    metadata,
    sa.Column("model_id", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("judged_at", Moment, nullable=False),
    # Digests of the tallies and config that were judged, and of the circumstances.
    sa.Column("data", sa.Text, nullable=False),
    sa.Column("occasion", sa.Text, nullable=False),
)

# Each day under a floor.
breaches = sa.Table(
    "breaches",
    metadata,
    sa.Column("model_id", sa.Integer, nullable=False),
    sa.Column("day", sa.Date, nullable=False),
    sa.Column("floor", sa.Text, nullable=False),
    sa.Column("metric", sa.Text, nullable=False),
    sa.Column("value", sa.Double, nullable=False),
    *(sa.Column(name, sa.Double) for name in ("min", "max", "threshold")),
    *(sa.Column(name, sa.Text) for name in ("class", "segment_column", "segment")),
    *(sa.Column(name, sa.Double, nullable=False) for name in ("tp", "fp", "fn", "tn")),
    sa.Index("breaches_by_day", "model_id", "day"),
)

notices = sa.Table(
    "notices",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("channel", sa.Text, nullable=False),
    sa.Column("event", sa.Text, nullable=False),
    sa.Column("alert_id", sa.Text, nullable=False, index=True),
    sa.Column("alert", sa.JSON, nullable=False),
    sa.Column("created_at", Moment, nullable=False),
    # unsent, then sent or dropped.
    sa.Column("state", sa.Text, nullable=False, index=True),
    sa.Column("closed_at", Moment),
    sa.Column("attempts", sa.Integer, nullable=False),
    sa.Column("error", sa.Text),
    sa.Column("retry_at", Moment),
    sa.Column("settings", sa.Text),
    sa.Column("refused_at", Moment),
    sa.Column("final", sa.Boolean, nullable=False),
    sa.Column("reached", sa.JSON, nullable=False),
    sqlite_autoincrement=True,
)

# One row for each `reports` entry and channel.
mailings = sa.Table(
    "mailings",
    metadata,
    sa.Column("entry", sa.Text, primary_key=True),
    sa.Column("channel", sa.Text, primary_key=True),
    # Nothing that was due up to this time is still owed.
    sa.Column("settled_at", Moment, nullable=False),
    # When a report last went to only some of its recipients, and who they are.
    sa.Column("partly_sent", Moment),
    sa.Column("reached", sa.JSON, nullable=False),
)

# Pushed rows that no run has loaded yet. SQLite has them in a file of their own: see `Database.inbox`.
inbox = sa.Table(
    "inbox",
    metadata,
    sa.Column("number", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
    # By name, since a model has no id before its first run.
    sa.Column("model", sa.Text, nullable=False),
    sa.Column("role", sa.Text, nullable=False),
    sa.Column("token", sa.Text, nullable=False),
    sa.Column("size", sa.Integer, nullable=False),
    sa.Column("rows", sa.LargeBinary, nullable=False),
    sa.Index("inbox_by_model", "model", "role", "number", "size"),
    sqlite_autoincrement=True,
)
