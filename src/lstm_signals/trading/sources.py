"""Reading Backtrader's lines with their timestamps."""

import math
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import backtrader as bt
import numpy as np
import pandas as pd

from ..errors import InputError
from ..prices import Join
from .feed import BarFeed, origin, to_seconds

_READERS = BarFeed, bt.feeds.PandasData, bt.feeds.GenericCSVData, bt.feeds.YahooFinanceCSVData
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def feed_of(source: Any) -> bt.AbstractDataBase:
    """The feed that sets the pace of a line, an indicator or an expression of them."""
    while not isinstance(source, bt.AbstractDataBase):
        if isinstance(source, bt.LineSeriesStub):
            source = source.lines[0]
        elif isinstance(source, bt.Strategy):
            source = source.datas[0]
        else:
            clock = getattr(source, "_clock", None)
            source = source._owner if clock is None else clock
            if source is None:
                raise InputError("LSTMForecast takes feeds, their lines and indicators on them.")
    return source


def preloaded_copy(feed: bt.AbstractDataBase) -> bt.AbstractDataBase | None:
    """A second feed of the bars that `feed` is likely to deliver, if reading them can have no side effect."""
    source = origin(feed)
    kind = type(source)
    filters = [one for one, _, _ in source._filters + feed._filters * feed._clone]
    reader = next((known for known in _READERS if isinstance(source, known)), None)
    if (
        reader is None
        or any(getattr(kind, name) is not getattr(reader, name) for name in ("__init__", "start", "_load"))
        or source.islive()
        or not (isinstance(frame := source.p.dataname, pd.DataFrame) or Path(str(frame)).is_file())
        or not all(type(one) is bt.resamplerfilter.Resampler for one in filters)
    ):
        return None
    copy = kind(**{**source.p._getkwargs(), "filters": []})
    for one in filters:
        copy.resample(**one.p._getkwargs())
    copy.setenvironment(feed.getenvironment())
    copy._start()
    copy.preload()
    copy.stop()
    return copy


class Source:
    """Some lines on one feed's clock. A reading is rows of stamp, local time, and the lines' values."""

    def __init__(self, feed: bt.AbstractDataBase, lines: Sequence[Any]) -> None:
        self.feed, self._lines, self._seen = feed, [feed.datetime, *lines], 0

    def advanced(self) -> int:
        """How many bars are new since the last call. Below zero while Backtrader holds the feed back."""
        change = len(self.feed) - self._seen
        self._seen += max(change, 0)
        return change

    def bar(self) -> list[float]:
        """Backtrader's date of the current bar, and the lines' values."""
        return [math.nan if line is None else line[0] for line in self._lines]

    def bars(self) -> np.ndarray:
        """The same for every bar of a preloaded feed."""
        count = self.feed.buflen()
        return np.column_stack(
            [np.full(count, np.nan) if x is None else x.array[:count] for x in self._lines]
        )

    def reading(self, bars: Any) -> np.ndarray:
        bars = np.asarray(bars)
        stamps = local = to_seconds(bars[:, 0])
        # Backtrader keeps UTC, which puts a daily bar from Tokyo on the day before.
        index = getattr(origin(self.feed).p.dataname, "index", None)
        if zone := self.feed._tz or getattr(index, "tz", None):
            moments = ((_EPOCH + timedelta(seconds=stamp)).astimezone(zone) for stamp in stamps.tolist())
            local = stamps + [(moment.utcoffset() or timedelta()).total_seconds() for moment in moments]
        return np.column_stack([stamps, local, bars[:, 1:]])


class FeedJoin:
    """A line on another feed, as it was known at each of our bars.

    Backtrader pairs feeds by position, which after a few holidays reads weeks ahead.
    """

    def __init__(self, source: Source, ours: bt.AbstractDataBase, closes_first: bool) -> None:
        self._source, self._ours, self._join = source, ours, Join(closes_first)

    def offer_all(self) -> None:
        self._offer(self._source.bars(), replaces=False)

    def offer_latest(self) -> None:
        source = self._source
        if (moved := source.advanced()) > 0 or (not moved and source.feed.replaying and len(source.feed)):
            self._offer([source.bar()], replaces=not moved)

    def values_at(self, reading: np.ndarray) -> list[float]:
        return self._join.values_at(_by_start(reading, self._ours))

    def _offer(self, bars: Any, replaces: bool) -> None:
        self._join.offer(_by_start(self._source.reading(bars), self._source.feed), replaces)


def _by_start(reading: np.ndarray, feed: bt.AbstractDataBase) -> np.ndarray:
    """`Join` takes an intraday stamp for the start of its bar, and `resampledata` stamps the end."""
    unit = {bt.TimeFrame.Seconds: 1, bt.TimeFrame.Minutes: 60}.get(feed._timeframe)
    if not unit or not feed.resampling or feed.replaying:
        return reading
    elapsed = (reading[:, 1:2] - 1) % (unit * feed._compression) + 1
    return np.column_stack([reading[:, :2] - elapsed, reading[:, 2:]])
