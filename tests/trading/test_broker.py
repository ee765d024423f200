"""What the broker fills, at what price and cost, and what it refuses."""

import backtrader as bt
import numpy as np
import pandas as pd
import pytest

from lstm_signals import BarFeed, InputError, LSTMPortfolio, LSTMStrategy, Settings, make_broker
from lstm_signals.trading.feed import Precomputed, feed_with_columns
from lstm_signals.trading.liquidity import had_trades, half_spreads
from lstm_signals.trading.market import Market
from lstm_signals.trading.simulation import run_account, trade
from lstm_signals.trading.user_strategy import UserStrategy
from tests.evaluation.runs import given_forecasts
from tests.series import predictable_bars, random_bars, scrambled_after
from tests.trading.markets import awkward_market, bouncing_bars, equity_afresh

BARS = random_bars(60)
KINDS = [
    bt.Order.ExecTypes.index(name) for name in ("Market", "Close", "Limit", "Stop", "StopLimit", "StopTrail")
]


def traded(strategy, bars=BARS, market=None, **settings):
    market = market or Market({"A": bars}, Settings(interval="1d", **settings), bars.index[0])
    forecasts = {
        n: given_forecasts(0 * b.close, 0 * b.close + 0.01, market.settings) for n, b in market.pool.items()
    }
    return trade(market, UserStrategy(strategy, {}), forecasts)


def once(action):
    return type("Once", (bt.Strategy,), {"nextstart": action})


def run(strategy, bars, broker=None, feed=BarFeed, **parameters):
    cerebro = bt.Cerebro(stdstats=False)
    cerebro.broker = broker or cerebro.broker
    for one in bars if isinstance(bars, list) else [bars]:
        cerebro.adddata(feed(dataname=one))
    cerebro.addstrategy(strategy, **parameters)
    return cerebro.run()[0]


@pytest.mark.parametrize("seed", range(100, 112))
def test_any_order_under_any_costs_is_booked_as_it_was_paid(seed):
    market, rng, values, limits = (
        awkward_market(seed, portfolio=seed % 2),
        np.random.default_rng(seed),
        {},
        [],
    )
    settings = market.settings

    class Restless(bt.Strategy):
        def next(self):
            values[pd.Timestamp(self.datetime.date())] = self.broker.getvalue()
            data, side = self.datas[rng.integers(len(self.datas))], rng.choice([-1, 1])
            if len(data):
                size = rng.uniform(0.05, 0.9) * settings.cash / data.close[0]
                price, kind = data.close[0] * rng.uniform(0.98, 1.02), KINDS[rng.integers(len(KINDS))]
                terms = {"price": price, "plimit": price * (1 + side * 0.002), "trailpercent": 0.02}
                (self.buy if side > 0 else self.sell)(data, size, exectype=kind, **terms)

        prenext = next

        def notify_order(self, order):
            if order.status == order.Completed and order.exectype in (order.Limit, order.StopLimit):
                limit = order.created.price if order.exectype == order.Limit else order.created.pricelimit
                limits.append(order.size * (limit - order.executed.price))

    ledger = traded(Restless, market=market)
    fills, afresh = ledger.fills, equity_afresh(market, ledger.fills)
    np.testing.assert_allclose(ledger.equity, afresh[ledger.dates], rtol=0, atol=0.005)
    if settings.fill == "open":  # Backtrader books a fill at the close on the bar after
        np.testing.assert_allclose(pd.Series(values)[afresh.index], afresh, rtol=0, atol=0.005)
    assert min(limits, default=0) >= -1e-9
    shares = fills["size"].abs()
    fees = (
        shares * (fills.price * settings.commission_bps / 1e4 + settings.fee_per_share)
        + settings.fee_per_order
    )
    np.testing.assert_allclose(fills.commission, fees)
    if settings.lot:
        np.testing.assert_allclose(shares / settings.lot, (shares / settings.lot).round())
    for fill in fills.itertuples():
        bar = market.pool[fill.ticker].loc[fill.date]
        assert bar.volume > 0 and fill.slippage >= -1e-9
        assert bar.low * (1 - 1e-9) <= fill.price - fill.slippage / fill.size <= bar.high * (1 + 1e-9)


def test_a_market_order_pays_slippage_and_a_closing_or_resting_one_does_not():
    def three(self):
        self.buy(size=1)
        self.buy(size=1, exectype=bt.Order.Close)
        self.buy(size=1, exectype=bt.Order.Limit, price=BARS.low.iloc[1])

    fills, bar = traded(once(three), slippage_bps=50).fills, BARS.iloc[1]
    assert fills.price.tolist() == pytest.approx([bar.open * 1.005, bar.close, bar.low])
    assert fills.slippage.tolist() == pytest.approx([bar.open * 0.005, 0, 0])


@pytest.mark.parametrize(
    ("change", "flag"),
    [
        (lambda broker: broker.setcash(10_000), "cash"),
        (lambda broker: broker.add_cash(500), "cash"),
        (lambda broker: broker.setcommission(interest=0.05), "borrow_rate"),
        (lambda broker: broker.set_slippage_perc(0), "slippage_bps"),
        (lambda broker: broker.set_coc(True), "fill"),
    ],
)
@pytest.mark.parametrize("when", ["__init__", "start", "nextstart"])
def test_a_strategy_that_changes_its_costs_or_cash_is_told_the_setting(change, flag, when):
    with pytest.raises(InputError, match=f"Take that out of it, and use .*{flag}"):
        traded(type("Own", (bt.Strategy,), {when: lambda self: change(self.broker)}))


def test_a_flat_fee_of_ones_own_is_not_taken_for_a_fee_per_share():
    class Flat(bt.CommInfoBase):
        params = (("stocklike", True), ("commtype", bt.CommInfoBase.COMM_FIXED))

        def _getcommission(self, size, price, pseudoexec):
            return 4.95

    broker = make_broker()
    broker.addcommissioninfo(Flat())
    assert run(once(lambda self: self.buy(size=9000)), BARS / 10, broker).position.size == 9000


def test_a_trimmed_bracket_ends_flat():
    rows = [[100, 100, 100, 100], [104, 105, 103, 104], [104, 104, 90, 91], [91, 92, 90, 91]]
    bars = pd.DataFrame(rows, BARS.index[:4], ["open", "high", "low", "close"], float).assign(volume=1e6)
    bracket = once(
        lambda self: self.buy_bracket(
            size=100, price=100, exectype=bt.Order.Market, stopprice=95, limitprice=120
        )
    )
    ledger = traded(bracket, bars, cash=10_000)
    assert ledger.fills.position.tolist() == [pytest.approx(10_000 / 104 / 1.0005, rel=1e-6), 0]
    assert ledger.trades.loc[0, ["entry_date", "exit_date", "bars"]].tolist() == [*bars.index[1:3], 1]


def test_a_multiplier_is_refused_by_the_strategy_that_is_never_levered():
    broker = bt.brokers.BackBroker()
    broker.setcommission(commission=2, margin=2000, mult=10)
    with pytest.raises(InputError, match="would lever"):
        run(LSTMStrategy, BARS, broker, warm_up=30, networks=1)


@pytest.mark.parametrize("broker", [bt.brokers.BackBroker, make_broker])
def test_the_portfolio_keeps_the_users_filler(broker):
    (broker := broker()).set_filler(bt.broker.fillers.FixedSize(size=3))
    strategy = run(LSTMPortfolio, [BARS, random_bars(60, 1)], broker, warm_up=30, networks=1, top=1)
    assert {abs(order.executed.size) for order in strategy._orders} == {0, 3}


@pytest.mark.parametrize("broker", [bt.brokers.BackBroker, make_broker])
def test_an_order_on_intraday_closes_alone_fills_on_the_next_bar(broker):
    bars = random_bars(120, freq="5min", drift=0.003).assign(open=np.nan, high=np.nan, low=np.nan)
    strategy = run(LSTMStrategy, bars, broker(), bt.feeds.PandasData, warm_up=30, networks=1)
    order = next(order for order in strategy._orders if order.status == order.Completed)
    assert (order.executed.dt - order.created.dt) * 24 * 60 == pytest.approx(5, abs=0.01)


def test_a_short_that_outgrows_its_margin_is_covered():
    bars = BARS.mul(np.geomspace(1, 5, 60), axis=0)
    ledger = traded(once(lambda self: self.order_target_percent(target=-1)), bars)
    assert ledger.orders.kind.tolist() == ["Market", "Margin call"]
    assert (ledger.exposure > 2).sum() == 1 and ledger.holdings["A"] == 0 and ledger.equity.min() > 0


def test_an_order_that_is_repeated_after_a_bar_without_trades_fills_once():
    class Repeats(bt.Strategy):
        def next(self):
            self.order_target_size(target=5 if len(self) < 9 else 0)

    ledger = traded(Repeats, BARS.assign(volume=BARS.volume.mask(BARS.index.isin(BARS.index[9:11]), 0)))
    assert ledger.fills[["date", "size"]].to_numpy().tolist() == [[BARS.index[1], 5], [BARS.index[11], -5]]


def test_a_rejection_has_its_reason():
    def four(self):
        self.buy(size=10**6), self.sell(size=10**6), self.buy(size=9), self.buy(size=19)

    ledger = traded(once(four), lot=10)
    assert ledger.rejections == {
        "not enough cash": 1,
        "short beyond twice the equity": 1,
        "less than one lot": 1,
    }
    assert ledger.fills["size"].tolist() == [10]


def test_an_order_with_no_size_is_sized_from_the_account_unless_there_is_a_sizer():
    class Plain(bt.Strategy):
        def next(self):
            {1: self.buy, 5: self.buy, 9: self.sell}.get(len(self), int)()

    class Staked(Plain):
        def __init__(self):
            self.sizer.setsizing(7)

    ledger = traded(Plain)
    assert ledger.sized and len(ledger.fills) == 2
    assert ledger.exposure.iloc[[0, -1]].tolist() == pytest.approx([1, 0], abs=0.03)
    assert traded(Staked).fills["size"].tolist() == [7, 7, -7]


def test_a_strategy_can_add_a_timeframe_to_read_but_not_to_trade():
    class Weekly(bt.Strategy):
        on = 0

        @staticmethod
        def add_feeds(cerebro):
            cerebro.resampledata(cerebro.datas[0], timeframe=bt.TimeFrame.Weeks, name="weeks")

        def next(self):
            if len(self.data1) == 3 and not self.position:
                self.buy(self.datas[self.on], size=self.data1.high[0])

    (fill,) = traded(Weekly).fills.to_dict("records")
    assert fill["size"] == BARS.high.iloc[10:15].max() and fill["date"] > BARS.index[14]
    with pytest.raises(InputError, match="orders on the feed 'weeks'"):
        traded(type("OnWeeks", (Weekly,), {"on": 1}))


@pytest.mark.parametrize(("half_spread", "trades"), [(0.01, 4), (0.006, 50)])
def test_a_bounce_makes_its_spread_evident(half_spread, trades):
    found = half_spreads(bouncing_bars(1000, 0, half_spread, trades))[250:]
    assert (found > 0).mean() > 0.8
    assert np.median(found) == pytest.approx(half_spread, rel=0.2)


def test_noise_and_a_true_reversal_are_no_spread():
    assert not half_spreads(random_bars(3000)).any() and not half_spreads(predictable_bars(1000)).any()


def test_much_traded_stocks_pay_no_spread(data):
    for name in ("F", "PCG", "KO", "MC.PA", "SPY", "BTC-USD"):
        assert not half_spreads(
            pd.read_csv(data / "universe" / f"{name}.csv").rename(columns=str.lower)
        ).any()


def test_the_spread_and_the_idle_bars_ignore_the_future():
    bars = bouncing_bars(400)
    bars.iloc[::9, 4] = 0
    for measure in (half_spreads, had_trades):
        for row in (124, 125, 126, 300):
            np.testing.assert_array_equal(
                measure(bars)[: row + 1], measure(scrambled_after(bars, row))[: row + 1]
            )
    assert had_trades(bars)[1:].sum() == 399 - 44 and had_trades(bars.assign(volume=0)).all()


@pytest.mark.parametrize("preload", [True, False])
def test_the_rule_knows_the_spread_in_a_cerebro_of_ones_own(preload):
    bars, settings = bouncing_bars(400), Settings(interval="1d", warm_up=126, refit="month")
    bars.iloc[::9, 4] = 0
    expected = (-0.4 * np.log(bars.close).diff()).where(np.arange(400) > 124)
    forecasts = given_forecasts(expected, 0 * expected + 0.017, settings)
    cerebro = bt.Cerebro(stdstats=False, preload=preload)
    cerebro.broker = make_broker()
    cerebro.adddata(feed_with_columns(bars, "A", Precomputed(settings, forecasts.lines.to_numpy())))
    cerebro.addstrategy(LSTMStrategy)
    cerebro.run()
    ledger = run_account({"A": bars}, {"A": forecasts}, False)
    assert cerebro.broker.getvalue() == pytest.approx(ledger.equity.iloc[-1])
    blind = run_account(
        {"A": bars},
        {"A": given_forecasts(expected, 0 * expected + 0.017, settings.replace(spread=False))},
        False,
    )
    assert 0 < len(ledger.fills) < len(blind.fills) / 5
    assert (ledger.fills.slippage / ledger.fills["size"].abs() / ledger.fills.price).min() > 0.007
