# The least that is worth running. Copy it to monitor.yaml, then: monitor run
models:
  fraud:
    # Files with the columns timestamp, score and label. An id column lets repeats be counted once.
    predictions: predictions/*.csv
    threshold: 0.5                     # a score at or above this is flagged
    floors:
      - {metric: recall, min: 0.80}    # with no channels, alerts show in `monitor status` and the reports
