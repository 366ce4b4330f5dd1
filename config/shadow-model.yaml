# Production approves, reviews and blocks on one model's score, while a second model only scores.
# Labels follow what production did, so both name it as `action`. Each is then measured on its own
# decisions, and `monitor compare live shadow` sets them side by side.
defaults:
  labels:
    - path: reviews/*.csv              # id, label, labelled_at
    - path: chargebacks/*.csv          # id, labelled_at
      every_row: positive
  flagged: [review, block]
  blocked: [block]                     # a blocked payment never shows whether it was fraud,
  holdout: {column: let_through, rate: 0.05}   # so a random 5% of them are let through
  unlabelled: negative

models:
  live:
    predictions:
      path: payments/*.csv             # id, timestamp, live_score, shadow_score, final_decision, let_through
      columns: {score: live_score, action: final_decision}
    threshold: 0.7
    floors:
      - {metric: recall, min: 0.80}
  shadow:
    predictions:
      path: payments/*.csv
      columns: {score: shadow_score, action: final_decision}
    threshold: 0.6
