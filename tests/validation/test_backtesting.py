import numpy as np
import pytest

import minrisk as mr

pytestmark = pytest.mark.filterwarnings("ignore:Possible target leakage", "ignore:.*hardly checked")

LOSS = mr.Loss({"discharge": {"well": 0, "ill": 100}, "treat": {"well": 100, "ill": 0}})
ILL = np.arange(60) % 2 == 0
HEALTH = np.where(ILL, "ill", "well")


def test_only_the_rows_in_doubt_buy_and_only_the_test_that_tells():
    # The sign settles the first 40 rows. The scan settles any row, and the swab none.
    sign = np.where(np.arange(60) < 40, HEALTH, "unclear")
    rows = {"sign": sign, "scan": ILL, "swab": np.arange(60) % 4 < 2, "health": HEALTH}
    result = mr.backtest(rows, "health", LOSS, prices={"scan": 15, "swab": 12}, folds=5, smoothing=0.01)
    assert result.bought == pytest.approx({"scan": 1 / 3, "swab": 0})
    assert (result.cost, result.spent) == pytest.approx((5, 5))
    assert result.comparison["everything"][:2] == pytest.approx((27, 22))
    nothing = mr.evaluate(rows, "health", LOSS, features=["sign"], folds=5, smoothing=0.01)
    assert result.comparison["nothing"].cost == pytest.approx(nothing.cost)


def test_a_blank_result_is_paid_for_and_leads_to_the_next_test_at_its_group_s_price():
    rows = {
        "cheap": [None if row < 12 else ill for row, ill in enumerate(ILL.tolist())],
        "dear": 10.0 * ILL + np.arange(60) / 60,
    }
    prices = mr.Prices({"cheap": 10, "dear": 20}, groups={"blood": {"cheap": 1, "dear": 11}})
    result = mr.backtest(rows, HEALTH, LOSS, prices=prices, folds=3, smoothing=0.01)
    assert result.bought == pytest.approx({"cheap": 1, "dear": 0.2})
    assert result.cost == pytest.approx(10 + 0.2 * 11)


def test_advice_from_overfitted_noise_loses_and_says_so():
    noise = (
        np.random.default_rng(0).normal(size=(15, 3)).repeat(2, axis=0)
    )  # Each row is once ill and once well.
    with pytest.warns(mr.MinriskWarning, match="buying nothing only 50"):
        result = mr.backtest(
            noise, HEALTH[:30], LOSS, prices=dict.fromkeys(range(3), 2), folds=3, covariance="full"
        )
    assert result.spent > 0


def test_the_stakes_of_each_row_decide_whether_it_buys():
    loss = mr.Loss({"discharge": {"well": 0, "ill": "stake"}, "treat": {"well": "stake", "ill": 0}})
    rows = {"scan": ILL, "stake": np.where(np.arange(60) < 15, 100, 1)}
    result = mr.backtest(rows, HEALTH, loss, prices={"scan": 10}, ignore="stake", folds=3, method="gaussian")
    assert result.bought == pytest.approx({"scan": 0.25})
    with pytest.raises(mr.InputError, match="'stake', which has a price"):
        mr.backtest(rows, HEALTH, loss, prices={"stake": 1}, method="gaussian")
    with pytest.raises(mr.InputError, match="Nothing is left to buy"):
        mr.backtest(rows, HEALTH, loss, prices={"scan": 1}, known="scan", method="gaussian")


def test_the_strategy_and_the_panel_buy_two_tests_that_pay_only_together():
    first, second = np.arange(120) % 2 == 0, np.arange(120) % 4 < 2
    rows = {"first": first, "second": second, "noise": np.arange(120) % 8 < 4}
    health = np.where(first == second, "ill", "well")
    prices = {"first": 12, "second": 13, "noise": 14}
    with pytest.warns(mr.MinriskWarning, match="buying everything only 39"):
        result = mr.backtest(rows, health, LOSS, prices=prices, folds=2, method="network")
    assert result.strategy.bought == pytest.approx({"first": 1, "second": 1, "noise": 0})
    assert (result.strategy.cost, result.comparison["best panel"].cost) == pytest.approx((25, 25))
    assert result.strategy.comparison["advice"].difference == pytest.approx(result.cost - 25)
    assert result.comparison["strategy"].difference == pytest.approx(25 - result.cost)


def test_the_default_method_is_that_of_fit_and_folds_may_go_by_time():
    rows = {"scan": ILL, "day": np.arange(60)}
    result = mr.backtest(rows, HEALTH, LOSS, prices={"scan": 10}, folds=2, time="day")
    assert (result.cost, result.strategy.cost) == pytest.approx((10, 10))
