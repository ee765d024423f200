"""The position rule as a Backtrader strategy, and as a signal."""

from __future__ import annotations

import copy
import math
from typing import Any

import backtrader as bt

from .broker import trim_to_cash
from .indicator import LSTMForecast
from .rule import PositionRule

DRIFT = 0.1
"""Prices move a position off its target. It is put back once it is this far off, as a share of equity."""
_RULE_SETTINGS = ("allow_short", "holding_bars", "target_volatility", "rebalance_band")


class WeightStrategy(bt.Strategy):
    """Holds shares of equity. An order is sized at the close, in fractions, and fills at the next open."""

    def __init__(self) -> None:
        self._targets: dict[int, float] = {}
        self._pending: dict[int, bt.Order] = {}

    def start(self) -> None:
        if isinstance(self.broker, bt.brokers.BackBroker) and self.broker.p.filler is None:
            self.broker.set_filler(trim_to_cash)

    def hold(self, data: bt.AbstractDataBase, weight: float, drift: float = DRIFT) -> None:
        """Order whatever it takes for `data` to be `weight` of equity."""
        if (order := self._pending.get(id(data))) is not None and order.alive():
            return
        equity, held, close = self.broker.getvalue(), self.getposition(data).size, data.close[0]
        weight = weight if equity > 0 else 0.0
        unchanged = weight == self._targets.get(id(data), 0.0) and bool(held) == bool(weight)
        if unchanged and abs(held * close - weight * equity) <= drift * abs(equity):
            return
        self._targets[id(data)] = weight
        size = weight * equity / close - held
        if size > 0 and weight > 0:  # leave room for the commission, or the broker's check would refuse
            costs = self.broker.getcommissioninfo(data).getcommission(size, close)
            size -= costs / close + 1e-12 * size
        if abs(size) * close > 1e-9 * equity or (held and not weight):
            kind = bt.Order.Close if math.isnan(data.open[0]) else bt.Order.Market
            place = self.buy if size > 0 else self.sell
            self._pending[id(data)] = place(data, size=abs(size), exectype=kind, trim=True)


class LSTMStrategy(WeightStrategy):
    """Trades `LSTMForecast` on the first feed: long or flat, never levered, smaller when volatility is high.

    Takes any setting and any parameter of `LSTMForecast` as a keyword. It weighs forecasts against the costs
    in the settings; the costs that it pays are the broker's, so use `make_broker` to have them agree.

    Attributes
    ----------
    lstm
        The indicator.
    weight
        The share of equity decided on at the latest close.
    """

    params = tuple((name, None) for name in _RULE_SETTINGS)

    def __init__(self, **arguments: Any) -> None:
        super().__init__()
        given = {name: value for name in _RULE_SETTINGS if (value := getattr(self.p, name)) is not None}
        self.lstm = LSTMForecast(self.data, **arguments, **given)
        self._weights, self.weight = _BarRule(self.lstm), 0.0

    def prenext(self) -> None:
        self.weight = self._weights()

    def next(self) -> None:
        self.weight = self._weights()
        self.hold(self.data, self.weight)


class LSTMSignal(bt.Indicator):
    """For `cerebro.add_signal`: above zero when `LSTMStrategy` would be long, below when it would be out.

    Takes the arguments of `LSTMForecast`. With `allow_short`, it is zero when flat and below zero when short.
    """

    lines: Any = ("signal",)

    def __init__(self, **arguments: Any) -> None:
        self.lstm = LSTMForecast(*self.datas, **arguments)
        self._weights = _BarRule(self.lstm)

    def next(self) -> None:
        weight = self._weights()
        if math.isfinite(self.lstm.forecast[0]):
            self.lines.signal[0] = weight if weight or self.lstm.settings.allow_short else -1

    prenext = next


class _BarRule:
    """The position rule, stepped once per bar however many ticks the bar has."""

    def __init__(self, lstm: LSTMForecast) -> None:
        self._lstm, self._length = lstm, 0
        self._before = self._rule = PositionRule(lstm.settings)

    def __call__(self) -> float:
        lstm = self._lstm
        if len(lstm) > self._length:
            self._before, self._length = self._rule, len(lstm)
        self._rule = copy.copy(self._before)
        return self._rule.step(lstm.expected_return[0], lstm.volatility[0]) if len(lstm) else 0.0
