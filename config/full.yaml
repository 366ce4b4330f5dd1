# Every section. docs/config.md lists every key. Relative paths start at this file's folder,
# and ${NAME} reads the environment.
database: postgresql://monitor:${DATABASE_PASSWORD}@db.example.com/monitor   # default: sqlite:///monitor.db
timezone: Europe/Berlin                # where a day starts and ends
schedule: "0 * * * *"                  # when `monitor serve` runs the pipeline
output: reports                        # index.html and a report for each model
report_url: https://monitor.example.com/   # for links in messages
heartbeat: ${HEARTBEAT_URL}            # called after each run, so that something notices if runs stop
serve: {host: 127.0.0.1, port: 8080, password: "${PAGES_PASSWORD}"}

models:
  card-fraud:
    predictions:
      path: scores/*.parquet
      columns:
        id: txn_id
        timestamp: scored_at
        score: p_fraud
        amount: amount_eur
        action: final_decision         # what production did, after its rules
      where: {model: card-fraud}       # the log holds several models
      stale_after: 6h                  # quiet for longer opens a no_data alert
    labels:
      - path: reviews/*.csv            # analysts' verdicts on what was reviewed
        columns: {id: txn_id, label: verdict, labelled_at: reviewed_at}
        date_format: "%d.%m.%Y %H:%M"
      - url: postgresql://monitor:${WAREHOUSE_PASSWORD}@warehouse.example.com/payments
        table: chargebacks
        cursor: loaded_at              # read only what is new
        columns: {id: txn_id, labelled_at: loaded_at}
        every_row: positive            # a list of chargebacks has no label column
    threshold: {2026-01-01: 0.8, 2026-06-01: 0.7}   # the live one, by the day it went live
    thresholds: [0.5, 0.95]            # others to track
    flagged: [review, block]           # the actions that count as flagged
    blocked: [block]                   # those that hide the outcome,
    holdout: {column: let_through, rate: 0.05}   # but for a random share that is let through
    unlabelled: negative               # no word of fraud means legitimate
    maturity_days: 90                  # how long labels keep arriving; default: learned from them
    keep_days: 400                     # then rows are dropped, and their tallies kept
    segments: [country, version]
    costs: {fp: 5, fn: amount}         # a review costs 5, a missed fraud its amount
    runbook: https://wiki.example.com/card-fraud
    notify: [team]                     # for alerts other than floors
    floors:
      - {metric: recall, min: 0.80, notify: [on-call, team]}
      - {metric: amount_recall, min: 0.85, notify: [team]}
      - {metric: precision, min: 0.90, threshold: 0.95, notify: [chat]}
      - {metric: fpr, max: 0.01, notify: [chat]}
      - {metric: recall, min: 0.60, each: country}
      - {metric: recall, min: 0.75, segment: {country: DE}, page: every_breach, notify: [bot]}

  login-risk:                          # scores from 0 to 999, and the decision that production took
    predictions:
      path: s3://risk-logs/logins/*.jsonl.gz
      columns: {predicted: action, label: outcome}
    score_range: [0, 999]
    threshold: 700
    flagged: [block, challenge]
    positive: [takeover]
    negative: [owner]

  ticket-router:                       # more than two classes
    predictions: tickets/*.csv
    classes: [billing, fraud, other]
    floors:
      - {metric: accuracy, min: 0.85}
      - {metric: recall, min: 0.90, class: fraud}

smtp:
  host: smtp.example.com
  security: starttls                   # or tls, none
  from: monitor@example.com
  username: monitor
  password: ${SMTP_PASSWORD}

channels:
  on-call: {type: pagerduty, routing_key: "${PAGERDUTY_KEY}"}
  team: {type: email, to: [risk@example.com]}
  chat: {type: slack, url: "${SLACK_WEBHOOK_URL}"}
  bot: {type: webhook, url: "https://bot.example.com/alerts", secret: "${WEBHOOK_SECRET}"}
  prometheus: {type: alertmanager, url: "http://alertmanager.example.com:9093"}
  phone: {type: apprise, url: "ntfys://ntfy.example.com/risk"}

reports:
  - {schedule: "0 8 * * mon", to: [team], days: 30}
