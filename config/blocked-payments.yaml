# Flagged payments are blocked, and a blocked payment never charges back. Counted plainly, every block
# would look like a mistake. So production lets a random 2% of them through, and logs which.
# Each of those stands for 50; the other blocked payments are shown as unlabelled.
models:
  payments:
    predictions:
      path: payments/*.csv             # payment_id, timestamp, score, amount, let_through
      columns: {id: payment_id}
    labels:
      path: chargebacks/*.csv          # payment_id, received_at
      columns: {id: payment_id, labelled_at: received_at}
      every_row: positive
    threshold: 0.8
    blocked: 0.8                       # the score from which production blocks
    holdout: {column: let_through, rate: 0.02}
    unlabelled: negative               # went through and never charged back: legitimate
    maturity_days: 60                  # the longest that a chargeback takes
    costs: {fp: 15, fn: amount}        # a good customer turned away; a fraud let through
    floors:
      - {metric: recall, min: 0.70}
      - {metric: precision, min: 0.50}
