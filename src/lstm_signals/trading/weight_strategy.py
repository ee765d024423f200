"""A Backtrader strategy that holds shares of equity, with a simulated broker or a real one."""

import math
import warnings
from collections.abc import Sequence
from typing import Any

import backtrader as bt

from ..errors import InputError
from ..settings import Settings
from .accounts import rule_band
from .broker import Broker, fill_at, trim_to_cash
from .feed import quote_of
from .live import can_trade, is_backtest, smallest_lot
from .market import delisted_after
from .sizing import size_orders


class WeightStrategy(bt.Strategy):
    """Holds shares of equity. A feed is ordered at its own close, from the position that the broker has.

    An order stands for the feed's next bar. Nothing is ordered while a live feed is catching up.
    """

    settings: Settings
    portfolio = False
    """If so, a feed that falls silent in a backtest is settled at its last close. Should it trade again, the
    account takes the gap as if it had held on, so that a halt is no escape from a loss."""

    def start(self) -> None:
        broker, self.feeds = self.broker, self.datas if self.portfolio else self.datas[:1]
        for data in self.feeds:
            terms = broker.getcommissioninfo(data)
            if not terms.stocklike or terms.p.mult != 1:
                raise InputError(
                    f"{type(self).__name__} sizes positions in shares, and the broker's margin or multiplier "
                    "would lever them. Trade futures in a strategy of your own, with LSTMSignal."
                )
        if isinstance(broker, bt.brokers.BackBroker) and not isinstance(broker, Broker):
            broker.set_filler(broker.p.filler or trim_to_cash)
        self._backtest = is_backtest(self.cerebro)
        self._lot = self.settings.lot or max(map(smallest_lot, self.feeds[: 1 if self._backtest else None]))
        self.band = rule_band(self.settings, self.portfolio)
        self.stamps = dict.fromkeys(range(len(self.feeds)), 0.0)  # of each feed's latest bar
        self._open_orders: dict[int, bt.Order] = {}
        self._settled: dict[int, tuple[float, float]] = {}

    def arrivals(self) -> list[int]:
        """The places of the feeds that have a new bar, or a new tick of one."""
        due = []
        for place, data in enumerate(self.feeds):
            clock = data.lines.datetime
            if len(clock) and clock[0] > self.stamps[place]:
                self.stamps[place] = clock[0]
                due.append(place)
        return due

    def hold(self, weights: Sequence[float], due: list[int]) -> None:
        """Order whatever it takes for each feed that is `due` to be its weight of the equity."""
        broker, feeds = self.broker, self.feeds
        due = due if self._backtest else [place for place in due if can_trade(feeds[place])]
        for place in sorted({*self._open_orders, *self._settled}.intersection(due)):
            self._withdraw(place)
            if place in self._settled:
                self._take_gap(place)
        if self.portfolio and self._backtest and len(due) < len(feeds):
            self._settle_silent()
        positions = (
            (place, weights[place], held, feeds[place].lines.close[0])
            for place in due
            if ((held := broker.getposition(feeds[place]).size) or weights[place])
            and place not in self._open_orders
        )
        for place in () if self._backtest else due:
            if 0 < abs(weights[place]) * broker.getvalue() < self._lot * feeds[place].close[0]:
                name = feeds[place]._name or "the feed"
                warnings.warn(f"The account is too small for one lot of {name} at its weight.", stacklevel=1)
        fees = broker.getcommissioninfo(feeds[0]).getcommission
        for place, size, weight in size_orders(
            positions, broker.getvalue(), broker.getcash(), self.band, fees, self._lot
        ):
            self._open_orders[place] = self._order(feeds[place], size, weight)

    def _order(self, data: Any, size: float, weight: float) -> bt.Order:
        place, amount = self.buy if size > 0 else self.sell, abs(size)
        if not isinstance(self.broker, bt.brokers.BackBroker):  # a real one would pass on further keywords
            return place(data, size=int(amount) if amount % 1 == 0 else amount)
        if isinstance(self.broker, Broker) or not math.isnan(data.open[0]):
            return place(data, size=amount, weight=weight, lot=self._lot)
        order = place(data, size=amount, exectype=bt.Order.Close, weight=weight, lot=self._lot)
        order.dteos = order.created.dt  # the next bar's close, and not the session's
        return order

    def _withdraw(self, place: int) -> None:
        """A real broker takes time to cancel. Until it has, the feed gets no further order."""
        if (order := self._open_orders.get(place)) is not None:
            if order.alive():
                self.cancel(order)
            if not order.alive():
                del self._open_orders[place]

    def _settle_silent(self) -> None:
        now = self.datetime[0]
        before = now - delisted_after(self.settings)
        for place in [place for place, stamp in self.stamps.items() if 0 < stamp < before]:
            data = self.feeds[place]
            self._withdraw(place)
            if held := self.broker.getposition(data).size:
                self._settled[place] = held, data.close[0]
                fill_at(self.broker, self._order(data, -held, 0.0), data.close[0], now)

    def _take_gap(self, place: int) -> None:
        data, (held, last) = self.feeds[place], self._settled.pop(place)
        quote = quote_of(data)
        self.broker.cash += held * (quote - last)
        self.broker._get_value()
        if isinstance(self.broker, Broker):
            for size, price in ((held, last), (-held, quote)):
                self.broker.books.fills.append((self.datetime[0], data._name, size, price, 0, 0))
