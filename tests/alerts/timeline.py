"""A site whose channels all end at one receiver, and a calendar that starts on a Monday."""

from datetime import date, timedelta

from tests.site import day_of_counts

RECALL = {"metric": "recall", "min": 0.8}
MONDAY = date(2026, 3, 2)


def on(day):
    return MONDAY + timedelta(days=day)


def at(day, time="06:00"):
    return f"{on(day)}T{time}"


def unlabelled(rows):
    return [{name: value for name, value in row.items() if name != "label"} for row in rows]


class Timeline:
    def __init__(self, site, receiver):
        self.site, self.receiver = site, receiver
        receiver.take()
        self.configure(floors=[RECALL])

    def configure(self, channels=("pager",), top=None, **model):
        hooks = {name: {"type": "webhook", "url": f"{self.receiver.url}/{name}"} for name in channels}
        self.site.configure({"channels": hooks} | (top or {}), **model)

    def cases(self, day, caught=95, **columns):
        """100 positives, and the same number flagged whatever the recall."""
        return day_of_counts(on(day), tp=caught, fp=110 - caught, fn=100 - caught, tn=caught, **columns)

    def predict(self, *days, caught=95, labelled=True, folder="predictions"):
        rows = [row for day in days for row in self.cases(day, caught, origin=folder)]
        self.site.write(f"{folder}/{days[0]}.csv", rows if labelled else unlabelled(rows))
        return rows

    def run(self, day, time="06:00", code=0):
        """Every message that the run sent, as `channel event kind`."""
        self.output = self.site.run(at(day, time), code).stdout
        requests, self.messages = list(self.receiver.accepted), self.receiver.take()
        return sorted(f"{r.path[1:]} {r.json['event']} {r.json['kind']}" for r in requests)

    def start(self):
        """A first run before any data, since `no_data` never counts from earlier than that."""
        assert self.run(0, "00:00") == []

    def day(self, day, caught=95, code=0):
        """A day's predictions, and the run on the next morning."""
        self.predict(day, caught=caught)
        return self.run(day + 1, code=code)

    def call(self, *arguments, day, time="06:30", code=0):
        return self.site.call(*arguments, "--now", at(day, time), code=code)

    def alerts(self):
        return [(row["kind"], row["state"]) for row in self.site.list("alerts")]
