"""A moving-average crossover that enters only when the forecast agrees.

lstm-signals backtest --demo --strategy strategies/filtered_crossover.py --param fast=10 slow=50
"""

import backtrader as bt

from lstm_signals import LSTMForecast


class FilteredCrossover(bt.Strategy):
    params = (("fast", 20), ("slow", 60))

    def __init__(self) -> None:
        self.lstm = LSTMForecast(self.data)
        self.uptrend = bt.ind.SMA(period=self.p.fast) > bt.ind.SMA(period=self.p.slow)

    def next(self) -> None:
        if not self.position and self.uptrend[0] and self.lstm.expected_return[0] > 0:
            self.order_target_percent(target=1.0)
        elif self.position and not self.uptrend[0]:
            self.close()
