import json
from pathlib import Path

import psycopg
import pytest

from tests.reports.reading import days_of_counts
from tests.site import Site, day_of_counts

DASHBOARD = json.loads((Path(__file__).parents[2] / "config/grafana.json").read_text())
# What Grafana puts in place of its variables and macro.
FILLED = {
    "${model:sqlstring}": "'fraud'",
    "${class:sqlstring}": "'(all)'",
    "$__timeFilter(day)": "day BETWEEN '2026-02-01T00:00:00Z' AND '2026-04-01T00:00:00Z'",
}


def test_each_query_of_the_dashboard_runs_on_daily_metrics(tmp_path, postgres_url):
    site = Site(tmp_path, postgres_url)
    site.configure(thresholds=[0.85])
    today = day_of_counts("2026-03-03", tp=5, at="01:00")
    site.write("predictions/a.csv", days_of_counts("2026-03-01", 2, tp=7, fp=1, fn=3, tn=9) + today)
    site.run("2026-03-03T06:00")
    queries = {panel["title"]: panel["targets"][0]["rawSql"] for panel in DASHBOARD["panels"]}
    queries |= {each["name"]: each["query"] for each in DASHBOARD["templating"]["list"] if each["type"] == "query"}
    answers = {}
    with psycopg.connect(postgres_url) as connection:
        for title, sql in queries.items():
            for name, value in FILLED.items():
                sql = sql.replace(name, value)
            answers[title] = connection.execute(sql).fetchall()
    assert all(answers.values())
    assert (answers["model"], answers["class"], answers["Predictions"]) == ([("fraud",)], [("(all)",)], [(45,)])
    assert answers["Recall, final days"] == [(pytest.approx(0.7),)]
    assert [row[1:] for row in answers["Recall"]] == [(0.7, None, None), (0.7, None, None), (None, None, 1)]
    assert [row[:3] for row in answers["Tracked thresholds, final days"]] == [(0.5, 0.7, 0.875), (0.85, 0.7, 1)]
