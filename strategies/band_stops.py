"""Long in an uptrend, with a trailing stop whose distance comes from the forecast band.

lstm-signals backtest --demo --strategy strategies/band_stops.py --param widths=2
"""

import backtrader as bt

from lstm_signals import LSTMForecast, can_trade


class BandStops(bt.Strategy):
    params = (("widths", 3.0), ("trend", 50))  # the stop is this many times as far away as the lower band

    def __init__(self) -> None:
        self.lstm = LSTMForecast(self.data)
        self.trend = bt.ind.SMA(period=self.p.trend)
        self.order: bt.Order | None = None  # the entry, and then the stop
        self.level = 0.0

    def next(self) -> None:
        if not can_trade(self.data):
            return  # a live feed is replaying history
        close = self.data.close[0]
        if self.position.size > 0:
            self.level = max(self.level, close * (self.lstm.lower[0] / close) ** self.p.widths)
            if self.order and self.order.alive() and self.order.issell() and self.level > self.order.price:
                self.cancel(self.order)
            self.protect()
        elif not (self.order and self.order.alive()):
            self.level = 0.0
            if close > self.trend[0] and self.lstm.expected_return[0] > 0:
                self.order = self.order_target_percent(target=1.0)

    def notify_order(self, order: bt.Order) -> None:
        if order.status == order.Canceled and self.level and can_trade(self.data):
            self.protect()

    def protect(self) -> None:
        """A new stop waits until the broker has cancelled the old, or both might fill."""
        if self.position.size > 0 and not (self.order and self.order.alive()):
            self.order = self.sell(size=self.position.size, exectype=bt.Order.Stop, price=self.level)
