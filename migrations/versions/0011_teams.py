"""What each file of the config last said, and the name that an alert's model had before it was renamed."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    op.add_column("alerts", sa.Column("opened_as", sa.Text()))
    op.create_table(
        "config_files",
        sa.Column("path", sa.Text(), primary_key=True),
        sa.Column("models", sa.JSON(), nullable=False),
        sa.Column("channels", sa.JSON(), nullable=False),
    )
