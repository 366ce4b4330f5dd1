"""A database that a SQL source reads."""

import sqlalchemy as sa

from monitor.store.urls import engine_url


class Warehouse:
    def __init__(self, url, folder):
        self.url, self.engine = url, sa.create_engine(engine_url(url, folder), poolclass=sa.NullPool)

    def run(self, *statements):
        with self.engine.begin() as connection:
            for statement in statements:
                connection.exec_driver_sql(statement)

    def create(self, kind="bigint"):
        self.run(f"CREATE TABLE scores (id text, timestamp text, score real, loaded {kind})")

    def add(self, loaded, *ids, timestamp="2026-01-01"):
        loaded = "NULL" if loaded is None else repr(loaded)
        self.run("INSERT INTO scores VALUES " + ",".join(f"('{id}', '{timestamp}', 0.7, {loaded})" for id in ids))

    def insert(self, name, rows):
        with self.engine.begin() as connection:
            connection.execute(sa.table(name, *map(sa.column, rows[0])).insert(), rows)
