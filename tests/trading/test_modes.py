"""The indicator gives `walk_forward`'s values however Backtrader delivers the bars."""

import random

import backtrader as bt
import numpy as np
import pandas as pd
import pytest

from lstm_signals import BarFeed, LSTMForecast, walk_forward
from tests.forecasters import OWN
from tests.series import random_bars
from tests.trading.feeds import Live, assert_same, watch

Frame = bt.TimeFrame
COUNT = 100
SMALL = {"warm_up": 40, "refit": 25}
INTERVALS = {
    # Spacing of the stamps; what to resample to; the two shorter bars that make one, and their time frame.
    "weekdays": ("B", (Frame.Days, 1), ("10h", "12h"), (Frame.Minutes, 120)),
    "every day": ("D", (Frame.Days, 1), ("10h", "12h"), (Frame.Minutes, 120)),
    "weeks": ("W-FRI", (Frame.Weeks, 1), ("-2D", "0D"), (Frame.Days, 1)),
    "hours": ("h", (Frame.Minutes, 60), ("-30min", "0min"), (Frame.Minutes, 30)),
    "minutes": ("10min", (Frame.Minutes, 10), ("-5min", "0min"), (Frame.Minutes, 5)),
}
MODES = [{}, {"runonce": False}, {"preload": False}, {"exactbars": 1}, {"exactbars": -1}]


def csv_feed(dataname, folder, **parameters):
    dataname.to_csv(path := folder / f"{len(list(folder.iterdir()))}.csv", date_format="%Y-%m-%d %H:%M:%S")
    return bt.feeds.GenericCSVData(dataname=str(path), openinterest=-1, **parameters)


FEEDS = {
    "pandas": lambda bars, folder, **p: bt.feeds.PandasData(dataname=bars, **p),
    "ours": lambda bars, folder, **p: BarFeed(dataname=bars, **p),
    "ours, capitals": lambda bars, folder, **p: BarFeed(dataname=bars.rename(columns=str.title), **p),
    "csv": csv_feed,
    "live": lambda bars, folder, **p: Live(dataname=bars, live=range(len(bars) // 2, len(bars)), **p),
}


def ema(values, period):
    """Backtrader's: it starts from the mean of its first `period` values."""
    values = values.dropna()
    seeded = pd.concat([values.rolling(period).mean()[period - 1 : period], values[period:]])
    return seeded.ewm(span=period, adjust=False).mean()


class Smoothed(bt.Indicator):
    lines = ("smoothed",)

    def __init__(self, lstm):
        self.lines.smoothed = bt.ind.EMA(lstm.volatility, period=4)


CHAINS = {
    # A line built on the indicator, and the same from its table and the closes.
    "none": (lambda lstm, data: lstm.forecast, lambda table, close: table.forecast),
    "EMA": (lambda lstm, data: bt.ind.EMA(lstm, period=5), lambda table, close: ema(table.forecast, 5)),
    "inside another": (
        lambda lstm, data: Smoothed(data, lstm=lstm),
        lambda table, close: ema(table.volatility, 4),
    ),
    "MACD": (
        lambda lstm, data: bt.ind.MACD(lstm.upper, period_me1=2, period_me2=4, period_signal=3).signal,
        lambda table, close: ema(ema(table.upper, 2) - ema(table.upper, 4), 3),
    ),
    "beside a slow average": (
        lambda lstm, data: bt.ind.EMA(lstm.forecast(-1) - bt.ind.SMA(data, period=50), period=3),
        lambda table, close: ema(table.forecast.shift() - close.rolling(50).mean(), 3),
    ),
}


def halves(bars, offsets):
    """Two shorter bars for each, which add up to it."""
    middle = (bars.open + bars.close) / 2
    first = bars.assign(low=np.minimum(bars.open, middle), close=middle, volume=bars.volume // 2)
    second = bars.assign(open=middle, high=np.maximum(bars.close, middle), volume=bars.volume - first.volume)
    parts = (part.shift(freq=pd.Timedelta(by)) for part, by in zip((first, second), offsets, strict=True))
    return pd.concat(parts).sort_index()


def draw(seed):
    pick = random.Random(seed).choice
    case = {
        "feed": pick(list(FEEDS)),
        "interval": pick(list(INTERVALS)),
        "start": pd.Timestamp(pick(["1969-10-01", "2021-01-01"])) + pd.Timedelta(days=pick(range(365))),
        "further": pick([None, "other calendar", "longer bars"]),
        "ours_first": pick([True, False]),
        "built": pick(["adddata", "adddata", "resampledata", "replaydata"]),
        "mode": pick(MODES),
        "history": pick(
            [None, None, (pick(range(25, 46)), pick([0, 1, 9]))]
        ),  # its own bars, and shared ones
        "chain": pick(list(CHAINS)),
        "holdout": pick([False, False, True]),
    }
    if case["built"] == "replaydata" and case["further"]:  # Backtrader's own indicators then gain bars
        case["chain"] = "none"
    return case


def check(case, folder, forecaster=None):
    spacing, (frame, compression), offsets, shorter = INTERVALS[case["interval"]]
    bars = random_bars(COUNT, 3, spacing, case["start"] + pd.Timedelta(hours=3 * (frame < Frame.Days)))
    settings = SMALL | ({"refit": None, "holdout": bars.index[62].to_pydatetime()} if case["holdout"] else {})
    settings |= {"networks": 1} if forecaster is None else {"forecaster": forecaster}
    first, shared = case["history"] or (0, 0)
    make_feed, (chain, expected_chain) = FEEDS[case["feed"]], CHAINS[case["chain"]]
    target = {} if case["built"] == "adddata" else {"timeframe": frame, "compression": compression}
    other = random_bars(
        COUNT - first + 9, 4, spacing, bars.index[first] - 3 * (bars.index[1] - bars.index[0])
    )
    units = dict(zip(("timeframe", "compression"), shorter if target else (frame, compression), strict=True))
    ours, other = (
        make_feed(halves(some, offsets) if target else some, folder, **units)
        for some in (bars[first:], other.drop(other.index[4::7]))
    )

    def add(cerebro):
        further = [lambda: cerebro.adddata(other)] if case["further"] == "other calendar" else []
        steps = [lambda: getattr(cerebro, case["built"])(ours, **target), *further]
        for step in steps if case["ours_first"] else steps[::-1]:
            step()
        if case["further"] == "longer bars":
            cerebro.resampledata(ours, timeframe=frame + (frame >= Frame.Days), compression=2 * compression)

    def make(strategy):
        return LSTMForecast(ours, history=bars[: first + shared] if first else None, **settings)

    table = walk_forward(bars, **settings)[first:]
    expected = table.assign(chained=expected_chain(table, bars.close[first:]))
    seen = watch(add, make, chain, **case["mode"])
    if case["further"]:  # Backtrader then also counts the other feed's bars before it calls `next`
        seen = seen.dropna()
        expected.iloc[: seen.index[0]] = np.nan
    # Keras rounds by the size of the batch. A millionth of a price is also a millionth in a log return.
    assert_same(seen, expected, **({"rtol": 1e-6, "atol": 1e-6} if forecaster is OWN["keras"] else {}))


SEEDS = {"lstm": range(50), "scikit-learn": range(50, 62), "keras": range(68, 72), "class": range(62, 68)}


@pytest.mark.parametrize(
    ("model", "seed"), [(model, seed) for model, seeds in SEEDS.items() for seed in seeds]
)
def test_any_way_of_delivering_bars_gives_the_values_of_walk_forward(model, seed, tmp_path):
    check(draw(seed), tmp_path, OWN.get(model))
