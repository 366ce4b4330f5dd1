"""A prediction's currency. Refunds now count by their size, so a model that has stored some is counted again."""

import sqlalchemy as sa
from alembic import op

revision = "0013"
down_revision = "0012"


def upgrade() -> None:
    op.add_column("predictions", sa.Column("currency", sa.Text()))
    models = sa.table("models", sa.column("id"), sa.column("plan", sa.JSON))
    rows = sa.table("predictions", sa.column("model_id"), sa.column("amount"))
    has_refunds = sa.exists().where(rows.c.model_id == models.c.id, rows.c.amount < 0)
    for model_id, plan in op.get_bind().execute(sa.select(models).where(has_refunds)).all():
        op.execute(models.update().where(models.c.id == model_id).values(plan=plan | {"signed_amounts": True}))
