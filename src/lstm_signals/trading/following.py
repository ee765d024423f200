"""An account that holds given weights in Backtrader, with the steps left out that such an account never uses.

For hundreds of feeds those steps, taken for each feed on each bar, are most of Backtrader's time.
"""

import math
from typing import Any

import backtrader as bt
import numpy as np

from .broker import Broker, market_broker
from .feed import BarFeed
from .ledger import Books
from .market import Market
from .sizing import Band
from .weight_strategy import WeightStrategy


def follow(market: Market, weights: np.ndarray, band: Band) -> Books:
    """The books of `replay`, through Backtrader's own orders, positions and cash."""
    cerebro, places = bt.Cerebro(stdstats=False), []
    cerebro.broker = market_broker(market, _SharesBroker)
    for place, (name, bars) in enumerate(market.pool.items()):
        if len(some := bars.loc[market.opens :].iloc[:, :5]):
            feed = cerebro.adddata(_PreloadedFeed(dataname=some), name)
            feed.liquidity = market.liquidity(name, len(some))
            places.append(place)
    targets = np.where(np.isfinite(market.closes), weights, np.nan)[market.first :, places]
    cerebro.addstrategy(_Follow, market=market, weights=targets, band=band)
    cerebro.run()
    return cerebro.broker.books


class _Follow(WeightStrategy):
    """Its `weights` are NaN where a feed has no bar."""

    params = (("market", None), ("weights", None), ("band", None))

    def start(self) -> None:
        self.settings, self.portfolio = self.p.market.settings, self.p.market.portfolio
        super().start()
        self.band = self.p.band

    def next(self) -> None:
        weights = self.p.weights[len(self) - 1]
        due = np.flatnonzero(~np.isnan(weights)).tolist()
        self.stamps.update(dict.fromkeys(due, self.datetime[0]))
        self.hold(weights.tolist(), due)

    def _getminperstatus(self) -> int:
        return -1  # it waits for no feed


class _PreloadedFeed(BarFeed):
    def preload(self) -> None:
        super().preload()
        self._read = [getattr(self.lines, name) for name in ("datetime", "open", "high", "low", "close")]
        self._days, self._rows = self.lines.datetime.array, self._rows[:0]

    def advance_peek(self) -> float:
        count = self._read[0].lencount
        return self._days[count] if count < len(self._days) else math.inf

    def advance(self, size: int = 1, datamaster: Any = None, ticks: bool = False) -> None:
        for line in self._read:
            line._idx += 1
            line.lencount += 1


class _SharesBroker(Broker):
    """For market orders in shares, which have no expiry, no children and no daily settlement."""

    def notify(self, order: bt.Order) -> None:
        """The strategy is told nothing, or it would keep a copy of every order and trade."""
        self.count_rejection(order)

    def _trade(self) -> None:
        for _ in range(len(self.pending)):
            self._try_exec(order := self.pending.popleft())
            if order.alive():
                self.pending.append(order)
            else:
                del self._ocos[order.ref]
                self._pchildren.pop(order.ref, None)
        self._get_value()

    def _get_value(self, datas: Any = None, lever: bool = False) -> float:
        held = (one.size * data.lines.close[0] for data, one in self.positions.items() if one.size)
        self._value = self.cash + sum(held)
        return self._value
