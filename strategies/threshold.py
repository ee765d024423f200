"""Long when the chance of a rise is high enough, and out when it has fallen back.

lstm-signals backtest --demo --strategy strategies/threshold.py --param enter=0.53
"""

import backtrader as bt

from lstm_signals import LSTMForecast, can_trade


class Threshold(bt.Strategy):
    params = (("enter", 0.52), ("leave", 0.50))  # two levels, so that a wavering forecast does not churn

    def __init__(self) -> None:
        self.lstm = LSTMForecast(self.data)
        self.order: bt.Order | None = None

    def next(self) -> None:
        if not can_trade(self.data) or (self.order and self.order.alive()):
            return  # a live feed is replaying history, or the broker is still at work on the last order
        if self.position.size <= 0 and self.lstm.prob_up[0] > self.p.enter:
            self.order = self.order_target_percent(target=1.0)
        elif self.position and self.lstm.prob_up[0] < self.p.leave:
            self.order = self.close()
