"""Money in several currencies, and refunds."""

import pytest
from pytest import approx

from tests.site import day_of_counts

NOW = "2026-03-02"
RATES = {"EUR": 1, "JPY": 0.005}
FLOORS = [{"metric": "amount_recall", "min": 0.05}, {"metric": "recall", "min": 0.1}]


def payments(day="2026-03-01"):
    """Each catch is worth 10 euros, and each miss 90."""
    caught = day_of_counts(day, tp=50, tn=20, amount=2000, currency="JPY")
    return caught + day_of_counts(day, fn=50, fp=5, amount=90, currency="eur")


def money(site):
    [row] = site.list("metrics", "--total", "--now", NOW)
    return row.get("amount_recall"), row.get("amount_missed"), row["cost"]


def run(site, code=0, now=NOW, **model):
    site.configure(floors=FLOORS, costs={"fp": 1, "fn": "amount"}, **model)
    return site.run(now, code=code).output


def test_currencies_give_no_money_figures_until_each_has_a_rate(each_site):
    site = each_site
    site.write("predictions/a.csv", payments())
    assert "amounts are in EUR, JPY" in (told := run(site, code=1)) and "`rates`" in told
    assert money(site) == (None, None, None) and site.counts() == {"2026-03-01": (50, 5, 50, 20)}
    assert "None is the cheapest: amounts are in" in site.call("thresholds", "--now", NOW).stdout
    assert "`rates` lacks JPY" in run(site, code=1, rates={"EUR": 1})
    assert money(site) == (None, None, None)

    run(site, rates=RATES)
    assert money(site) == approx((0.1, 4500, 4505))
    assert [alert["state"] for alert in site.list("alerts")] == ["resolved"]
    assert "counted again" in run(site, rates=RATES | {"JPY": 0.015})
    assert money(site)[0] == approx(0.25)


def test_cases_are_listed_in_their_own_currency_and_ordered_by_worth(site):
    site.write("predictions/a.csv", day_of_counts("2026-03-01", fn=1, amount=2000, currency="JPY") + payments())
    run(site, rates=RATES)
    missed = [(row["amount"], row["currency"]) for row in site.list("cases", "--kind", "missed", "--limit", 60)]
    assert missed == [(90, "eur")] * 50 + [(2000, "JPY")]


def test_one_currency_needs_no_rate_and_a_refund_counts_by_its_size(site):
    caught = day_of_counts("2026-03-01", tp=10, amount=110, currency="EUR")
    site.write("predictions/a.csv", caught + day_of_counts("2026-03-01", fn=10, amount=-40, currency=None))
    run(site)
    assert money(site) == approx((110 / 150, 400, 400))
    assert "`rates` lacks (empty)" in run(site, code=1, rates=RATES)
    run(site, rates=RATES | {"(empty)": 0.5})
    assert money(site)[1] == 200


def test_amounts_that_are_converted_already_can_leave_their_currency_unread(site):
    site.write("predictions/a.csv", payments())
    run(site, predictions={"path": "predictions/*.csv", "columns": {"currency": "none"}})
    assert money(site)[1] == 4500


def test_days_that_were_frozen_in_another_unit_are_not_added_to_converted_ones(site):
    kept = {"keep_days": 2, "maturity_days": 0}
    site.write("predictions/a.csv", payments("2026-02-01")[:70] + payments()[:70])
    run(site, **kept)
    assert "1 Feb 2026 had no rate for JPY" in run(site, code=1, rates=RATES, **kept)
    run(site, rates={"JPY": 1, "EUR": 200}, **kept)


@pytest.mark.parametrize("rates", [{}, {"EUR": 0}, {"EUR": "one"}, ["EUR"]])
def test_a_rate_is_a_positive_number(site, rates):
    assert "rates" in run(site, code=2, rates=rates)
