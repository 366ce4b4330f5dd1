# A spam filter judged by people who review a random sample: 1 in 10 of what was flagged, and 1 in 50 of
# the rest. Each verdict carries the number of messages that it stands for (10 or 50) as its weight.
# Without weights, flagged mail would count five times too much and recall would look far too good.
# Intervals and alerts rest on the number of reviews, not on the weighted counts.
models:
  spam:
    predictions:
      path: mail/*.csv                 # message_id, timestamp, score
      columns: {id: message_id}
    labels:
      path: reviews/*.csv              # message_id, verdict (spam or ham), reviewed_at, one_in
      columns: {id: message_id, label: verdict, labelled_at: reviewed_at, weight: one_in}
    threshold: 0.5
    unlabelled: unknown                # the default: mail outside the sample is outside the four counts
    maturity_days: 3                   # reviews are done by then
    floors:
      - {metric: recall, min: 0.80}
      - {metric: precision, min: 0.90}
