"""What a team would write: every row into SQLite, then daily counts. Usage: FILE THRESHOLD..."""

import sqlite3
import sys

import pandas as pd

frame = pd.read_parquet(sys.argv[1])
with sqlite3.connect("script.db") as connection:
    frame.to_sql("predictions", connection, index=False)
    connection.execute("CREATE UNIQUE INDEX by_id ON predictions (id)")
    connection.execute("CREATE INDEX by_time ON predictions (timestamp)")
positive, days = frame["label"] == 1, frame["timestamp"].dt.floor("D")
print("day,threshold,tp,fp,fn,tn")
for threshold in sys.argv[2:]:
    flagged = frame["score"] >= float(threshold)
    cells = pd.DataFrame([]).assign(
        tp=flagged & positive, fp=flagged & ~positive, fn=~flagged & positive, tn=~flagged & ~positive
    )
    for day, *counts in cells.groupby(days).sum().itertuples():
        print(day.date(), threshold, *counts, sep=",")
