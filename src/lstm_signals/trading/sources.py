"""Reading Backtrader's lines with their timestamps, and joining one feed's values to another's bars."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Sequence
from datetime import datetime
from typing import Any

import backtrader as bt
import numpy as np

from ..errors import InputError
from ..intervals import DAY
from .feed import to_seconds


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


class Source:
    """Some lines on one feed's clock. A reading is rows of stamp, local time, and the lines' values."""

    def __init__(self, feed: bt.AbstractDataBase, lines: Sequence[Any]) -> None:
        self.feed, self.lines = feed, lines

    def whole(self) -> np.ndarray:
        """Every bar of a preloaded feed."""
        count = self.feed.buflen()
        values = [np.full(count, np.nan) if line is None else line.array[:count] for line in self.lines]
        return self._stamped(self.feed.datetime.array[:count], np.column_stack(values))

    def current(self) -> np.ndarray:
        values = [math.nan if line is None else line[0] for line in self.lines]
        return self._stamped([self.feed.datetime[0]], np.array([values]))

    def _stamped(self, days: Sequence[float], values: np.ndarray) -> np.ndarray:
        stamps = local = to_seconds(days)
        # Backtrader keeps UTC, which puts a daily bar from Tokyo on the day before.
        zone = getattr(self.feed, "_tz", None) or getattr(
            getattr(self.feed.p.dataname, "index", None), "tz", None
        )
        if zone is not None:
            offsets = (datetime.fromtimestamp(stamp, zone).utcoffset() for stamp in stamps.tolist())
            local = stamps + [offset.total_seconds() if offset else 0 for offset in offsets]
        return np.column_stack([stamps, local, values])


class _Spacing:
    """A feed's bar length, as far as its bars so far show it: the smallest step between them."""

    def __init__(self) -> None:
        self._last, self._smallest = -math.inf, math.inf

    def __call__(self, time: float) -> float:
        if time > self._last:
            self._last, self._smallest = time, min(self._smallest, time - self._last)
        if self._smallest < 0.8 * DAY:
            return self._smallest
        return (
            DAY
            if not 3.5 * DAY < self._smallest < math.inf
            else 7 * DAY
            if self._smallest < 20 * DAY
            else 31 * DAY
        )


class Join:
    """A line on another feed, as it was known at each of our bars.

    Backtrader pairs feeds by position, which after a few holidays reads weeks ahead. Even by date, a
    stamp does not say when a bar closed: New York's day ends after that of Paris. So a bar counts only
    once its whole period has passed, unless `closes_first` vouches for it.
    """

    def __init__(self, source: Source, closes_first: bool) -> None:
        self.source, self._closes_first = source, closes_first
        self._waiting: deque[tuple[float, float, float, float]] = deque()
        self._theirs, self._ours = _Spacing(), _Spacing()
        self._value = math.nan

    def offer(self, reading: np.ndarray, replaces: bool = False) -> None:
        """Take in the other feed's next bars, or a later tick of its last one."""
        if replaces and self._waiting:
            self._waiting.pop()
        for stamp, local, value in reading.tolist():
            self._waiting.append((stamp, local, self._theirs(stamp), value))

    def values_at(self, reading: np.ndarray) -> list[float]:
        values = []
        for now, local_now in reading[:, :2].tolist():
            our_length = self._ours(now)
            while self._waiting:
                stamp, local, length, value = self._waiting[0]
                if length >= DAY or our_length >= DAY:
                    closed = local // DAY * DAY + max(length, DAY) <= local_now
                else:
                    closed = stamp + length <= now + our_length
                if stamp > now or not (closed or self._closes_first):
                    break
                self._value = value
                self._waiting.popleft()
            values.append(self._value)
        return values
