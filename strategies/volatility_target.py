"""Always long, with the position sized so that its forecast volatility stays near a target.

lstm-signals backtest --demo --strategy strategies/volatility_target.py --param target=0.10
"""

import backtrader as bt

from lstm_signals import LSTMForecast, can_trade


class VolatilityTarget(bt.Strategy):
    params = (("target", 0.15), ("bars_a_year", 252), ("band", 0.1))

    def __init__(self) -> None:
        self.lstm = LSTMForecast(self.data)
        self.order: bt.Order | None = None

    def next(self) -> None:
        if not can_trade(self.data) or (self.order and self.order.alive()):
            return  # a live feed is replaying history, or the broker is still at work on the last order
        ideal = min(1.0, self.p.target / (self.lstm.volatility[0] * self.p.bars_a_year**0.5))
        held = self.position.size * self.data.close[0] / self.broker.getvalue()
        if abs(ideal - held) > self.p.band:
            self.order = self.order_target_percent(target=ideal)
