"""The portfolio's rule and its account, on forecasts that are given."""

import backtrader as bt
import numpy as np
import pandas as pd
import pytest

from lstm_signals import BarFeed, InputError, LSTMPortfolio, Settings, make_broker
from lstm_signals.forecasting.table import settings_in_force
from lstm_signals.trading.accounts import accounts, open_market
from lstm_signals.trading.feed import Precomputed
from lstm_signals.trading.following import follow
from lstm_signals.trading.ledger import Ledger
from lstm_signals.trading.market import Market
from lstm_signals.trading.simulation import run_account
from lstm_signals.trading.sizing import Band
from tests.evaluation.runs import given_forecasts
from tests.series import predictable_bars, random_bars, scrambled_after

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


def noisy_forecasts(pool, settings):
    def draw(name, seed, low, high):
        values = np.random.default_rng([seed, ord(name[-1])]).uniform(low, high, len(pool[name]))
        return pd.Series(values, pool[name].index)

    return {
        name: given_forecasts(draw(name, 0, -0.004, 0.004), draw(name, 1, 0.01, 0.02), settings)
        for name in pool
    }


def trade_account(key, pool, settings):
    return run_account(pool, noisy_forecasts(pool, settings), True, key=key)


def top_weights(expected, volatility, settings, pool=None):
    pool = pool or {name: flat_bars(expected.index) for name in expected}
    models = {"lstm": {name: given_forecasts(expected[name], volatility[name], settings) for name in pool}}
    market = open_market(pool, models, True)
    return market.frame(accounts(market, models)["lstm"].weights())


def trade_portfolio(pool, weights, opens, settings):
    market, held = Market(pool, settings, opens, True), (weights.to_numpy(), Band(0, 0.25))
    return Ledger(market, follow(market, *held), *held)


def test_the_top_tickers_are_sized_by_inverse_volatility():
    expected, volatility = frame([[0.03, 0.005, 0.02, -0.01, -0.02]]), frame([[0.01, 0.01, 0.03, 0.01, 0.01]])
    assert top_weights(expected, volatility, Settings(top=2)).iloc[0].tolist() == pytest.approx(
        [0.75, 0, 0.25, 0, 0]
    )
    both = top_weights(expected, volatility, Settings(top=2, allow_short=True))
    assert both.iloc[0].tolist() == pytest.approx([0.375, 0, 0.125, -0.25, -0.25])


def default_weights(strength):
    """Of six tickers, whose forecasts know this much of the return from the next open to the one after."""
    pool, rng = (
        {name: random_bars(700, seed) for seed, name in enumerate("ABCDEF")},
        np.random.default_rng(50),
    )
    ahead = pd.DataFrame({name: np.log(bars.open).diff().shift(-2).fillna(0) for name, bars in pool.items()})
    expected = 0.1 * (strength * ahead + rng.normal(0, 0.015, ahead.shape)) + [0.004, 0, 0, 0, 0, 0]
    return top_weights(expected, 0 * ahead + [0.004, *[0.015] * 5], Settings(), pool)


def test_by_default_a_ranking_with_no_record_holds_equal_weights():
    assert (default_weights(0) - 1 / 6).abs().mean(axis=None) < 0.005


def test_by_default_a_proven_ranking_holds_five_of_six_with_none_above_its_cap():
    weights = default_weights(0.7).iloc[300:]
    assert set((weights > 0).sum(axis=1)) == {5}
    assert weights.max(axis=None) == pytest.approx(1.5 / 5) and weights.sum(axis=1).max() == pytest.approx(1)


@pytest.mark.parametrize("allow_short", [False, True])
def test_the_default_portfolio_ignores_the_future(allow_short):
    def orders(pool):
        settings = Settings(interval="1d", allow_short=allow_short, most_traded=5)
        forecasts = {
            n: given_forecasts(-np.log(b.close).diff() / 2, 0 * b.close + 0.015, settings)
            for n, b in pool.items()
        }
        return run_account(pool, forecasts, True).orders.query("date <= '2016-02-29'")

    pool = {name: predictable_bars(400, seed) for seed, name in enumerate("ABCDEF")}
    whole = orders(pool)
    assert len(whole) > 100
    cut = pool["A"].index.get_loc("2016-02-29")
    pd.testing.assert_frame_equal(
        whole, orders({n: scrambled_after(b, cut, ord(n)) for n, b in pool.items()})
    )


def test_a_place_changes_hands_only_for_a_lead_that_pays_for_the_swap():
    expected = frame([[0.0003, 0], [0, 0.0003]] * 5 + [[0, 0.0011]])
    weights = top_weights(expected, expected * 0 + 0.01, Settings(top=1))
    assert weights[0].tolist() == [1] * 10 + [0]


@pytest.mark.parametrize("account", ["lstm", "equal_weight", "ema_cross"])
@pytest.mark.parametrize("allow_short", [False, True])
def test_orders_fill_at_the_tickers_own_next_open_and_none_is_rejected(account, allow_short):
    pool, settings = ragged_pool(), Settings(top=2, interval="1d", allow_short=allow_short, fill="close")
    ledger = trade_account(account, pool, settings)
    assert not ledger.rejections
    assert set(ledger.fills["ticker"]) == set(pool)
    for fill in ledger.fills.query("commission > 0").itertuples():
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
    assert ledger.weights.sum(axis=1).max() < 1.05


def test_the_account_does_not_know_which_bar_is_a_tickers_last():
    pool, settings = ragged_pool(), Settings(top=2, interval="1d")
    longer, last = pool | {"D": random_bars(200, 3, volatility=0.03)}, pool["D"].index[-1]
    longer["D"].iloc[:90] = pool["D"]
    for account in ("lstm", "equal_weight"):
        ended, went_on = (trade_account(account, one, settings) for one in (pool, longer))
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
        ("Tuesday", "COIN"),
    ]
    assert ledger.fills["size"].tolist() == pytest.approx([1000, -1000, 1000])


def test_weekly_coins_are_bought_beside_weekly_stocks():
    pool = {
        n: random_bars(60, s, "W-SUN" if n == "COIN" else "W-FRI")
        for s, n in enumerate(["A", "B", "C", "COIN"])
    }
    settings = Settings(interval="1wk", top=2)
    forecasts = {
        name: given_forecasts(
            0 * bars.close + (0.02 if name == "COIN" else 0.001), 0 * bars.close + 0.03, settings
        )
        for name, bars in pool.items()
    }
    ledger = run_account(pool, forecasts, True)
    assert ledger.weights["COIN"].iloc[4:].min() > 0.3 and len(ledger.returns) == 60


def test_most_traded_goes_by_the_money_traded_until_each_day():
    pool = {name: random_bars(300, seed) for seed, name in enumerate("ABC")}
    pool["A"]["volume"] *= 100
    pool["C"]["volume"] *= np.where(np.arange(300) < 150, 0.01, 100)
    held = trade_account("equal_weight", pool, Settings(interval="1d", most_traded=2)).weights > 0
    assert held.iloc[:150].sum().tolist() == [150, 150, 0] and held.iloc[-1].tolist() == [True, False, True]
    with pytest.raises(InputError, match="they have none"):
        trade_account("lstm", {n: b.assign(volume=np.nan) for n, b in pool.items()}, Settings(most_traded=2))


@pytest.mark.parametrize("preload", [True, False])
def test_the_strategy_in_a_cerebro_of_ones_own_makes_the_same_money(preload):
    pool = ragged_pool()
    settings = settings_in_force(pool, Settings(top=2, allow_short=True))
    cerebro = bt.Cerebro(stdstats=False, preload=preload)
    cerebro.broker = make_broker(settings)
    for name, forecasts in noisy_forecasts(pool, settings).items():
        cerebro.adddata(
            BarFeed(dataname=pool[name], precomputed=Precomputed(settings, forecasts.lines.to_numpy())), name
        )
    cerebro.addstrategy(LSTMPortfolio)
    cerebro.run()
    assert cerebro.broker.getvalue() == pytest.approx(trade_account("lstm", pool, settings).equity.iloc[-1])
