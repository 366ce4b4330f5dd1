"""Rows, tallies and the record of what was read."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

Key = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "runs",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("started_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("finished_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("problems", sa.Integer(), nullable=True),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "models",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("first_run_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("plan", sa.JSON(), nullable=False),
        sa.Column("readings", sa.JSON(), nullable=False),
        sa.Column("filled", sa.JSON(), nullable=False),
        sa.Column("segment_order", sa.JSON(), nullable=False),
        sa.Column("revision", sa.Integer(), nullable=False),
        sa.Column("restated_from", sa.Integer(), nullable=True),
        sa.Column("published_day", sa.Integer(), nullable=True),
        sa.Column("published_config", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("name"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "sources",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("model_id", sa.Integer(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("first_run", sa.Integer(), nullable=True),
        sa.Column("labels", sa.BigInteger(), nullable=False),
        sa.Column("error", sa.Text(), nullable=True),
        sa.Column("newest", sa.BigInteger(), nullable=True),
        sa.Column("added_run", sa.Integer(), nullable=True),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_sources_model_id"), "sources", ["model_id"], unique=False)
    op.create_table(
        "files",
        sa.Column("id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("model_id", sa.Integer(), nullable=False),
        sa.Column("source_id", sa.Integer(), nullable=False),
        sa.Column("path", sa.Text(), nullable=False),
        sa.Column("reading", sa.Text(), nullable=False),
        sa.Column("lineage", sa.Integer(), nullable=False),
        sa.Column("stamp", sa.Text(), nullable=True),
        sa.Column("length", sa.BigInteger(), nullable=True),
        sa.Column("head", sa.Text(), nullable=True),
        sa.Column("digest", sa.Text(), nullable=True),
        sa.Column("cursor", sa.Text(), nullable=True),
        sa.Column("last_line", sa.BigInteger(), nullable=False),
        sa.Column("bad", sa.BigInteger(), nullable=False),
        sa.Column("error", sa.Text(), nullable=True),
        sa.Column("run", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(op.f("ix_files_model_id"), "files", ["model_id"], unique=False)
    op.create_table(
        "readings",
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("settings", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("digest"),
    )
    op.create_table(
        "rejects",
        sa.Column("file_id", sa.Integer(), nullable=False),
        sa.Column("line", sa.BigInteger(), nullable=True),
        sa.Column("reason", sa.Text(), nullable=False),
    )
    op.create_index(op.f("ix_rejects_file_id"), "rejects", ["file_id"], unique=False)
    op.create_table(
        "arrivals",
        sa.Column("source_id", sa.Integer(), nullable=False),
        sa.Column("hour", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("source_id", "hour"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "predictions",
        sa.Column("model_id", sa.Integer(), nullable=False),
        sa.Column("utc_day", sa.Integer(), nullable=False),
        sa.Column("id", Key, nullable=False),
        sa.Column("ts", sa.BigInteger(), nullable=False),
        sa.Column("run", sa.Integer(), nullable=False),
        sa.Column("lineage", sa.Integer(), nullable=False),
        sa.Column("score", sa.Double(), nullable=True),
        sa.Column("predicted", sa.Text(), nullable=True),
        sa.Column("amount", sa.Double(), nullable=True),
        sa.Column("weight", sa.Double(), nullable=True),
        sa.Column("let_through", sa.Boolean(), nullable=True),
        sa.Column("segments", sa.Text(), nullable=True),
        sa.Column("label", sa.Text(), nullable=True),
        sa.Column("labelled_at", sa.BigInteger(), nullable=True),
        sa.Column("known_at", sa.BigInteger(), nullable=True),
        sa.Column("label_ts", sa.BigInteger(), nullable=True),
        sa.Column("label_run", sa.Integer(), nullable=True),
        sa.PrimaryKeyConstraint("model_id", "utc_day", "id"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "labels",
        sa.Column("model_id", sa.Integer(), nullable=False),
        sa.Column("id", Key, nullable=False),
        sa.Column("labelled_at", sa.BigInteger(), nullable=False),
        sa.Column("label", Key, nullable=False),
        sa.Column("day_end", sa.BigInteger(), nullable=False),
        sa.Column("known_at", sa.BigInteger(), nullable=True),
        sa.Column("weight", sa.Double(), nullable=True),
        sa.Column("run", sa.Integer(), nullable=False),
        sa.Column("source_id", sa.Integer(), nullable=False),
        sa.Column("lineage", sa.Integer(), nullable=False),
        sa.Column("utc_day", sa.Integer(), nullable=True),
        sa.PrimaryKeyConstraint("model_id", "id", "labelled_at", "label"),
        sqlite_with_rowid=False,
    )
    op.create_index("labels_by_prediction", "labels", ["model_id", "utc_day", "id"], unique=False)
    op.create_table(
        "tallies",
        sa.Column("model_id", sa.Integer(), nullable=False),
        sa.Column("grouped_by", Key, nullable=False),
        sa.Column("day", sa.Integer(), nullable=False),
        sa.Column("value", Key, nullable=False),
        sa.Column("band", sa.Double(), nullable=False),
        sa.Column("decision", sa.Integer(), nullable=False),
        sa.Column("label", sa.Integer(), nullable=False),
        sa.Column("n", sa.BigInteger(), nullable=False),
        sa.Column("weight", sa.Double(), nullable=False),
        sa.Column("weight2", sa.Double(), nullable=False),
        sa.Column("amount", sa.Double(), nullable=False),
        sa.Column("amount2", sa.Double(), nullable=False),
        sa.Column("score", sa.Double(), nullable=False),
        sa.Column("score2", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("model_id", "grouped_by", "day", "value", "band", "decision", "label"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "days",
        sa.Column("model_id", sa.Integer(), nullable=False),
        sa.Column("day", sa.Integer(), nullable=False),
        sa.Column("newest", sa.BigInteger(), nullable=False),
        sa.Column("frozen_plan", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("model_id", "day"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "daily_metrics",
        sa.Column("model", sa.Text(), nullable=False),
        sa.Column("day", sa.Date(), nullable=False),
        sa.Column("segment", sa.Text(), nullable=True),
        sa.Column("class", sa.Text(), nullable=True),
        sa.Column("threshold", sa.Double(), nullable=True),
        sa.Column("live", sa.Boolean(), nullable=False),
        sa.Column("tp", sa.Double(), nullable=True),
        sa.Column("fp", sa.Double(), nullable=True),
        sa.Column("fn", sa.Double(), nullable=True),
        sa.Column("tn", sa.Double(), nullable=True),
        sa.Column("unlabelled", sa.BigInteger(), nullable=True),
        sa.Column("unscored", sa.BigInteger(), nullable=True),
        sa.Column("volume", sa.BigInteger(), nullable=True),
        sa.Column("flagged", sa.BigInteger(), nullable=True),
        sa.Column("precision", sa.Double(), nullable=True),
        sa.Column("recall", sa.Double(), nullable=True),
        sa.Column("f1", sa.Double(), nullable=True),
        sa.Column("accuracy", sa.Double(), nullable=True),
        sa.Column("fpr", sa.Double(), nullable=True),
        sa.Column("fnr", sa.Double(), nullable=True),
        sa.Column("baseline_accuracy", sa.Double(), nullable=True),
        sa.Column("precision_low", sa.Double(), nullable=True),
        sa.Column("precision_high", sa.Double(), nullable=True),
        sa.Column("recall_low", sa.Double(), nullable=True),
        sa.Column("recall_high", sa.Double(), nullable=True),
        sa.Column("amount_caught", sa.Double(), nullable=True),
        sa.Column("amount_missed", sa.Double(), nullable=True),
        sa.Column("amount_wrongly_flagged", sa.Double(), nullable=True),
        sa.Column("amount_recall", sa.Double(), nullable=True),
        sa.Column("cost", sa.Double(), nullable=True),
        sa.Column("recall_estimate", sa.Double(), nullable=True),
        sa.Column("recall_estimate_low", sa.Double(), nullable=True),
        sa.Column("recall_estimate_high", sa.Double(), nullable=True),
        sa.Column("precision_estimate", sa.Double(), nullable=True),
        sa.Column("precision_estimate_low", sa.Double(), nullable=True),
        sa.Column("precision_estimate_high", sa.Double(), nullable=True),
        sa.Column("upper_bound", sa.Boolean(), nullable=True),
        sa.Column("provisional", sa.Boolean(), nullable=False),
    )
    op.create_index("daily_metrics_by_day", "daily_metrics", ["model", "day"], unique=False)
