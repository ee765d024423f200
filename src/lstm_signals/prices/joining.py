"""Another series' values, as they were known at each of our bars."""

import math
from collections import deque

import numpy as np

from ..intervals import DAY


class _Spacing:
    """A series' bar length, as far as its bars so far show it: the smallest step between them."""

    def __init__(self) -> None:
        self._last, self._smallest = -math.inf, math.inf

    def __call__(self, time: float) -> float:
        if time > self._last:
            self._last, self._smallest = time, min(self._smallest, time - self._last)
        if self._smallest < 0.8 * DAY:
            return self._smallest
        if not 3.5 * DAY < self._smallest < math.inf:
            return DAY
        return 7 * DAY if self._smallest < 20 * DAY else 31 * DAY


class Join:
    """An as-of join by timestamp, which takes the bars of either series in any portions.

    A stamp does not say when a bar closed: New York's day ends after that of Paris. So a bar counts only
    once its whole period has passed, unless `closes_first` vouches for it. A reading has a row per bar: its
    stamp and its local time, both in seconds, and then its value.
    """

    def __init__(self, closes_first: bool = False) -> None:
        self._closes_first = closes_first
        self._waiting: deque[tuple[float, float, float, float]] = deque()
        self._theirs, self._ours = _Spacing(), _Spacing()
        self._value = math.nan

    def offer(self, reading: np.ndarray, replaces: bool = False) -> None:
        """Take in the other series' next bars, or a later tick of its last one."""
        if replaces and self._waiting:
            self._waiting.pop()
        for stamp, local, value in reading.tolist():
            self._waiting.append((stamp, local, self._theirs(stamp), value))

    def values_at(self, reading: np.ndarray) -> list[float]:
        """The other series' latest value at each of our next bars, or NaN before its first."""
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
