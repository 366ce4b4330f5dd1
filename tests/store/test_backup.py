"""The backup and restore commands of the manual, run as written."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests import servers
from tests.site import day_of_counts

MANUAL = (Path(__file__).parents[2] / "docs/deployment.md").read_text()


def follow_manual(site, pattern):
    [line] = re.findall(rf"^{pattern}.*", MANUAL, re.MULTILINE)
    if not shutil.which(line.split()[0]):
        pytest.skip(f"{line.split()[0]} is not installed")
    subprocess.run(
        line, shell=True, check=True, cwd=site.folder, env=os.environ | {"DATABASE_URL": site.database or ""}
    )


def test_a_restored_backup_is_whole_and_catches_up(each_site, request):
    site, floors = each_site, [{"metric": "recall", "min": 0.8}]
    site.configure(floors=floors)
    monday = site.write("predictions/monday.csv", day_of_counts("2026-03-02", 60, 10, 40, 90))
    site.run("2026-03-03")
    monday.unlink()
    before = site.list("metrics"), site.list("alerts")
    follow_manual(site, "pg_dump" if site.database else r"sqlite3 .*\.backup")
    site.call("forget", "fraud")
    if site.database:
        site.database = servers.new_database(request.getfixturevalue("postgres_server"))
        site.configure(floors=floors)
    follow_manual(site, "pg_restore" if site.database else r"sqlite3 .*\.restore")
    assert (site.list("metrics"), site.list("alerts")) == before
    site.write("predictions/tuesday.csv", day_of_counts("2026-03-03", 1, 2, 3, 4))
    site.run("2026-03-04")
    assert site.counts() == {"2026-03-02": (60, 10, 40, 90), "2026-03-03": (1, 2, 3, 4)}
