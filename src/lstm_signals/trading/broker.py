"""Backtrader's broker, with costs on, fractional shares, and entries that survive a gap."""

from __future__ import annotations

from typing import Any

import backtrader as bt

from ..settings import SettingsLike, as_settings


def trim_to_cash(order: bt.Order, price: float, ago: int) -> float:
    """A broker's `filler`. A buy that was affordable when it was decided shrinks to the cash at its fill.

    Backtrader would reject it whole. A buy that was never affordable is still rejected.
    """
    broker, size = order.owner.broker, order.executed.remsize
    held = broker.getposition(order.data).size
    if size > 0:
        costs, cash = broker.getcommissioninfo(order.data), broker.getcash()
        per_share = costs.getoperationcost(1, price) / costs.get_leverage() + costs.getcommission(1, price)
        cover = min(size, -held)
        affordable = max(cash / per_share * (1 - 1e-12), cover)
        intended = order.info.get("trim") or size * order.created.price <= cash * 1.001
        if intended and 0 < affordable < size:
            size = affordable
    if held * (held + size) < 0:
        # Backtrader books a reversal in two parts. If they missed the size by a rounding error, the order
        # would stay open.
        size = (held + size) - held
    order.size += size - order.executed.remsize
    order.executed.remsize = size
    return abs(size)


class _Costs(bt.CommInfoBase):
    params = (("stocklike", True), ("commtype", bt.CommInfoBase.COMM_PERC), ("percabs", True))

    def getsize(self, price: float, cash: float) -> float:
        return cash / price


class Broker(bt.brokers.BackBroker):
    """Cancels orders decided before `opens`, a Backtrader date, so that all strategies share their dates."""

    params = (("opens", 0.0),)

    def init(self) -> None:
        super().init()
        self.placed: list[tuple[float, str, float, str, float]] = []

    def submit(self, order: bt.Order, check: bool = True) -> Any:
        if (now := order.owner.datetime[0]) >= self.p.opens:
            asked = order.created
            self.placed.append((now, order.data._name, asked.size, order.getordername(), asked.price))
            return super().submit(order, check)
        order.cancel()
        self.notify(order)
        return order


def make_broker(settings: SettingsLike = None, **changes: Any) -> Broker:
    """The broker that backtests use, for a Cerebro of your own: `cerebro.broker = make_broker(cash=5000)`."""
    chosen = as_settings(settings, **changes)
    broker = Broker(cash=chosen.cash, checksubmit=False, filler=trim_to_cash, coc=chosen.fill == "close")
    broker.addcommissioninfo(_Costs(commission=chosen.commission_bps / 1e4))
    broker.set_slippage_perc(chosen.slippage_bps / 1e4, slip_out=True)
    return broker
