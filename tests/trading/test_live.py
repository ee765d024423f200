"""Our strategies and examples against a mock of a live broker, on feeds that backfill and reconnect."""

import collections
from pathlib import Path
from typing import NamedTuple

import backtrader as bt
import pandas as pd
import pytest

from lstm_signals import (
    LSTMPortfolio,
    LSTMSignal,
    LSTMStrategy,
    Settings,
    can_trade,
    make_broker,
    run_backtest,
)
from lstm_signals.trading.user_strategy import user_strategy
from tests.series import predictable_bars
from tests.trading.feeds import Live

BARS = predictable_bars(260)
LIVE_ROWS = [*range(190, 215), *range(235, 260)]  # a backfill, and later a reconnect
EXAMPLES = sorted((Path(__file__).parents[2] / "strategies").glob("*.py"))


class Sent(NamedTuple):
    row: int
    name: str
    size: float
    others_open: int


class MockBroker(bt.BrokerBase):
    """Takes no keyword of ours, cancels only at its next turn, and fills market orders `delay` bars late."""

    params = (("holds", None), ("delay", 1))

    def __init__(self):
        super().__init__()
        self.startingcash = self.cash = 100_000.0
        self.positions = collections.defaultdict(bt.Position)
        self.positions.update({name: bt.Position(size, 100) for name, size in (self.p.holds or {}).items()})
        self.sent, self.open, self.cancelled, self.news = [], [], set(), collections.deque()

    def getcash(self):
        return self.cash

    def getvalue(self, datas=None):
        held = sum(self.getposition(d).size * d.close[0] for d in datas or self.cerebro.datas if len(d))
        return held if datas else held + self.cash

    def getposition(self, data):
        return self.positions[data._name]

    def get_notification(self):
        return self.news.popleft() if self.news else None

    def buy(self, owner, data, size, plimit, oco, **terms):
        return self.submit(bt.BuyOrder(owner=owner, data=data, size=size, **terms))

    def sell(self, owner, data, size, plimit, oco, **terms):
        return self.submit(bt.SellOrder(owner=owner, data=data, size=size, **terms))

    def submit(self, order):
        others = sum(other.data is order.data for other in self.open)
        self.sent.append(Sent(len(order.data) - 1, order.data._name, order.size, others))
        order.addcomminfo(self.getcommissioninfo(order.data))
        order.accept(self)
        order.due = len(order.data) + self.p.delay
        self.open.append(order)
        return order

    def cancel(self, order):
        self.cancelled.add(order.ref)

    def next(self):
        for order in self.open[:]:
            if order.exectype == order.Market and len(order.data) >= order.due:
                self.cash -= order.size * order.data.open[0]
                self.getposition(order.data).update(order.size, order.data.open[0])
                order.completed()
            elif order.ref in self.cancelled:
                order.cancel()
            else:
                continue
            self.open.remove(order)
            self.news.append(order.clone())


def run(add, broker=None, pool=None, live=LIVE_ROWS):
    cerebro = bt.Cerebro(stdstats=False)
    cerebro.broker = broker or MockBroker()
    for name, bars in (pool or {"A": BARS}).items():
        cerebro.adddata(Live(dataname=bars, live=live), name)
    add(cerebro) if callable(add) and not isinstance(add, type) else cerebro.addstrategy(add)
    cerebro.run()
    return cerebro.broker


def assert_safe(sent):
    assert sent and {order.row for order in sent} <= set(LIVE_ROWS)
    assert all(order.size % 1 == 0 and not order.others_open for order in sent)


@pytest.mark.parametrize("delay", [1, 3])
@pytest.mark.parametrize("kind", [LSTMStrategy, *EXAMPLES], ids=lambda kind: getattr(kind, "stem", "ours"))
def test_orders_are_whole_and_go_one_at_a_time_on_live_bars_only(kind, delay):
    broker = run(user_strategy(kind, Settings()).kind, MockBroker(delay=delay, holds={"A": -50}))
    assert_safe(broker.sent)
    assert broker.positions["A"].size >= 0


def test_a_signal_orders_on_live_bars_only():
    assert_safe(run(lambda cerebro: cerebro.add_signal(bt.SIGNAL_LONG, LSTMSignal)).sent)


def test_a_portfolio_orders_on_live_bars_only_and_sells_what_the_account_came_with():
    pool = {name: predictable_bars(260, seed) for seed, name in enumerate("ABC")}
    broker = run(lambda c: c.addstrategy(LSTMPortfolio, top=2), MockBroker(holds={"A": 9000}), pool)
    assert_safe(broker.sent)
    first = broker.sent[0]
    assert (first.row, first.name) == (190, "A") and -9000 <= first.size < -3000
    assert min(position.size for position in broker.positions.values()) >= 0


@pytest.mark.parametrize("held", [0, 300, -300, 5000])
def test_the_first_live_order_goes_from_the_brokers_position_to_the_backtests_weight(held):
    targets = run_backtest(BARS).run.ledgers["lstm"].targets.iloc[:, 0]
    row = BARS.index.get_loc(targets[190 - len(BARS) :].diff().idxmax())  # a day on which it enters
    broker = run(LSTMStrategy, MockBroker(holds={"A": held}), live=[row])
    close, (order,) = BARS.close.iloc[row], broker.sent
    weight = (held + order.size) * close / (100_000 + held * close)
    assert order.row == row and weight == pytest.approx(targets[BARS.index[row]], abs=0.005) and weight > 0.5


def test_a_resampled_copy_of_a_feed_is_live_when_the_feed_is():
    class Weekly(bt.Strategy):
        def next(self):
            seen.setdefault(len(self.data) - 1, can_trade(self.data1))

    seen = {}
    run(lambda c: (c.resampledata(c.datas[0], timeframe=bt.TimeFrame.Weeks), c.addstrategy(Weekly)))
    assert [row for row, live in seen.items() if live] == LIVE_ROWS


def test_a_feed_that_never_says_that_it_is_live_gets_a_warning_and_no_orders(monkeypatch):
    monkeypatch.setattr(Live, "put_notification", lambda *_: None)
    with pytest.warns(UserWarning, match="put_notification"):
        assert not run(LSTMStrategy).sent


def test_an_account_that_is_too_small_for_one_share_says_so():
    with pytest.warns(UserWarning, match="too small for one lot of A"):
        assert not run(LSTMStrategy, bt.brokers.BackBroker(cash=50)).orders


def test_paper_trading_on_our_broker_keeps_fractions_and_ignores_repeated_bars():
    once, again = (
        [fill[2] for fill in run(LSTMStrategy, make_broker(), {"A": bars}, live).books.fills]
        for bars, live in ((BARS, range(190, 260)), (pd.concat([BARS[:180], BARS[150:]]), range(220, 290)))
    )
    assert once == again and all(size % 1 for size in once) and len(once) > 5
