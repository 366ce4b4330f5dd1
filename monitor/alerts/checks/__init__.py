"""Checks for data that contradicts the config. A new check is one function, and one line in CHECKS."""

from monitor.alerts.checks.amounts import unpriced_currencies
from monitor.alerts.checks.blocking import (
    blocked_by_another,
    blocked_never_seen,
    holdout_disagrees,
    reviewed_by_another,
    unlabelled_action,
)
from monitor.alerts.checks.decisions import (
    flagged_never_seen,
    labels_copy_decisions,
    undecided_scores,
    unrelated_decisions,
)
from monitor.alerts.checks.ids import ambiguous_labels, overlapping_exports, shared_ids, unmatched_labels
from monitor.alerts.checks.problem import Check, Observed, Problem
from monitor.alerts.checks.reviews import scores_left_out
from monitor.alerts.checks.scores import scores_off_scale, scores_rank_backwards
from monitor.alerts.checks.unlabelled import labels_favour_riskiest, reports_taken_for_a_sample

CHECKS: tuple[Check, ...] = (
    shared_ids,
    overlapping_exports,
    ambiguous_labels,
    unmatched_labels,
    flagged_never_seen,
    undecided_scores,
    blocked_never_seen,
    unlabelled_action,
    holdout_disagrees,
    blocked_by_another,
    reviewed_by_another,
    reports_taken_for_a_sample,
    labels_favour_riskiest,
    unrelated_decisions,
    labels_copy_decisions,
    scores_off_scale,
    scores_rank_backwards,
    scores_left_out,
    unpriced_currencies,
)


def find_problems(observed: Observed) -> list[Problem]:
    return [problem for check in CHECKS for problem in check(observed)]
