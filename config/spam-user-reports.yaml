# A spam filter whose only labels are its users' "spam" and "not spam" buttons. Users report mistakes
# and nothing else, so the filter's decision stands until a report overturns it.
# Most mistakes are never reported: the ratios are upper bounds, good for seeing a change and too kind
# as a level. Set floors just under their usual values. For true figures and threshold advice, see
# spam-reviewed-sample.yaml.
models:
  spam:
    predictions:
      path: mail/*.csv                 # message_id, timestamp, score, folder
      columns: {id: message_id, predicted: folder}
    labels:
      - path: reported-spam/*.csv      # message_id, reported_at
        columns: {id: message_id, labelled_at: reported_at}
        every_row: positive
      - path: reported-not-spam/*.csv
        columns: {id: message_id, labelled_at: reported_at}
        every_row: negative
    threshold: 0.5
    flagged: [junk, quarantine]        # any other folder counts as delivered
    unlabelled: as_predicted
    maturity_days: 7                   # hardly anyone reports older mail
    floors:
      - {metric: recall, min: 0.95}
      - {metric: precision, min: 0.98}
