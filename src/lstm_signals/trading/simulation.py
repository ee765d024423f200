"""Running a strategy through Backtrader, on given dates and costs, and writing down what it did."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import backtrader as bt
import numpy as np
import pandas as pd

from ..settings import Settings
from .broker import make_broker
from .feed import Known, feed_with_columns, to_days, to_seconds
from .ledger import FILL_COLUMNS, Ledger
from .strategy import DRIFT, WeightStrategy

Pool = Mapping[str, pd.DataFrame]


def trade_weights(
    pool: Pool, weights: Mapping[str, pd.Series], opens: pd.Timestamp, settings: Settings
) -> Ledger:
    """Hold the weights decided at each close, from the close dated `opens` on."""
    traded = {name: some for name, bars in pool.items() if len(some := bars.loc[opens:].iloc[:, :5])}
    columns = [weights[name].loc[opens:].tolist() for name in traded]
    return trade(traded, _Follow, {"weights": columns}, opens, settings)


def trade(
    pool: Pool,
    strategy: type[bt.Strategy],
    parameters: Mapping[str, Any],
    opens: pd.Timestamp,
    settings: Settings,
    known: Mapping[str, Known] | None = None,
    bar_by_bar: bool = False,
) -> Ledger:
    """Run `strategy` with a named feed per series. Its first `next` is at the close dated `opens`."""
    starts = [int(bars.index.searchsorted(opens, side="right")) for bars in pool.values()]

    class Started(strategy):
        def _periodset(self) -> None:
            super()._periodset()
            self._minperiods: list[int] = list(map(max, self._minperiods, starts))

    cerebro = bt.Cerebro(stdstats=False, preload=not bar_by_bar)
    cerebro.broker = make_broker(settings)
    cerebro.broker.p.opens = to_days(pd.Index([opens]))[0]
    for name, bars in pool.items():
        cerebro.adddata(feed_with_columns(bars, name, known[name] if known else None))
    cerebro.addstrategy(Started, **parameters)
    cerebro.addanalyzer(_Bookkeeper, _name="books")
    dates = pd.DatetimeIndex(np.unique(np.concatenate([bars.index for bars in pool.values()])), name="date")
    return _ledger(cerebro.run()[0].analyzers.books, dates[dates > opens], settings)


class _Follow(WeightStrategy):
    params = (("weights", None),)

    def next(self) -> None:
        now, drift = self.datetime[0], DRIFT / len(self.datas)
        pairs = zip(self.datas, self.p.weights, strict=True)
        due = [
            (data, weights[len(data) - 1]) for data, weights in pairs if len(data) and data.datetime[0] == now
        ]
        if len(due) > 1:  # sales go first, to pay for the purchases
            equity = self.broker.getvalue()
            due.sort(key=lambda pair: pair[1] * equity - self.getposition(pair[0]).size * pair[0].close[0])
        for data, weight in due:
            self.hold(data, weight, drift)

    prenext = next


class _Bookkeeper(bt.Analyzer):
    def start(self) -> None:
        self.closes: list[tuple[float, float, float]] = []
        self.fills: list[tuple[float, float, float, float, str]] = []
        self.rejected: set[int] = set()

    def next(self) -> None:
        broker = self.strategy.broker
        self.closes.append((self.strategy.datetime[0], broker.getvalue(), broker.getcash()))

    def notify_order(self, order: bt.Order) -> None:
        if order.status in (order.Margin, order.Rejected):
            self.rejected.add(order.ref)
        for bit in order.executed.iterpending():
            self.fills.append((bit.dt, bit.size, bit.price, bit.comm, order.data._name))


def _ledger(books: _Bookkeeper, dates: pd.DatetimeIndex, settings: Settings) -> Ledger:
    def dated(rows: list[Any], columns: list[str]) -> pd.DataFrame:
        frame = pd.DataFrame(rows, columns=["date", *columns])
        frame["date"] = pd.DatetimeIndex(to_seconds(frame["date"]).astype("datetime64[s]")).as_unit(
            dates.unit
        )
        return frame

    fills = dated(books.fills, ["size", "price", "commission", "ticker"])
    fills = fills.astype({"size": float, "price": float, "commission": float})
    quoted = fills["price"] / (1 + np.sign(fills["size"]) * settings.slippage_bps / 1e4)
    fills["slippage"] = (fills["price"] - quoted) * fills["size"]

    closes = dated(books.closes, ["equity", "cash"]).groupby("date").last().reindex(dates).ffill()
    if settings.fill == "close":  # Backtrader books such a fill on the bar after its date
        paid = pd.DataFrame({"equity": fills["slippage"], "cash": fills["size"] * fills["price"]})
        paid = paid.add(fills["commission"], axis=0).groupby(fills["date"]).sum()
        closes -= paid.reindex(dates, fill_value=0)
    equity = closes["equity"].rename(None)
    alive = equity.where(equity.cummin() > 0, 0)
    returns = (alive / alive.shift(fill_value=settings.cash) - 1).fillna(0)

    position = fills.groupby("ticker")["size"].cumsum()
    side = np.sign(position.where(position.abs() > 1e-9 * fills["size"].abs(), 0))
    entries = (side != 0) & (side != side.groupby(fills["ticker"]).shift())
    return Ledger(
        equity=equity,
        returns=returns,
        weights=(1 - closes["cash"] / equity).where(alive > 0, 0),
        fills=fills[list(FILL_COLUMNS)],
        orders=dated(books.strategy.broker.placed, ["ticker", "size", "kind", "limit"]),
        trades=int(entries.sum()),
        rejected_orders=len(books.rejected),
    )
