"""An account that holds given weights, without Backtrader: the same sizing and costs, and the same fills."""

import math
from collections import defaultdict
from operator import mul

import numpy as np

from .ledger import Books, Ledger
from .market import Market
from .sizing import Band, Order, affordable, size_orders


def replay(market: Market, weights: np.ndarray, band: Band) -> Ledger:
    """Hold the weights decided at each close. A ticker is ordered at its own close, for its next bar only."""
    account, costs, first = _Account(market), market.costs, market.first
    targets = np.where(np.isfinite(market.closes), weights, np.nan)
    at_close, carries = market.settings.fill == "close", bool(costs.cash_rate or costs.borrow_rate)
    changes = defaultdict(list)
    if market.portfolio:
        for row, place in np.argwhere(market.listed[1:] != market.listed[:-1]).tolist():
            changes[row + 1].append(place)

    places, shares, fees, lot = range(len(market.tickers)), account.shares, costs.fees, costs.lot
    for row in range(first, len(market.dates)):
        if carries and row > first and not at_close:
            account.carry(row)
        if account.open_orders:
            account.fill(row - 1 if at_close else row, market.closes if at_close else market.quotes, row - 1)
        if carries and row > first and at_close:
            account.carry(row)
        if row in changes:
            account.delist_and_relist(row, changes[row])
        marks = market.marks[row].tolist()
        positions = zip(places, targets[row].tolist(), shares, marks)  # noqa: B905 (it costs a fifth)
        equity = account.cash + sum(map(mul, shares, marks))
        if orders := size_orders(positions, equity, account.cash, band, fees, lot):
            account.place(row, orders)
    account.books.pending = [record for _, record in account.open_orders]
    return Ledger(market, account.books, weights, band)


class _Account:
    """What `Broker` and `WeightStrategy` do between them."""

    def __init__(self, market: Market) -> None:
        self._market, self._costs, self._names = market, market.costs, list(market.tickers)
        self.books = Books()
        self.cash = market.settings.cash
        self.shares = [0.0] * len(market.tickers)
        self.open_orders: list[tuple[int, tuple[float, str, float, str, float, float]]] = []
        self._settled: dict[int, float] = {}

    def place(self, row: int, orders: list[Order]) -> None:
        day, marks = self._market.days.item(row), self._market.marks
        for place, size, weight in orders:
            record = (day, self._names[place], size, "Market", marks.item(row, place), weight)
            self.books.orders.append(record)
            self.open_orders.append((place, record))

    def fill(self, row: int, quotes: np.ndarray, known: int) -> None:
        """At the `quotes` of `row`, with the spreads of the row `known`. An order with no bar waits."""
        market, costs, waiting = self._market, self._costs, []
        for place, record in self.open_orders:
            if math.isnan(quote := quotes.item(row, place)):
                waiting.append((place, record))
            elif market.traded.item(row, place):
                price = costs.fill_price(record[2], quote, market.spreads.item(known, place))
                if size := affordable(record[2], self.shares[place], price, self.cash, costs.fees, costs.lot):
                    self._book(row, place, size, price, quote, costs.fees(size, price))
        self.open_orders = waiting

    def carry(self, row: int) -> None:
        days, marks = self._market.days, self._market.marks[row - 1].tolist()
        short = -sum(held * mark for held, mark in zip(self.shares, marks, strict=True) if held < 0)
        interest, borrowing = self._costs.carry(self.cash, short, days.item(row) - days.item(row - 1))
        self.cash += interest - borrowing
        self.books.carry.append((days.item(row), interest, borrowing))

    def delist_and_relist(self, row: int, places: list[int]) -> None:
        market, costs = self._market, self._costs
        for place in places:
            last = market.marks.item(row - 1, place)
            if not market.listed[row, place]:
                self.open_orders = [order for order in self.open_orders if order[0] != place]
                if held := self.shares[place]:
                    price = costs.fill_price(-held, last, market.spreads.item(row, place))
                    self.books.orders.append((market.days[row], self._names[place], -held, "Market", last, 0))
                    self._book(row, place, -held, price, last, costs.fees(held, price))
                    self._settled[place] = held
            elif held := self._settled.pop(place, 0):
                for size, price in ((held, last), (-held, market.quotes.item(row, place))):
                    self._book(row, place, size, price, price, 0.0)

    def _book(self, row: int, place: int, size: float, price: float, quote: float, fees: float) -> None:
        self.cash -= size * price + fees
        self.shares[place] += size
        day, name = self._market.days.item(row), self._names[place]
        self.books.fills.append((day, name, size, price, fees, size * (price - quote)))
