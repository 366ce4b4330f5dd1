"""The log of who did what, with the acknowledgements and silences that came before it."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"

EARLIER = """
INSERT INTO log ("at", recorded_at, model, event, text)
SELECT acked_at, acked_at, model, 'ack', 'Acknowledged ' || id || '.' FROM alerts WHERE acked_at IS NOT NULL
UNION ALL
SELECT created_at, created_at, model, 'silence', 'Silence ' || id || ': ' || reason FROM silences
UNION ALL
SELECT lifted_at, lifted_at, model, 'lift', 'Lifted silence ' || id || '.' FROM silences WHERE lifted_at IS NOT NULL
"""


def upgrade() -> None:
    op.add_column("alerts", sa.Column("acked_by", sa.Text()))
    op.add_column("alerts", sa.Column("ack_reason", sa.Text()))
    op.add_column("silences", sa.Column("by", sa.Text()))
    op.add_column("runs", sa.Column("failure", sa.Text()))
    op.create_table(
        "log",
        sa.Column("id", sa.Integer(), primary_key=True),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("model", sa.Text()),
        sa.Column("event", sa.Text(), nullable=False),
        sa.Column("by", sa.Text()),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("recorded_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("queued_as", sa.Text()),
    )
    op.create_index("log_by_model", "log", ["model", "at"])
    op.create_table(
        "configs", sa.Column("model", sa.Text(), primary_key=True), sa.Column("settings", sa.JSON(), nullable=False)
    )
    op.execute(EARLIER)
