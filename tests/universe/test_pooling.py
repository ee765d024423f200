import numpy as np
import pandas as pd
import pytest

from benchmarks.planted import planted_bars
from lstm_signals import Settings
from lstm_signals.audit import audit
from lstm_signals.evaluation.ranking import outcomes, rank_correlations
from lstm_signals.forecasting.table import forecast_pool, settings_in_force
from lstm_signals.trading.simulation import run_account
from tests.series import random_bars

SETTINGS = Settings(pooled=True, warm_up=30, networks=2, cache=False)
POOL = {
    "early": random_bars(110, 0),
    "holidays": random_bars(110, 1).iloc[np.arange(110) % 9 != 4],
    "late": random_bars(60, 2, start="2015-03-16"),
    "delisted": random_bars(55, 3),
    "coin": random_bars(150, 4, freq="D"),
}


def lines(pool):
    return {name: forecasts.lines for name, forecasts in forecast_pool(pool, SETTINGS).items()}


@pytest.fixture(scope="module")
def whole():
    return lines(POOL)


@pytest.mark.parametrize("day", ["2015-03-02", "2015-03-18", "2015-04-01"])
@pytest.mark.parametrize("ticker", POOL)
def test_no_forecast_uses_another_tickers_bar_of_that_day_or_later(whole, ticker, day):
    bars = POOL[ticker].copy()
    later = bars.index >= day
    bars.loc[later] *= np.random.default_rng(0).uniform(0.8, 1.2, (later.sum(), 1))
    scrambled = lines(POOL | {ticker: bars})
    for name, table in whole.items():
        known = table.index < day if name == ticker else table.index <= day
        pd.testing.assert_frame_equal(scrambled[name][known], table[known], check_exact=True)
    other = "coin" if ticker == "early" else "early"
    assert scrambled[other].equals(whole[other]) != later.any()


def test_a_listing_that_is_still_to_come_changes_nothing(whole):
    without = lines({name: bars for name, bars in POOL.items() if name != "late"})
    for name, table in without.items():
        pd.testing.assert_frame_equal(table[:"2015-03-16"], whole[name][:"2015-03-16"], check_exact=True)


def test_the_audit_passes_the_portfolio_and_catches_a_peek_at_a_second_feed(tmp_path):
    assert [check for check in audit(POOL, SETTINGS, cuts=3) if check.leak] == []
    (tmp_path / "peek.py").write_text(
        "import backtrader as bt\n"
        "class Peek(bt.Strategy):\n"
        "    def next(self):\n"
        "        coin = self.getdatabyname('coin')\n"
        "        if len(coin) < coin.buflen() and coin.close[1] > coin.close[0]:\n"
        "            self.buy(self.getdatabyname('early'))\n"
    )
    assert any(
        check.leak for check in audit(POOL, SETTINGS.replace(strategy=str(tmp_path / "peek.py")), cuts=3)
    )


def test_a_signal_shared_by_many_series_is_found_and_pays_after_costs():
    made = {f"S{seed}": planted_bars("linear", 700, seed, share=0.05) for seed in range(12)}
    pool = {name: bars for name, (bars, _) in made.items()}
    settings = settings_in_force(pool, Settings(pooled=True, allow_short=True, test_start="2006-01-02"))
    forecasts, actual = forecast_pool(pool, settings), outcomes(pool, 1)[0]["2006":]
    expected = pd.DataFrame({name: one.lines["expected_return"] for name, one in forecasts.items()})
    truth = pd.DataFrame({name: mean for name, (_, mean) in made.items()})
    ours, best = (rank_correlations(one["2006":], actual).mean() for one in (expected, truth))
    assert ours > 0.8 * best > 0.1
    assert run_account(pool, forecasts, True).equity.iloc[-1] > 1.5 * settings.cash
