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
    ledger = ledger_of(close, [1, 1, 0, 0.5, 0.5], bps=100, cash=1000)
    returns = [-0.11, 0.1, -0.01, 0.045]
    growth, mean = 0.89 * 1.1 * 0.99 * 1.045, statistics.mean(returns)
    assert performance(ledger, 1000, periods=12) == pytest.approx(
        {
            "total_return": growth - 1,
            "cagr": growth**3 - 1,
            "sharpe": mean / statistics.stdev(returns) * math.sqrt(12),
            "sortino": mean / math.sqrt((0.11**2 + 0.01**2) / 4) * math.sqrt(12),
            "max_drawdown": -0.11,  # from the starting cash
            "exposure": 2.5 / 4,
            "turnover": 2.5 * 3,
            "trades": 2,
            "costs": 10 + 9.79 + 0.005 * 969.21,
            "rejected_orders": 0,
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
        (pd.date_range("2020-01-03", periods=100, freq="W-FRI"), "1wk", 52),
        (pd.date_range("2020-01-31", periods=100, freq="BME"), "1mo", 12),
        (MINUTES[MINUTES.indexer_between_time("09:35", "16:00")], "5m", 78 * 252),
        (pd.date_range("2021-01-01 20:00", periods=900, freq="15min"), "15m", 96 * 365),
        (HOURS - pd.Timedelta(hours=2), "1h", 24 * 252),  # currencies, which open on Sunday evening
    ],
)
def test_a_year_follows_the_bars(dates, interval, periods):
    assert periods_per_year(dates, interval) == periods


@pytest.mark.parametrize("measure", ["sharpe", "return"])
def test_trading_again_at_the_break_even_cost_ties_with_buy_and_hold(measure):
    close = random_bars(600)["close"]
    weights = hint(np.log(close).diff().shift(-1), 0.3) > 0

    def scores(bps):
        ledgers = {"lstm": ledger_of(close, weights, bps), "buy_and_hold": ledger_of(close, 1, bps)}
        return strategy_scores(ledgers, 100_000, 252)

    bps = scores(5).at["lstm", f"break_even_{measure}_bps"]
    ours, held = scores(bps)["sharpe" if measure == "sharpe" else "total_return"]
    assert bps > 5
    assert ours == pytest.approx(held, abs=0.002)


def test_the_sharpe_interval_has_the_textbook_width_and_the_difference_is_paired():
    close = random_bars(2521)["close"]
    ledgers = {"half": ledger_of(close, 0.5, 0), "buy_and_hold": ledger_of(close, 1, 0)}
    half = strategy_scores(ledgers, 100_000, 252).loc["half"]
    assert half["sharpe_high"] - half["sharpe_low"] == pytest.approx(2 * 1.96 / math.sqrt(10), rel=0.15)
    assert half.filter(like="vs_buy_and_hold").tolist() == pytest.approx([0, 0, 0], abs=1e-9)
