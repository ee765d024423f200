"""The indicator in an ordinary Backtrader script.

python strategies/plain_cerebro.py [PRICES.csv]
"""

import sys

import backtrader as bt

from lstm_signals import LSTMForecast, can_trade, load_prices


class Mine(bt.Strategy):
    def __init__(self) -> None:
        self.lstm = LSTMForecast(self.data)
        self.order: bt.Order | None = None

    def next(self) -> None:
        if not can_trade(self.data) or (self.order and self.order.alive()):
            return  # a live feed is replaying history, or the broker is still at work on the last order
        if self.position.size <= 0 and self.lstm.forecast[0] > self.data.close[0]:
            self.order = self.order_target_percent(target=0.95)  # the rest is room for a gap up
        elif self.position and self.lstm.forecast[0] < self.data.close[0]:
            self.order = self.close()


if __name__ == "__main__":
    bars = load_prices(csv=sys.argv[1]) if sys.argv[1:] else load_prices(demo=True, start="2012-01-01")
    cerebro = bt.Cerebro()
    cerebro.adddata(bt.feeds.PandasData(dataname=bars))
    cerebro.addstrategy(Mine)
    cerebro.broker.setcash(1_000_000)
    cerebro.broker.setcommission(commission=0.0005)
    cerebro.run()
    print(f"Final value: {cerebro.broker.getvalue():,.0f}")
