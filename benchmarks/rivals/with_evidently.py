"""Daily confusion counts by Evidently's fastest route. Usage: FILE THRESHOLD... Prints CSV."""

import sys

import pandas as pd
from evidently.legacy.metrics import ClassificationConfusionMatrix
from evidently.legacy.pipeline.column_mapping import ColumnMapping
from evidently.legacy.report import Report

frame = pd.read_parquet(sys.argv[1], columns=["timestamp", "score", "label"])
mapping = ColumnMapping(target="label", prediction="flagged", task="classification")
print("day,threshold,tp,fp,fn,tn")
for day, rows in frame.groupby(frame["timestamp"].dt.floor("D")):
    for threshold in sys.argv[2:]:
        decided = pd.DataFrame({"label": rows["label"], "flagged": (rows["score"] >= float(threshold)).astype(int)})
        metric = ClassificationConfusionMatrix()
        Report(metrics=[metric]).run(reference_data=None, current_data=decided, column_mapping=mapping)
        (tn, fp), (fn, tp) = metric.get_result().current_matrix.values
        print(day.date(), threshold, tp, fp, fn, tn, sep=",")
