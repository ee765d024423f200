"""What one account did: the broker's records, and what follows from them and the closes."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from .feed import to_seconds
from .market import Market
from .sizing import Band, size_orders

FILLS = {"ticker": object, **dict.fromkeys(("size", "price", "commission", "slippage"), float)}
ORDERS = {"ticker": object, "size": float, "kind": object, "limit": float, "weight": float}
TRADES = (
    "ticker",
    "side",
    "entry_date",
    "entry_price",
    "exit_date",
    "exit_price",
    "bars",
    "profit",
    "return",
)


@dataclass
class Books:
    """Rows that a broker writes as it goes. Each starts with a Backtrader date; `Ledger` has the columns."""

    fills: list[tuple[float, str, float, float, float, float]] = field(default_factory=list)
    orders: list[tuple[float, str, float, str, float, float]] = field(default_factory=list)
    pending: list[tuple[float, str, float, str, float, float]] = field(default_factory=list)
    carry: list[tuple[float, float, float]] = field(default_factory=list)
    rejections: Counter[str] = field(default_factory=Counter)


class Ledger:
    """One account, from the first close that decides an order to the last bar.

    Attributes
    ----------
    fills
        A row per fill: `date`, `ticker`, `size` in signed shares, `price` with slippage, `commission` (with
        fees) and `slippage` in money, and the `position` that it left.
    orders, pending
        A row per order, dated by the bar it was decided on: `date`, `ticker`, `size`, `kind`, `limit`, and
        the `weight` that it aims at, if it was sized from one. `pending` are still open after the last bar.
    carry
        `interest` earned and `borrowing` fees paid, in money, by `date`.
    rejections
        The number of orders that the broker rejected, by reason.
    dates
        Those of `equity`, `returns` and `weights`.
    """

    def __init__(
        self, market: Market, books: Books, weights: np.ndarray | None = None, band: Band | None = None
    ) -> None:
        self.market, self.dates, self.cash = market, market.scored, market.settings.cash
        self.fills = self._dated(books.fills, FILLS).sort_values("date", kind="stable", ignore_index=True)
        # Not pandas' own sum, which compensates for rounding and so would miss the broker's exact zero.
        sizes = self.fills.groupby("ticker")["size"]
        self.fills["position"] = sizes.transform(lambda some: some.to_numpy().cumsum())
        self.orders, self.pending = self._dated(books.orders, ORDERS), self._dated(books.pending, ORDERS)
        self.carry = self._dated(books.carry, {"interest": float, "borrowing": float})
        self.rejections = dict(books.rejections)
        self._ideal, self._band = None if weights is None else weights[-1].copy(), band

    @cached_property
    def equity(self) -> pd.Series:
        """The account's value at each close. It can be negative after a short sale."""
        return pd.Series(self._values[self._rows], self.dates)

    @cached_property
    def returns(self) -> pd.Series:
        """Simple returns after costs. An account that is wiped out shows -1, and 0 from then on."""
        alive = self.equity.where(self.equity.cummin() > 0, 0)
        return (alive / alive.shift(fill_value=self.cash) - 1).fillna(0)

    @property
    def weights(self) -> pd.DataFrame:
        """Each ticker's signed value over the equity, at each close."""
        return pd.DataFrame(self._as_weights(self._shares())[self._rows], self.dates, self.market.tickers)

    @cached_property
    def exposure(self) -> pd.Series:
        """Longs plus shorts, over the equity."""
        return self.weights.abs().sum(axis=1)

    @property
    def targets(self) -> pd.DataFrame:
        """The weights decided on, at every close from the first: each is that of the ticker's latest order.

        For a strategy that does not size from weights: its positions plus that close's market orders.
        """
        market, orders = self.market, self.orders
        if orders["weight"].notna().all():
            return market.frame(self._carried(orders, "weight")).iloc[market.first :]
        shares, sure = self._shares(), orders[orders["kind"].isin(["Market", "Close"])]
        if market.settings.fill == "close":  # the earlier ones have filled by their own date
            sure = sure[(sure["date"] == market.dates[-1]) | (sure["kind"] == "Close")]
        np.add.at(shares, self._cells(sure), sure["size"].to_numpy())
        return market.frame(self._as_weights(shares)).iloc[market.first :]

    @property
    def holdings(self) -> pd.Series:
        """Signed shares of each ticker after the last bar."""
        return self.fills.groupby("ticker")["position"].last().reindex(self.market.tickers, fill_value=0.0)

    @property
    def balance(self) -> float:
        """The cash after the last bar."""
        return float(self._values[-1] - self.holdings @ self.market.marks[-1])

    @property
    def profits(self) -> pd.Series:
        """Money made on each ticker after the costs of its fills. With `carry`, they sum to the gain."""
        paid = self._paid.groupby(self.fills["ticker"]).sum().reindex(self.market.tickers, fill_value=0.0)
        return self.holdings * self.market.marks[-1] - paid

    @property
    def beyond_volume(self) -> float:
        """The share of the value traded in fills larger than their bar's volume, were that in shares."""
        sizes, volumes = self.fills["size"].abs(), self.market.volumes[self._cells(self.fills)]
        values = sizes * self.fills["price"]
        return float(values[(sizes > volumes) & (volumes > 0)].sum() / values.sum()) if len(sizes) else 0.0

    @cached_property
    def trades(self) -> pd.DataFrame:
        """A row per round trip, from flat to flat, with the columns `TRADES`.

        The prices are those of its first and last fills, and `return` is the move between them, in its
        favour. `profit` is money, after the costs of all its fills. One that is still open has no exit, and
        is valued at the last close.
        """
        fills, market = self.fills, self.market
        after = fills["position"].where(fills["position"].abs() > 1e-9 * fills["size"].abs(), 0)
        before = after.groupby(fills["ticker"]).shift(fill_value=0)
        closed = np.minimum(fills["size"].abs(), before.abs()).where(before * fills["size"] < 0, 0)
        opened = (fills["size"].abs() - closed).where((before * after < 0) | (closed == 0), 0)
        starts = (after != 0) & (before * after <= 0)
        number = starts.groupby(fills["ticker"]).cumsum()
        bar = np.isfinite(market.closes).cumsum(axis=0, dtype=np.int32)

        def legs(shares: pd.Series, number: pd.Series, end: str) -> pd.DataFrame:
            paid = self._paid * shares / fills["size"].abs()
            rows = fills.assign(number=number, shares=shares, paid=paid, bar=bar[self._cells(fills)])
            taken = {"shares": "sum", "paid": "sum", **dict.fromkeys(("date", "price", "size", "bar"), end)}
            return rows[shares > 0].groupby(["ticker", "number"]).agg(taken)

        entries = legs(opened, number, "first")
        exits = legs(closed, number - starts, "last").reindex(entries.index)
        left, side = entries["shares"] - exits["shares"].fillna(0), np.sign(entries["size"])
        is_open = left > 1e-9 * entries["shares"]
        places = market.tickers.get_indexer(entries.index.get_level_values("ticker"))
        columns = (
            market.tickers[places],
            np.where(side > 0, "long", "short"),
            entries["date"],
            entries["price"],
            exits["date"].mask(is_open),
            exits["price"].mask(is_open),
            (exits["bar"].mask(is_open, bar[-1, places]) - entries["bar"]).astype(int),
            side * left * market.marks[-1, places] - entries["paid"] - exits["paid"].fillna(0),
            side * (exits["price"].mask(is_open, market.marks[-1, places]) / entries["price"] - 1),
        )
        table = pd.DataFrame({name: np.asarray(one) for name, one in zip(TRADES, columns, strict=True)})
        return table.sort_values("entry_date", kind="stable", ignore_index=True)

    def orders_for(self, shares: pd.Series, cash: float) -> pd.DataFrame:
        """The last close's decision, for another account: `shares` by ticker, and its cash.

        A row per order, sales first: `ticker`, signed `size`, the close as `price`, the `weight` that it aims
        at, and its estimated `cost` in money. A ticker with no bar on the last date gets none.
        """
        market, costs, band = self.market, self.market.costs, self._band
        ideal = self.targets.iloc[-1].to_numpy() if self._ideal is None else self._ideal
        if band is None:  # a strategy that does its own sizing has shown, by an order, that it wants a change
            band = Band() if (self.orders["date"] == market.dates[-1]).any() else Band(0, 0.25)
        held = shares.reindex(market.tickers, fill_value=0).to_numpy(float)
        prices = market.marks[-1]
        weights = np.where(np.isfinite(market.closes[-1]), ideal, np.nan)
        positions = zip(range(len(held)), weights.tolist(), held.tolist(), prices.tolist(), strict=True)
        rows = []
        for place, size, weight in size_orders(
            positions, cash + held @ prices, cash, band, costs.fees, costs.lot
        ):
            price = costs.fill_price(size, prices[place], market.spreads[-1, place])
            cost = size * (price - prices[place]) + costs.fees(size, price)
            rows.append((market.tickers[place], size, prices[place], weight, cost))
        return pd.DataFrame(rows, columns=["ticker", "size", "price", "weight", "cost"])

    @property
    def _paid(self) -> pd.Series:
        return self.fills["size"] * self.fills["price"] + self.fills["commission"]

    @cached_property
    def _values(self) -> np.ndarray:
        """The equity on every date of the market."""
        count, carry = len(self.market.dates), self.carry
        paid = np.bincount(self._row(self.fills["date"]), self._paid, count)
        earned = np.bincount(self._row(carry["date"]), carry["interest"] - carry["borrowing"], count)
        cash = np.append(self.cash, earned - paid).cumsum()[1:]
        return cash + (self._shares() * self.market.marks).sum(axis=1)

    @property
    def _rows(self) -> np.ndarray:
        return self._row(self.dates)

    def _row(self, dates: Any) -> np.ndarray:
        return (self.market.dates.searchsorted(dates, side="right") - 1).clip(min=0)

    def _cells(self, rows: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        return self._row(rows["date"]), self.market.tickers.get_indexer(rows["ticker"])

    def _shares(self) -> np.ndarray:
        return self._carried(self.fills, "position")

    def _carried(self, rows: pd.DataFrame, column: str) -> np.ndarray:
        """On each date, the value in each ticker's latest row, or 0."""
        latest = np.zeros(self.market.marks.shape, np.int32)
        np.maximum.at(latest, self._cells(rows), np.arange(1, len(rows) + 1, dtype=np.int32))
        return np.append(0.0, rows[column])[np.maximum.accumulate(latest)]

    def _as_weights(self, shares: np.ndarray) -> np.ndarray:
        equity = np.where(np.minimum.accumulate(self._values) > 0, self._values, np.inf)
        return shares * self.market.marks / equity[:, None] + 0.0

    def _dated(self, rows: list[Any], columns: dict[str, Any]) -> pd.DataFrame:
        frame = pd.DataFrame(rows, columns=["date", *columns]).astype(columns)
        dates = pd.DatetimeIndex(to_seconds(frame["date"]).astype("datetime64[s]"))
        return frame.assign(date=dates.as_unit(self.market.dates.unit))
