# Written by `monitor demo`, which replaces this folder's data each time. All of it is simulated.
models:
  card-fraud:
    predictions:
      path: payments.parquet
      columns: {id: payment_id, timestamp: scored_at, score: p_fraud}
    labels:
      - path: reviews.csv           # analysts' verdicts on what was reviewed, within a day or two
        columns: {id: payment_id, label: verdict, labelled_at: reviewed_at}
      - path: chargebacks.csv       # the frauds that got through, weeks later
        columns: {id: payment_id, labelled_at: received_at}
        every_row: positive
    threshold: 0.7                  # from here a payment goes to review,
    blocked: 0.99                   # and from here it is blocked, so that its outcome is never seen,
    holdout: {column: let_through, rate: 0.2}   # but for a random fifth
    thresholds: [0.5, 0.9]
    unlabelled: negative            # no word of fraud means legitimate
    segments: [country, channel]
    costs: {fp: 5, fn: amount}
    floors:
      - {metric: recall, min: 0.80}
      - {metric: precision, min: 0.60}

  spam:
    predictions:
      path: mail.csv
    threshold: 0.5
    thresholds: [0.8]
    floors:
      - {metric: recall, min: 0.90}
      - {metric: precision, min: 0.90}
