import pytest

from tests.site import day_of_counts

FLOOR = "floors: [{metric: recall, min: 0.8}]"


class Company:
    """Teams a and b, each with a folder, a model and a webhook. The main file has one more webhook."""

    def __init__(self, site, bot, monkeypatch):
        self.site, self.bot = site, bot
        self.main()
        for team in "ab":
            monkeypatch.setenv(f"HOOK_{team.upper()}", f"{bot.url}/{team}")
            self.team(team)
            self.predict(team, 1, caught=50 if team == "a" else 95)

    def main(self, more=""):
        self.site.write(
            "monitor.yaml",
            f"database: {self.site.database or ''}\ninclude: teams/*/team.yaml\ndefaults: {{threshold: 0.5}}\n"
            f"channels: {{platform: {{type: webhook, url: '{self.bot.url}/platform'}}}}\n{more}",
        )

    def team(self, team, more="", name=None, url=None, predictions="scores/*.csv"):
        url = url or f"${{HOOK_{team.upper()}}}"
        return self.site.write(
            f"teams/{team}/team.yaml",
            f"channels:\n  hook-{team}: {{type: webhook, url: '{url}'}}\n"
            f"models:\n  {name or team}:\n    predictions: {predictions}\n    notify: hook-{team}\n    {FLOOR}\n"
            f"    {more}\n",
        )

    def predict(self, team, day, caught=95):
        rows = day_of_counts(f"2026-03-{day:02}", tp=caught, fn=100 - caught, tn=100)
        self.site.write(f"teams/{team}/scores/{day}.csv", rows)

    def run(self, *arguments, at="06:00", code=0):
        return self.site.call("run", "--now", f"2026-03-02T{at}", *arguments, code=code)

    def heard(self):
        """Since the last call: who, and the event, model and kind of each notice."""
        taken, self.bot.accepted = self.bot.accepted, []
        return sorted(
            (each.path.rpartition("/")[2], each.json["event"], each.json["model"], each.json["kind"]) for each in taken
        )

    def states(self):
        with self.site.open() as monitor:
            return {row["model"]: row["state"] for row in monitor.rows.status(now="2026-03-02T12:00").rows}

    def firing(self):
        return sorted((row["model"], row["kind"]) for row in self.site.list("alerts", "--open"))


@pytest.fixture
def company(site, bot, monkeypatch):
    return Company(site, bot, monkeypatch)


@pytest.fixture
def alerting(company):
    """After a first run, in which team a's floor has opened an alert."""
    company.run()
    assert company.heard() == [("a", "opened", "a", "floor")]
    return company
