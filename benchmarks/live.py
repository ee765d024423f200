"""The cost of a live bar between refits, over a long feed, against a Keras `predict` on one such network."""

import argparse
import time

import backtrader as bt
import numpy as np
import psutil
from planted import planted_bars

from lstm_signals import BarFeed, LSTMForecast, Settings
from lstm_signals.forecasting.models.lstm.model import LSTM
from lstm_signals.forecasting.models.lstm.process import WORKER


def megabytes(process=None):
    return psutil.Process(process).memory_info().rss / 1e6


class Live(BarFeed):
    def islive(self):
        return True


class Timed(bt.Strategy):
    def __init__(self):
        self.lstm, self.times, self.memory = LSTMForecast(self.data), [], []

    def next(self):
        self.times.append(time.perf_counter())
        if len(self.times) % 1000 == 0:
            self.memory.append((megabytes(), megabytes(WORKER.start()[0].pid)))


def keras_seconds():
    from lstm_signals.forecasting.models.lstm.keras_files import stock_model

    shape = LSTM(Settings(), ()).shape
    model, window, times = stock_model(shape), np.zeros((1, shape.window, shape.inputs), "f"), []
    for _ in range(50):
        times.append(time.perf_counter())
        model.predict(window, verbose=0)
    return np.median(np.diff(times))


def main():
    parser = argparse.ArgumentParser(description=__doc__ + " Run it with an empty LSTM_SIGNALS_HOME.")
    parser.add_argument("--bars", type=int, default=50_000)
    parser.add_argument(
        "--daily", action="store_true", help="daily bars, which the pretrained networks serve"
    )
    options = parser.parse_args()
    cerebro = bt.Cerebro(stdstats=False, exactbars=1)
    cerebro.adddata(Live(dataname=planted_bars(count=options.bars, freq="B" if options.daily else "5min")[0]))
    cerebro.addstrategy(Timed)
    (strategy,) = cerebro.run()

    fifths = [1e3 * np.median(part) for part in np.array_split(np.diff(strategy.times), 5)]
    ours, keras = np.median(np.diff(strategy.times)), keras_seconds()
    print(f"A live bar {ours * 1e3:.2f} ms, Keras {keras * 1e3:.1f} ms: 1/{keras / ours:.0f} (target 1/25)")
    print("Milliseconds a bar, in each fifth of the feed:", *(f"{part:.2f}" for part in fifths))
    growth = np.subtract(strategy.memory[-1], strategy.memory[2]) * 1e3 / (len(strategy.memory) - 3)
    print("Memory grows by {:.0f} bytes a bar here, and by {:.0f} in the TensorFlow process".format(*growth))


if __name__ == "__main__":
    main()
