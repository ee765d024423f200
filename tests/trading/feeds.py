"""Feeds for tests, and a way to watch an indicator on them."""

import backtrader as bt
import numpy as np
import pandas as pd

from lstm_signals import LSTMForecast
from lstm_signals.forecasting.forecasts import LINES


def feed(bars, **parameters):
    return bt.feeds.PandasData(dataname=bars, **parameters)


class Live(bt.feeds.PandasData):
    """Says LIVE on the rows in `live` and DELAYED on the others. Every other time, it has no bar ready."""

    params = (("live", range(200, 10**6)),)
    idle = False

    def islive(self):
        return True

    def _load(self):
        # Backtrader itself fails if only a resampled feed has a bar.
        waits = 0 < self._idx < len(self.p.dataname) - 1 and not any(d.resampling for d in self._env.datas)
        self.idle = waits and not self.idle
        if self.idle:
            return None
        self.put_notification(self.LIVE if self._idx + 1 in self.p.live else self.DELAYED)
        return super()._load()


def watch(add, make=lambda s: LSTMForecast(s.data), chain=None, **mode):
    """The lines of what `make` builds, as the strategy's `next` last saw them at each bar, by its number.

    `add` is a list of feeds, or a function that adds its own. `chain` builds one more line on the first.
    """
    seen = {}

    class Watch(bt.Strategy):
        def __init__(self):
            self.lstm = make(self)
            self.watched = [*self.lstm.lines, *([chain(self.lstm, self.lstm.data)] if chain else [])]

        def next(self):
            seen[len(self.lstm) - 1] = [line[0] for line in self.watched]

    cerebro = bt.Cerebro(stdstats=False, **mode)
    add(cerebro) if callable(add) else [cerebro.adddata(data) for data in add]
    cerebro.addstrategy(Watch)
    cerebro.run()
    return pd.DataFrame(seen.values(), list(seen), [*LINES, *["chained"] * bool(chain)])


def assert_same(seen, table, rtol=1e-9, atol=1e-12):
    """`next` ran on exactly the bars that have a forecast, and saw the table's values."""
    table = table.reset_index(drop=True).dropna()
    assert len(table) and list(seen.index) == list(table.index)
    np.testing.assert_allclose(seen, table, rtol=rtol, atol=atol)
