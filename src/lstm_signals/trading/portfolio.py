"""Many feeds in one Backtrader account, through listings, delistings and each market's own holidays."""

from __future__ import annotations

from typing import Any

import backtrader as bt
import numpy as np
import pandas as pd

from ..settings import Settings
from .allocation import PortfolioRule, delisted_after
from .broker import trim_to_cash
from .indicator import LSTMForecast
from .ledger import Ledger
from .simulation import Pool, trade

DUST = 1e-6
"""No position is opened with less than this share of equity."""


def trade_portfolio(pool: Pool, weights: pd.DataFrame, opens: pd.Timestamp, settings: Settings) -> Ledger:
    """Hold `weights`, which has a row for every date of the pool, from the close dated `opens` on."""
    traded = {name: some for name, bars in pool.items() if len(some := bars.loc[opens:].iloc[:, :5])}
    parameters = {"weights": weights.loc[opens:, list(traded)].to_numpy(), "settings": settings}
    return trade(traded, _Follow, parameters, opens, settings)


class PortfolioStrategy(bt.Strategy):
    """Holds shares of equity in many feeds. Each is ordered at its own close, to fill at its next open.

    A feed that falls silent is settled at its last close. Should it trade again, the account takes the gap
    as if it had held on, so that a halt is no escape from a loss.
    """

    settings: Settings

    def start(self) -> None:
        self._lengths, self._closes, self._dates, self._shares, self._settled = np.zeros((5, len(self.datas)))
        self._places = {id(data): place for place, data in enumerate(self.datas)}
        self._open_orders: dict[int, bt.Order] = {}
        self._patience = delisted_after(self.settings)
        self.broker.set_filler(_within_cash)

    def weights(self, due: np.ndarray) -> np.ndarray:
        """The share of equity for each feed, given which have just closed."""
        raise NotImplementedError

    def next(self) -> None:
        lengths, now = np.fromiter(map(len, self.datas), int), self.datetime[0]
        due, self._lengths = lengths > self._lengths, lengths
        self._dates[due] = now
        self._closes[due] = [self.datas[place].close[0] for place in np.flatnonzero(due)]
        silent = now - self._dates > self._patience
        for place in [place for place in self._open_orders if due[place] or silent[place]]:
            if (order := self._open_orders.pop(place)).alive():  # it found no cash, or no bar
                self.cancel(order)
        for place in np.flatnonzero(silent & (self._shares != 0)).tolist():
            self._settle(place)
        for place in np.flatnonzero(due & (self._settled != 0)).tolist():
            self._take_gap(place)
        self._rebalance(self.weights(due), due)

    prenext = next  # or nothing would be traded until the last listing

    def notify_order(self, order: bt.Order) -> None:
        self._shares[self._places[id(order.data)]] = self.getposition(order.data).size

    def clear(self) -> None:
        """Backtrader would keep every order and trade, which for hundreds of feeds is gigabytes."""
        for latest in self._tradespending:
            del self._trades[latest.data][latest.tradeid][:-1]
        super().clear()
        self._orders.clear()
        self.broker.orders.clear()

    def _rebalance(self, weights: np.ndarray, due: np.ndarray) -> None:
        equity = self.broker.getvalue()
        ideal = weights * max(equity, 0)
        wanted = np.where(due, ideal - self._shares * self._closes, 0)
        moving = np.abs(wanted) > (self.settings.portfolio_band + DUST) * np.abs(ideal)
        # Positions inside their band can hold the cash that an entry needs. The largest give it up first.
        shortfall = wanted[moving].sum() - self.broker.getcash()
        order = np.argsort(wanted, kind="stable")
        if shortfall > DUST * equity:
            spare = order[(wanted[order] < -DUST * equity) & ~moving[order]]
            moving[spare[: np.searchsorted(-wanted[spare].cumsum(), shortfall) + 1]] = True
        for place in order[moving[order]]:  # sales go first, to pay for the purchases
            data, size = self.datas[place], ideal[place] / self._closes[place] - self._shares[place]
            self._open_orders[place] = (self.buy if size > 0 else self.sell)(
                data, abs(float(size)), trim=True
            )

    def _settle(self, place: int) -> None:
        data, shares, now = self.datas[place], self._shares[place], self.datetime[0]
        self._settled[place], self._shares[place] = shares, 0
        order = self.close(data)
        # Backtrader has no public way to fill an order without a new bar.
        price = data.close[0] * (1 - np.sign(shares) * self.settings.slippage_bps / 1e4)
        self.broker._execute(order, ago=0, price=float(price), dtcoc=now)
        self.broker._get_value()

    def _take_gap(self, place: int) -> None:
        data = self.datas[place]
        self.broker.add_cash(float(self._settled[place]) * (data.open[0] - data.close[-1]))
        self.broker._get_value()
        self._settled[place] = 0


class LSTMPortfolio(PortfolioStrategy):
    """Holds the feeds with the highest expected return, and with `allow_short` sells the lowest short.

    Takes any setting as a keyword, such as `top`. Use it with `make_broker`, and leave `fill` at `open`.
    """

    def __init__(self, **arguments: Any) -> None:
        self.lstms = [LSTMForecast(data, wait=False, **arguments) for data in self.datas]
        self.settings = self.lstms[0].settings
        self._rule = PortfolioRule(self.settings, len(self.datas))

    def weights(self, due: np.ndarray) -> np.ndarray:
        lines = np.full((2, len(due)), np.nan)
        for place in np.flatnonzero(due):
            lines[:, place] = self.lstms[place].expected_return[0], self.lstms[place].volatility[0]
        return self._rule.step(self.datetime[0], *lines)


class _Follow(PortfolioStrategy):
    params = (("weights", None), ("settings", None))

    def __init__(self) -> None:
        self.settings = self.p.settings

    def weights(self, due: np.ndarray) -> np.ndarray:
        return self.p.weights[len(self) - 1]


def _within_cash(order: bt.Order, price: float, ago: int) -> float:
    """`trim_to_cash`, except that an order with no cash to open a position waits, and is never rejected.

    The sale that was to pay for it may be in a market that is still closed.
    """
    broker, size = order.owner.broker, order.executed.remsize
    held, cash = broker.getposition(order.data).size, broker.getcash()
    if cash - min(size, 0) * price / 2 > DUST * abs(broker.getvalue()):
        return trim_to_cash(order, price, ago)
    return min(abs(size), abs(held)) if size * held < 0 else 0
