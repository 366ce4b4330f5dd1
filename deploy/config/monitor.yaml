# The container has this folder at /data/config, read-only, and paths start here.
database: "${DATABASE_URL}"
output: ../reports
serve:
  password: "${MONITOR_PASSWORD}"

models:
  card-fraud:
    predictions: ../input/*.csv
    threshold: 0.5
    floors:
      - {metric: recall, min: 0.8}
