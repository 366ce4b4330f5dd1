"""Whole simulated businesses, played through the commands. `python -m benchmarks.truth` plays more, day by day."""

import numpy as np
import pytest

from benchmarks.business import FLOOR, Business, date, random_traits
from benchmarks.truth import Team


def play(folder, traits, seed, every=12):
    return Team(Business(frozenset(traits), seed, 60, 72, incident_day=62, frauds=80, good=500), folder).play(every)


def check_figures(team):
    """The figures of one business are not independent, so a few may miss together."""
    told = [figure for figure in team.figures if figure.kind]
    assert len(told) >= 0.9 * len(team.figures) > 20
    assert np.mean([figure.holds for figure in told]) >= 0.85, [figure for figure in told if not figure.holds]
    assert all(figure.holds for figure in told if figure.kind in ("bounds", "exact"))


@pytest.mark.parametrize(
    "traits",
    [
        "holdout, shadow, late labels, currencies",
        "holdout, rules, in place",
        "review, row threshold, low scores, retrain, wave",
        "weighted sample, late labels",
        "monitor sample",
    ],
)
def test_a_healthy_business_is_told_the_truth_and_left_in_peace(tmp_path, traits):
    team = play(tmp_path, traits.split(", "), seed=1)
    check_figures(team)
    recalls = [each for each in team.figures if (each.metric, each.country) == ("recall", None)]
    assert max(each.high - each.low for each in recalls) < 0.25
    assert team.alerts() == [] and team.states[-1] == "ok"


@pytest.mark.parametrize("seed", [11, 12])
def test_so_is_one_with_random_traits(tmp_path, seed):
    team = play(tmp_path, random_traits(seed), seed)
    check_figures(team)
    assert team.alerts() == []


def test_bounds_that_span_the_floor_are_neither_health_nor_an_alert(tmp_path):
    team = play(tmp_path, ["no holdout", "rules"], seed=1)
    check_figures(team)
    recalls = [each for each in team.figures if (each.metric, each.country) == ("recall", None)]
    assert all(each.kind == "bounds" and each.low < FLOOR < each.high for each in recalls)
    assert team.alerts() == [] and set(team.states) == {"unknown"}


@pytest.mark.parametrize(
    ("traits", "kind", "named"),
    [
        ("drop, holdout, shadow", "floor", "Recall"),
        ("dead segment, review", "flag_rate", "US"),
        ("silent segment, holdout, retrain", "no_data", "US"),
    ],
)
def test_an_incident_is_told_once_it_has_begun(tmp_path, traits, kind, named):
    team = play(tmp_path, traits.split(", "), seed=1, every=6)
    assert team.states[0] == "ok" and team.states[-1] == "alert"
    (alert,) = (each for each in team.alerts() if each["kind"] == kind)
    assert named in alert["summary"] and alert["opened_at"] > date(62)


class OnlyBlocksAreFlags(Business):
    """So reviews count among the approvals, and their prompt verdicts beside the late chargebacks."""

    def model(self):
        self.rows["flagged"] = self.rows.decision == "block"
        return super().model() | {"flagged": ["block"], "floors": []}


def test_a_holdout_does_not_borrow_the_delay_of_labels_that_come_sooner(tmp_path):
    business = OnlyBlocksAreFlags(frozenset(["holdout", "late labels"]), 1, 70, 70, frauds=150, good=500)
    team = Team(business, tmp_path)
    team.run_on(70)
    team.look(56, 69)
    whole = [figure for figure in team.figures if figure.country is None]
    assert len(whole) == 4 and all(figure.kind == "estimate" and figure.holds for figure in whole), whole


def test_late_labels_of_a_holdout_are_not_expected_where_rules_blocked_good_payments(tmp_path):
    """Nearly all that the model would block is fraud, and nearly none of what only a rule would."""
    business = Business(frozenset(["holdout", "late labels", "rules"]), 2)
    team = Team(business, tmp_path)
    team.run_on(100)
    (row,) = team.rows("metrics", "--total", "--from", date(72), "--to", date(99))
    assert row["recall_estimate"] == pytest.approx(business.truth(72, 99)["recall"], abs=0.01)
