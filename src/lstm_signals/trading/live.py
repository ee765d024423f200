"""What a strategy must know before it sends an order to a broker that may be real."""

import warnings

import backtrader as bt

from .feed import origin


def can_trade(data: bt.AbstractDataBase) -> bool:
    """Whether an order on `data` would be decided on the present. In a backtest it always is.

    A live feed replays history when it starts and after it reconnects, and a real broker would fill an order
    on such a bar at today's price. So a live feed must have said `LIVE`, and must be at its newest bar.
    """
    cerebro = data.getenvironment()
    live = [feed for feed in cerebro.datas if feed.islive()]
    if not live:  # a broker's feed that was asked for history alone says DELAYED throughout
        return isinstance(cerebro.broker, bt.brokers.BackBroker) or origin(data)._laststatus != data.DELAYED
    if origin(data).islive():
        live = [origin(data)]
    if any(feed._laststatus == feed.CONNECTED for feed in live):
        warnings.warn("No order is sent until the live feed calls put_notification(LIVE).", stacklevel=1)
    # A feed that has gone live is held back on an old bar while another catches up.
    return all(feed._laststatus == feed.LIVE for feed in live) and len(data) >= data.buflen()


def is_backtest(cerebro: bt.Cerebro) -> bool:
    """Whether both the broker and all the feeds are simulated."""
    return isinstance(cerebro.broker, bt.brokers.BackBroker) and not any(d.islive() for d in cerebro.datas)


def smallest_lot(data: bt.AbstractDataBase) -> float:
    """The step in which the broker takes orders on `data`: 1, or 0 if it takes any fraction.

    A commission scheme says that fractions are welcome by returning them from `getsize`.
    """
    cerebro = data.getenvironment()
    if is_backtest(cerebro):
        return 0.0
    return float(cerebro.broker.getcommissioninfo(data).getsize(7.0, 1000.003) % 1 == 0)
