"""A moving-average crossover that enters only when the forecast agrees.

lstm-signals backtest --demo --strategy strategies/filtered_crossover.py --param fast=10 slow=50
"""

import backtrader as bt

from lstm_signals import LSTMForecast, can_trade


class FilteredCrossover(bt.Strategy):
    params = (("fast", 20), ("slow", 60))

    def __init__(self) -> None:
        self.lstm = LSTMForecast(self.data)
        self.order: bt.Order | None = None
        self.uptrend = bt.ind.SMA(period=self.p.fast) > bt.ind.SMA(period=self.p.slow)

    def next(self) -> None:
        if not can_trade(self.data) or (self.order and self.order.alive()):
            return  # a live feed is replaying history, or the broker is still at work on the last order
        if self.position.size <= 0 and self.uptrend[0] and self.lstm.expected_return[0] > 0:
            self.order = self.order_target_percent(target=1.0)
        elif self.position and not self.uptrend[0]:
            self.order = self.close()
