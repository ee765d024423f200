"""The portfolio's rule and its account, on forecasts that are given."""

import backtrader as bt
import numpy as np
import pandas as pd
import pytest

from lstm_signals import BarFeed, LSTMPortfolio, Settings, make_broker
from lstm_signals.forecasting.forecasts import LINES
from lstm_signals.forecasting.table import settings_in_force
from lstm_signals.trading.allocation import top_weights
from lstm_signals.trading.feed import Known
from lstm_signals.trading.portfolio import trade_portfolio
from lstm_signals.universe.accounts import Signals, trade_account
from tests.series import random_bars

FREE = Settings(commission_bps=0, slippage_bps=0, interval="1d")


def frame(rows):
    return pd.DataFrame(rows, pd.bdate_range("2020-01-06", periods=len(rows)), dtype=float)


def ragged_pool():
    """Holidays, a late listing, a delisting, a long halt, and a market that never closes."""
    pool = {name: random_bars(200, seed, volatility=0.03) for seed, name in enumerate("ABCDE")}
    pool["B"] = pool["B"].drop(pool["B"].index[3::7])
    pool["C"], pool["D"] = pool["C"].iloc[60:], pool["D"].iloc[:90]
    pool["E"] = pool["E"].drop(pool["E"].index[100:130])
    return pool | {"COIN": random_bars(278, 9, freq="D", volatility=0.03)}


def noisy_signals(pool):
    def draw(seed, low, high):
        columns = {
            name: pd.Series(
                np.random.default_rng([seed, ord(name[-1])]).uniform(low, high, len(bars)), bars.index
            )
            for name, bars in pool.items()
        }
        return pd.DataFrame(columns)

    expected, volatility = draw(0, -0.004, 0.004), draw(1, 0.01, 0.02)
    return Signals(expected, expected, volatility, expected, volatility)


def test_the_top_tickers_are_sized_by_inverse_volatility():
    expected, volatility = frame([[0.03, 0.01, 0.02, -0.01, -0.02]]), frame([[0.01, 0.01, 0.03, 0.01, 0.01]])
    assert top_weights(expected, volatility, Settings(top=2)).iloc[0].tolist() == pytest.approx(
        [0.75, 0, 0.25, 0, 0]
    )
    both = top_weights(expected, volatility, Settings(top=2, allow_short=True))
    assert both.iloc[0].tolist() == pytest.approx([0.375, 0, 0.125, -0.25, -0.25])


def test_a_place_changes_hands_only_for_a_lead_that_pays_for_the_swap():
    expected = frame([[0.0003, 0], [0, 0.0003]] * 5 + [[0, 0.0011]])
    weights = top_weights(expected, expected * 0 + 0.01, Settings(top=1))
    assert weights[0].tolist() == [1] * 10 + [0]


def test_a_small_lead_that_lasts_is_worth_a_swap():
    lead = np.linspace(-0.0003, 0.0003, 200)
    expected = frame(np.column_stack([0 * lead, lead]))
    assert top_weights(expected, expected * 0 + 0.01, Settings(top=1))[1].iloc[[0, -1]].tolist() == [0, 1]


@pytest.mark.parametrize("account", ["lstm", "buy_and_hold", "ema_cross"])
@pytest.mark.parametrize("allow_short", [False, True])
def test_orders_fill_at_the_tickers_own_next_open_and_none_is_rejected(account, allow_short):
    pool, settings = ragged_pool(), Settings(top=2, interval="1d", allow_short=allow_short, fill="close")
    ledger = trade_account(account, pool, noisy_signals(pool), settings)
    assert ledger.rejected_orders == 0
    assert set(ledger.fills["ticker"]) == set(pool)
    for fill in ledger.fills.itertuples():
        bars, slip = pool[fill.ticker], 1 + np.sign(fill.size) * 3e-4
        before = bars.index[bars.index < fill.date][-1]
        if fill.date in bars.index:
            assert fill.price == pytest.approx(bars.at[fill.date, "open"] * slip)
            assert before in set(ledger.orders.loc[ledger.orders["ticker"] == fill.ticker, "date"])
        else:
            assert (fill.date - before).days == 15
            assert fill.price == pytest.approx(bars.at[before, "close"] * slip)
    assert (ledger.returns.index.day_of_week[:-1] < 5).all()
    assert (1 + ledger.returns).prod() * settings.cash == pytest.approx(ledger.equity.iloc[-1])
    assert ledger.weights.max() < 1.05


def test_the_account_does_not_know_which_bar_is_a_tickers_last():
    pool, settings = ragged_pool(), Settings(top=2, interval="1d")
    longer, last = pool | {"D": random_bars(200, 3, volatility=0.03)}, pool["D"].index[-1]
    longer["D"].iloc[:90] = pool["D"]
    for account in ("lstm", "buy_and_hold"):
        ended, went_on = (trade_account(account, one, noisy_signals(one), settings) for one in (pool, longer))
        pd.testing.assert_frame_equal(*(one.orders[one.orders["date"] <= last] for one in (ended, went_on)))
        assert ended.fills.groupby("ticker")["size"].sum()["D"] == pytest.approx(0, abs=1e-6)


def flat_bars(dates, price=100.0):
    return pd.DataFrame(dict.fromkeys(["open", "high", "low", "close", "volume"], price), dates)


def test_a_halt_is_no_escape_from_the_loss_that_follows():
    dates = pd.bdate_range("2020-01-06", periods=40)
    pool = {"A": flat_bars(dates), "B": pd.concat([flat_bars(dates[:5]), flat_bars(dates[30:], 20.0)])}
    weights = pd.DataFrame({"A": 0.0, "B": [0.5] * 5 + [0] * 35}, dates)
    equity = trade_portfolio(pool, weights, dates[0], FREE).equity
    assert equity[[dates[29], dates[-1]]].tolist() == pytest.approx([100_000, 60_000])


def test_a_weekend_entry_waits_for_the_sale_that_pays_for_it():
    days = pd.date_range("2020-01-06", periods=12)
    pool = {"COIN": flat_bars(days), "STOCK": flat_bars(days[days.day_of_week < 5])}
    from_friday = (days >= "2020-01-10").astype(float)
    ledger = trade_portfolio(
        pool, pd.DataFrame({"COIN": from_friday, "STOCK": 1 - from_friday}, days), days[0], FREE
    )
    assert list(zip(ledger.fills["date"].dt.day_name(), ledger.fills["ticker"], strict=True)) == [
        ("Tuesday", "STOCK"),
        ("Monday", "STOCK"),
        ("Monday", "COIN"),
    ]
    assert ledger.fills["size"].tolist() == pytest.approx([1000, -1000, 1000])


@pytest.mark.parametrize("preload", [True, False])
def test_the_strategy_in_a_cerebro_of_ones_own_makes_the_same_money(preload):
    pool = ragged_pool()
    signals, settings = noisy_signals(pool), settings_in_force(pool, Settings(top=2, allow_short=True))
    cerebro = bt.Cerebro(stdstats=False, preload=preload)
    cerebro.broker = make_broker(settings)
    for name, bars in pool.items():
        lines = pd.DataFrame(1.0, bars.index, list(LINES))
        lines["expected_return"], lines["volatility"] = (
            signals.expected_return[name],
            signals.volatility[name],
        )
        cerebro.adddata(BarFeed(dataname=bars, known=Known(settings, lines.to_numpy())), name)
    cerebro.addstrategy(LSTMPortfolio)
    cerebro.run()
    assert cerebro.broker.getvalue() == pytest.approx(
        trade_account("lstm", pool, signals, settings).equity.iloc[-1]
    )
