"""A prediction's own threshold and production's action, and the bounds of figures that blocking hides."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.add_column("predictions", sa.Column("threshold", sa.Double()))
    op.add_column("predictions", sa.Column("action", sa.Text()))
    money = ("amount_caught", "amount_missed", "amount_wrongly_flagged", "amount_recall", "cost")
    for figure in ("f1", "accuracy", "fpr", "fnr", *money):
        for end in ("low", "high"):
            op.add_column("daily_metrics", sa.Column(f"{figure}_{end}", sa.Double()))
