"""A file's labels are indexed by their day, not their instant, so that those sorted by id are written in order."""

from alembic import op

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    op.drop_index("labels_by_file", "labels")
    op.create_index("labels_by_file", "labels", ["model_id", "lineage", "day_end"])
