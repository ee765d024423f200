"""Long in an uptrend, with a trailing stop whose distance comes from the forecast band.

lstm-signals backtest --demo --strategy strategies/band_stops.py --param widths=2
"""

import backtrader as bt

from lstm_signals import LSTMForecast


class BandStops(bt.Strategy):
    params = (("widths", 3.0), ("trend", 50))  # the stop is this many times as far away as the lower band

    def __init__(self) -> None:
        self.lstm = LSTMForecast(self.data)
        self.trend = bt.ind.SMA(period=self.p.trend)
        self.stop_order: bt.Order | None = None

    def next(self) -> None:
        close = self.data.close[0]
        if not self.position:
            self.stop_order = None
            if close > self.trend[0] and self.lstm.expected_return[0] > 0:
                self.order_target_percent(target=1.0)
            return
        level = close * (self.lstm.lower[0] / close) ** self.p.widths
        if self.stop_order is None or level > self.stop_order.price:
            if self.stop_order is not None:
                self.cancel(self.stop_order)
            self.stop_order = self.sell(size=self.position.size, exectype=bt.Order.Stop, price=level)
