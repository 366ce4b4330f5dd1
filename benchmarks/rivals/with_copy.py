"""A bare COPY of a CSV file, in the key's order, into a keyed PostgreSQL table. Usage: FILE URL"""

import sys
from pathlib import Path

import psycopg

with psycopg.connect(sys.argv[2]) as connection, Path(sys.argv[1]).open("rb") as file:
    connection.execute(
        'CREATE TABLE predictions (day date, id text COLLATE "C", ts timestamp, score float8, label int, '
        "PRIMARY KEY (day, id))"
    )
    with connection.cursor().copy("COPY predictions FROM STDIN (FORMAT csv, HEADER)") as copy:
        while chunk := file.read(1 << 20):
            copy.write(chunk)
