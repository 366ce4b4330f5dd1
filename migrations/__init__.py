"""Alembic migrations, applied by the product itself."""
