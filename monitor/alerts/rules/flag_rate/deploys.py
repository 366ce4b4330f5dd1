"""The latest deploy, after which the share flagged has to earn a baseline of its own."""

from monitor.evaluate.tallies import TallySource
from monitor.evaluate.versions import Change, eras, version_shares


def last_deploy(tallied: TallySource, first: int, today: int) -> Change | None:
    """A new version, or a new score scale that came with a threshold. Scores that move unannounced are a fault."""
    versions = version_shares(tallied, first, today)
    if len(versions) < 2 and not any(first < day <= today for day in tallied.plan.live_days):
        return None
    # One that came late in the day is too small a part of it to start an era, and yet is all of its last hours.
    earlier = version_shares(tallied, first, today - 1)
    if earlier and (new := [version for version in versions if version not in earlier]):
        return Change(today, new[0])
    return eras(tallied, first, today, lead=0).by_deliberate_changes().latest(today)
