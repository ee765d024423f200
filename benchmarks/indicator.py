"""The indicator on a feed that is not preloaded, against the same run with an SMA, with a warm cache."""

import argparse
import time

import backtrader as bt
from planted import planted_bars

from lstm_signals import BarFeed, LSTMForecast
from lstm_signals.trading import stream


class Reads(bt.Strategy):
    params = (("indicator", None),)

    def __init__(self):
        self.line = self.p.indicator(self.data)

    def next(self):
        self.line[0]


def seconds(indicator, feed, bars, resample):
    stream._kept.cache_clear()  # or a second run would take the first one's forecasts
    cerebro = bt.Cerebro(stdstats=False, preload=False)
    if resample:
        data = feed(dataname=bars, timeframe=bt.TimeFrame.Minutes, compression=30)
        cerebro.resampledata(data, timeframe=bt.TimeFrame.Minutes, compression=60)
    else:
        cerebro.adddata(feed(dataname=bars))
    cerebro.addstrategy(Reads, indicator=indicator)
    start = time.perf_counter()
    cerebro.run()
    return time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bars", type=int, default=4000)
    count = parser.parse_args().bars
    cases = {
        "preload=False": (planted_bars(count=count)[0], False),
        "resampledata": (planted_bars(count=2 * count, freq="30min")[0], True),
    }
    for name, (bars, resample) in cases.items():
        for feed in (bt.feeds.PandasData, BarFeed):
            ours, sma = (
                min(seconds(indicator, feed, bars, resample) for _ in range(4))
                for indicator in (LSTMForecast, bt.ind.SMA)
            )
            print(f"{name}, {feed.__name__}: {ours:.2f} s, SMA {sma:.2f} s: {ours / sma:.1f}x (target 4x)")


if __name__ == "__main__":
    main()
