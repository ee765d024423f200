import math
import statistics

import numpy as np
import pandas as pd
import pytest

from lstm_signals.evaluation.performance import performance, periods_per_year, strategy_scores
from tests.evaluation.runs import hint, ledger_of
from tests.series import random_bars


def test_performance_matches_a_hand_calculation():
    close = pd.Series([100.0, 90, 99, 110, 121], pd.bdate_range("2020-01-06", periods=5, name="date"))
    ledger = ledger_of(close, [1, 1, 0, 0.5, 0.5], bps=0, cash=1000)
    returns = [-0.1, 0.1, 0, 0.05]
    growth, mean = 0.9 * 1.1 * 1.05, statistics.mean(returns)
    assert performance(ledger, periods=12) == pytest.approx(
        {
            "total_return": growth - 1,
            "cagr": growth**3 - 1,
            "sharpe": mean / statistics.stdev(returns) * math.sqrt(12),
            "sortino": mean / math.sqrt(0.1**2 / 4) * math.sqrt(12),
            "max_drawdown": -0.1,  # from the starting cash
            "exposure": (1 + 0 + 0.5 + 0.55 / 1.05) / 4,
            "turnover": (1 + 990 / 900 + 0.5) * 3,
            "trades": 2,
            "orders": 3,
            **dict.fromkeys(("costs", "interest", "rejected_orders", "beyond_volume"), 0),
        }
    )


def on_weekdays(times):
    return times[times.day_of_week < 5]


MINUTES = on_weekdays(pd.date_range("2021-01-04", "2021-03-05", freq="5min"))
HOURS = on_weekdays(pd.date_range("2021-01-04", periods=2000, freq="h"))


@pytest.mark.parametrize(
    ("dates", "interval", "periods"),
    [
        (pd.bdate_range("2020-01-01", periods=300), "1d", 252),
        (pd.bdate_range("2020-01-01", periods=300, freq="C", weekmask="Sun Mon Tue Wed Thu"), "1d", 252),
        (pd.date_range("2020-01-01", periods=300), "1d", 365),
        (pd.bdate_range("2020-01-01", "2023-12-30", freq="C", weekmask="1111110"), "1d", 313),
        (pd.bdate_range("2020-01-08", periods=3), "1d", 252),
        (pd.date_range("2020-01-03", periods=100, freq="W-FRI"), "1wk", 52),
        (pd.date_range("2020-01-31", periods=100, freq="BME"), "1mo", 12),
        (MINUTES[MINUTES.indexer_between_time("09:35", "16:00")], "5m", 78 * 252),
        (pd.date_range("2021-01-01 20:00", periods=900, freq="15min"), "15m", 96 * 365),
        (HOURS - pd.Timedelta(hours=2), "1h", 24 * 252),  # currencies, which open on Sunday evening
    ],
)
def test_a_year_follows_the_bars(dates, interval, periods):
    assert periods_per_year(dates, interval) == periods


def test_growth_a_year_counts_the_years_of_a_hole_in_the_bars():
    dates = pd.bdate_range("2010-01-01", "2011-12-31").union(pd.bdate_range("2016-01-01", "2018-01-01"))
    ledger = ledger_of(pd.Series(np.geomspace(1, 2**8, len(dates)), dates), 1, bps=0)
    assert performance(ledger, periods_per_year(dates, "1d"))["cagr"] == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("measure", ["sharpe", "return"])
def test_trading_again_at_the_break_even_cost_ties_with_buy_and_hold(measure):
    close = random_bars(600)["close"]
    weights = hint(np.log(close).diff().shift(-1), 0.3) > 0

    def scores(bps):
        ledgers = {"lstm": ledger_of(close, weights, bps), "buy_and_hold": ledger_of(close, 1, bps)}
        return strategy_scores(ledgers, 252, "buy_and_hold")

    bps = scores(5).at["lstm", f"break_even_{measure}_bps"]
    ours, held = scores(bps)["sharpe" if measure == "sharpe" else "total_return"]
    assert bps > 5
    assert ours == pytest.approx(held, abs=0.005)


def test_the_sharpe_interval_has_the_textbook_width_and_the_difference_is_paired():
    close = random_bars(2521)["close"]
    ledgers = {"half": ledger_of(close, 0.5, 0), "buy_and_hold": ledger_of(close, 1, 0)}
    half = strategy_scores(ledgers, 252, "buy_and_hold").loc["half"]
    assert half["sharpe_high"] - half["sharpe_low"] == pytest.approx(2 * 1.96 / math.sqrt(10), rel=0.15)
    assert half.filter(like="vs_buy_and_hold").tolist() == pytest.approx([0, 0, 0], abs=1e-6)
