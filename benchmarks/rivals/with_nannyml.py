"""Daily confusion counts by NannyML's fastest route. Usage: FILE THRESHOLD... Prints CSV."""

import sys

import nannyml
import pandas as pd

frame = pd.read_parquet(sys.argv[1], columns=["timestamp", "score", "label"])
cells = ["true_positive", "false_positive", "false_negative", "true_negative"]
print("day,threshold,tp,fp,fn,tn")
for threshold in sys.argv[2:]:
    decided = frame.assign(flagged=(frame["score"] >= float(threshold)).astype(int))
    calculator = nannyml.PerformanceCalculator(
        metrics=["confusion_matrix"],
        y_true="label",
        y_pred="flagged",
        y_pred_proba="score",
        problem_type="classification_binary",
        timestamp_column_name="timestamp",
        chunk_period="D",
    )
    # It must be fitted on reference data. A small slice keeps that cheap.
    calculator.fit(decided.head(10_000))
    result = calculator.calculate(decided).filter(period="analysis").to_df()
    for _, row in result.iterrows():
        print(row["chunk", "key"], threshold, *(int(row[cell, "value"]) for cell in cells), sep=",")
