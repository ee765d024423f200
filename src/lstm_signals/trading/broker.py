"""Backtrader's broker, charging our `Costs`, filling only what could have filled, and keeping books."""

from __future__ import annotations

import math
from typing import Any, Self

import backtrader as bt

from ..settings import Settings, SettingsLike, as_settings
from ..settings.scopes import refuse_unused
from .costs import COST_SETTINGS, Costs
from .feed import quote_of
from .ledger import Books
from .liquidity import Liquidity
from .market import Market
from .sizing import affordable, in_lots

MOST_SHORT = 2
"""Short positions may be worth this many times the equity. That is the 50% margin of Regulation T."""
NO_CASH, NO_LOT, NO_MARGIN = "not enough cash", "less than one lot", "short beyond twice the equity"


def make_broker(settings: SettingsLike = None, **changes: Any) -> Broker:
    """The broker that backtests use, for a Cerebro of your own: `cerebro.broker = make_broker(cash=5000)`."""
    refuse_unused(changes, {*COST_SETTINGS, "cash", "fill"}, "make_broker")
    return Broker.of(as_settings(settings, **changes))


def market_broker(market: Market, kind: type[Broker] | None = None) -> Broker:
    broker = (kind or Broker).of(market.settings)
    broker.p.opens, broker.p.ends = market.days[[market.first, -1]].tolist()
    return broker


def trim_to_cash(order: bt.Order, price: float, ago: int = 0) -> float:
    """A broker's `filler`. An order that was affordable when it was decided shrinks to the cash at its fill.

    Backtrader would reject it whole. One that was never affordable is still rejected.
    """
    broker, size = order.owner.broker, order.executed.remsize
    held, cash = broker.getposition(order.data).size, broker.getcash()
    terms = broker.getcommissioninfo(order.data)
    if math.isnan(price):
        return 0
    in_shares = terms.stocklike and terms.get_leverage() == terms.p.mult == 1
    if in_shares and ("weight" in order.info or size * order.created.price <= cash * 1.001):
        size = affordable(size, held, price, cash, terms.getcommission, order.info.get("lot"))
    if held * (held + size) < 0:
        # Backtrader books a reversal in two parts. If they missed the size by a rounding error, the order
        # would stay open.
        size = (held + size) - held
    if size and size != order.executed.remsize:
        _resize(order, size)
        for child in broker._pchildren.get(order.ref, ()):  # a bracket's exits undo no more than its entry
            if child is not order and abs(child.size) > abs(order.size):
                _resize(child, math.copysign(order.size, child.size))
    return abs(size)


def fill_at(broker: bt.brokers.BackBroker, order: bt.Order, quote: float, now: float) -> None:
    """Fill a market order that has just been placed. Backtrader has no public way to without a new bar."""
    for queue in (broker.pending, broker.submitted):
        if order in queue:
            queue.remove(order)
    order.addinfo(forced=True)
    filler, broker.p.filler = broker.p.filler, None
    price = broker._slip_up(math.inf, quote) if order.isbuy() else broker._slip_down(0, quote)
    broker._execute(order, ago=0, price=price, dtcoc=now)
    broker.p.filler = filler
    broker._get_value()


def _resize(order: bt.Order, size: float) -> None:
    order.size = order.executed.size + size
    order.executed.remsize = size


def _record(order: bt.Order) -> tuple[float, str, float, str, float, float]:
    kind = order.info.get("kind", order.getordername())
    weight = order.info.get("weight", math.nan)
    return order.decided, order.data._name, order.executed.remsize, kind, order.created.price, weight


class _Commission(bt.CommInfoBase):
    params = (("costs", None), ("stocklike", True), ("commtype", bt.CommInfoBase.COMM_PERC))
    first_part: bool | None = None
    """Set during a fill. Backtrader asks for the fees of each part of an order, and only the first pays the
    fee per order."""

    def _getcommission(self, size: float, price: float, pseudoexec: bool) -> float:
        fees = self.p.costs.fees(size, price)
        if self.first_part is False:
            return fees - self.p.costs.fee_per_order
        self.first_part = None if self.first_part is None else False
        return fees

    def getsize(self, price: float, cash: float) -> float:
        return in_lots(cash / price, self.p.costs.lot)


class Broker(bt.brokers.BackBroker):
    """Cancels orders decided before `opens`, a Backtrader date, so that all strategies share their dates.

    An order with a `weight` in its `info` comes from `size_orders`, whose strategy minds its own margin.
    """

    params = (("costs", None), ("opens", 0.0), ("ends", math.inf))

    @classmethod
    def of(cls, settings: Settings) -> Self:
        costs = Costs.of(settings)
        broker = cls(costs=costs, cash=settings.cash, checksubmit=False, coc=settings.fill == "close")
        broker.addcommissioninfo(_Commission(costs=costs))
        broker.set_slippage_perc(costs.slippage_bps / 1e4, slip_out=True)
        return broker

    def init(self) -> None:
        super().init()
        self.books = Books()
        self._liquidity: dict[Any, Liquidity] = {}
        self._shorts: dict[Any, tuple[float, bt.Order]] = {}  # each one's latest price and latest order
        self._stalled: dict[tuple[Any, bool, int], bt.Order] = {}  # by a bar without trades
        self._quote: float | None = None
        self._then = math.inf

    def liquidity(self, data: Any) -> Liquidity:
        if data not in self._liquidity:
            self._liquidity[data] = Liquidity(data)
        return self._liquidity[data]

    def submit(self, order: bt.Order, check: bool = True) -> Any:
        if (now := order.owner.datetime[0]) < self.p.opens:
            return self._cancel(order)
        if (lot := self.p.costs.lot) and order.size != -self.positions[order.data].size:
            if not (size := in_lots(order.size, lot)):
                return self._reject(order, NO_LOT)
            _resize(order, size)
            order.addinfo(lot=lot)
        # A strategy that sees its position unchanged repeats the order, and does not mean it twice.
        stalled = self._stalled.pop((order.data, order.isbuy(), order.exectype), None)
        if stalled is not None and stalled.alive():
            self.cancel(stalled)
        order.decided = now
        self.books.orders.append(_record(order))
        return super().submit(order, check)

    def notify(self, order: bt.Order) -> None:
        self.count_rejection(order)
        super().notify(order)

    def count_rejection(self, order: bt.Order) -> None:
        if order.status in (order.Margin, order.Rejected):
            usual = NO_CASH if order.status == order.Margin else "its parent order was not accepted"
            self.books.rejections[order.info.get("reason", usual)] += 1

    def next(self) -> None:
        equity, costs = self._value, self.p.costs
        if not self.cerebro._dopreload:
            for data in self.cerebro.datas:
                self.liquidity(data).update()
        carries = costs.cash_rate or costs.borrow_rate
        if carries and not self.p.coc:
            self._carry()
        self._trade()
        if carries and self.p.coc:  # what has just filled was held since the close before
            self._carry()
            self._get_value()
        if self._shorts:
            self._call_margin(equity)
            self._shorts = {data: (data.close[0], order) for data, (_, order) in self._shorts.items()}

    def _trade(self) -> None:
        super().next()

    def stop(self) -> None:
        self.books.pending = [_record(order) for order in self.pending if order.active()]

    def _try_exec(self, order: bt.Order) -> None:
        # When another feed ticks, Backtrader would try the order on a bar that is already past.
        now = order.data.datetime[0]
        since = order.parent.executed.dt if order.parent is not None else order.created.dt
        cheats = order.exectype == order.Market and (self.p.coc or self.p.coo)
        if now > order.info.get("tried", since) or cheats or order.exectype == order.Historical:
            order.info["tried"], self._quote = now, None
            super()._try_exec(order)

    def _try_exec_market(self, order: bt.Order, popen: float, phigh: float, plow: float) -> None:
        super()._try_exec_market(order, order.data.close[0] if math.isnan(popen) else popen, phigh, plow)

    def _slip_up(self, pmax: float, price: float, doslip: bool = True, lim: bool = False) -> Any:
        self._quote = price
        return super()._slip_up(pmax, price, doslip, lim)

    def _slip_down(self, pmin: float, price: float, doslip: bool = True, lim: bool = False) -> Any:
        self._quote = price
        return super()._slip_down(pmin, price, doslip, lim)

    def _execute(
        self,
        order: bt.Order,
        ago: Any = None,
        price: Any = None,
        cash: Any = None,
        position: Any = None,
        dtcoc: Any = None,
    ) -> Any:
        if ago is None or price is None:
            return super()._execute(order, ago, price, cash, position, dtcoc)
        data, forced, sized = order.data, "forced" in order.info, "weight" in order.info
        quote, self._quote = self._quote or price, None
        if not forced and not self.liquidity(data).had_trades(-1 if dtcoc else ago):
            order.info["coc"], order.pannotated = False, None  # that price has passed
            if order.exectype in (order.Market, order.Close):
                self._stalled[data, order.isbuy(), order.exectype] = order
            return None
        price = self._price(order, quote, price, 0 if forced and sized else -1)
        if not trim_to_cash(order, price):
            return self._cancel(order) if sized else self._reject(order, NO_CASH)
        held, size = self.positions[data].size, order.executed.remsize
        if not sized and size < 0 and held + size < 0:
            further = min(-size, -held - size) * quote
            if self._short_value() + further > MOST_SHORT * self._value:
                return self._reject(order, NO_MARGIN)

        terms, fills = self.getcommissioninfo(data), len(order.executed.exbits)
        terms.first_part = not fills
        super()._execute(order, ago, price, dtcoc=dtcoc)
        terms.first_part = None
        if len(order.executed.exbits) > fills:
            bit, held = order.executed.exbits[-1], self.positions[data].size
            self.books.fills.append(
                (bit.dt, data._name, bit.size, price, bit.comm, bit.size * (price - quote))
            )
            self._shorts[data] = (self._shorts.get(data, (quote,))[0], order)
            if held >= 0:
                del self._shorts[data]
        return None

    def _price(self, order: bt.Order, quote: float, slipped: float, ago: int) -> float:
        """The slipped price, or the far side of an evident spread, but never beyond the order's limit."""
        half = self.liquidity(order.data).half_spread(ago) * self.p.costs.spread
        limit = order.created.price if order.exectype == order.Limit else order.created.pricelimit
        limited = order.exectype in (order.Limit, order.StopLimit, order.StopTrailLimit)
        if order.isbuy():
            return min(max(slipped, quote * (1 + half)), limit if limited else math.inf)
        return max(min(slipped, quote * (1 - half)), limit if limited else 0)

    def _cancel(self, order: bt.Order) -> bt.Order:
        order.cancel()
        self.notify(order)
        return order

    def _reject(self, order: bt.Order, reason: str) -> bt.Order:
        order.addinfo(reason=reason)
        order.reject() if reason == NO_LOT else order.margin()
        self.notify(order)
        self._ococheck(order)
        self._bracketize(order, cancel=True)
        return order

    def _short_value(self) -> float:
        return -sum(self.positions[data].size * mark for data, (mark, _) in self._shorts.items())

    def _now(self) -> float:
        return max((data.datetime[0] for data in self.cerebro.datas if len(data)), default=0.0)

    def _carry(self) -> None:
        now = min(self._now(), self.p.ends)
        if now > self._then:
            interest, borrowing = self.p.costs.carry(self.cash, self._short_value(), now - self._then)
            self.cash += interest - borrowing
            self.books.carry.append((now, interest, borrowing))
        if now >= self.p.opens:
            self._then = now

    def _call_margin(self, equity: float) -> None:
        """If the last close left too little equity, and the strategy has not covered, cover at this open."""
        if self._short_value() <= MOST_SHORT * equity:
            return
        now = self._now()
        for data, (_, last) in list(self._shorts.items()):
            if "weight" not in last.info and data.datetime[0] == now and self.liquidity(data).had_trades():
                order = self.buy(last.owner, data, -self.positions[data].size, kind="Margin call")
                fill_at(self, order, quote_of(data), now)
