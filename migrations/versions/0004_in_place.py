"""What is remembered of models that are counted in place."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "in_place",
        sa.Column("model_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("ledger", sa.JSON(), nullable=False),
        sa.Column("days", sa.JSON(), nullable=False),
        sa.Column("bad", sa.BigInteger(), nullable=False),
        sa.Column("waiting", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("model_id"),
    )
