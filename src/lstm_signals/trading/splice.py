"""Splicing a history of earlier bars onto the front of a feed."""

import numpy as np

from .. import intervals
from ..errors import InputError
from ..forecasting.history import Bars
from ..intervals import DAY
from .feed import show_time

OVERLAP_TOLERANCE = 1e-4
"""Two downloads of the same adjusted prices differ by about a tenth of this."""
_HIGH, _LOW, _CLOSE = 1, 2, 3


class Splice:
    """Hands over the history's bars as the feed reaches them. Where both have a bar, the history's counts.

    `load_prices` stamps an intraday bar with its start. Backtrader stamps one that it has `resampled` with
    its end, and counts the short bar on the boundary into it, so the two closes are one short bar apart.
    """

    def __init__(self, history: Bars, interval: str | None, resampled: bool) -> None:
        interval = interval or intervals.infer_interval(history.times)
        self._history, self._length, self._taken = history, intervals.seconds(interval), 0
        self._unit = 1 if intervals.is_intraday(interval) else DAY
        self._by_ends = self.begun = False
        self.needs_whole_bar = resampled and self._unit == 1
        """Only a finished bar shows whether the feed and the history are stamped alike."""

    def begin(self, bars: Bars) -> Bars:
        """The part of the history that precedes these, the feed's first bars."""
        self.begun, self._by_ends = True, self.needs_whole_bar and not self._is_stamped_alike(bars)
        times, first = self._history.times, int(self.restamped(bars).times[0])
        if _misses_bars(times, first, self._length):
            raise InputError(
                f"The history ends on {show_time(times[-1])} and the feed starts on {show_time(first)}. The "
                "bars between are missing; give a history that reaches the feed."
            )
        return self._take(int(times.searchsorted(first)))

    def restamped(self, bars: Bars) -> Bars:
        """The feed's bars, with the times that the history would give them."""
        times = bars.times // self._unit * self._unit
        if self._by_ends:
            times = times - 1 - (times - 1 - self._history.times[-1]) % self._length
        return Bars(times, bars.values)

    def merge(self, bars: Bars) -> tuple[Bars, np.ndarray]:
        """The bars to forecast from, and which of them answers for each of `bars`; -1 is the one before."""
        times, values = bars = self.restamped(bars)
        count = int(times.searchsorted(self._history.times[-1], side="right"))
        if not count and self._taken == len(self._history.times):
            return bars, np.arange(len(times))
        own = self._take(int(self._history.times.searchsorted(times[-1], side="right")))
        self._check_overlap(own, Bars(times[:count], values[:count]))
        _, ours, theirs = np.intersect1d(own.times, times, return_indices=True)
        merged = Bars(np.r_[own.times, times[count:]], np.vstack([own.values, values[count:]]))
        merged.values[ours] = np.where(np.isnan(own.values[ours]), values[theirs], own.values[ours])
        overlap = own.times.searchsorted(times[:count], side="right") - 1
        return merged, np.r_[overlap, len(own.times) : len(merged.times)].astype(int)

    def _take(self, end: int) -> Bars:
        start, self._taken = self._taken, max(end, self._taken)
        return Bars(*(part[start:end] for part in self._history))

    def _is_stamped_alike(self, bars: Bars) -> bool:
        (times, values), time, bar = self._history, int(bars.times[0]), bars.values[0]
        row = min(int(times.searchsorted(time)), len(times) - 1)
        own = values[row]  # the feed's first bar may be only the end of this one
        ends_it = own[_CLOSE] == bar[_CLOSE] and not (bar[_HIGH] > own[_HIGH] or bar[_LOW] < own[_LOW])
        if time <= times[-1]:
            return bool(ends_it and time == times[row])
        return not ends_it and not _misses_bars(times, time, self._length)

    def _check_overlap(self, own: Bars, fed: Bars) -> None:
        times = np.union1d(own.times, fed.times)
        closes = np.full((2, len(times)), np.nan)
        for row, bars in zip(closes, (own, fed), strict=True):
            row[times.searchsorted(bars.times)] = bars.values[:, _CLOSE]
        apart = np.abs(np.log(closes[0] / closes[1]))
        if self._by_ends:  # a short bar moves the price no further than a long one has
            moves = np.abs(np.diff(np.log(self._history.values[-500:, _CLOSE])))
            differs = apart > moves.max(initial=OVERLAP_TOLERANCE)
        else:
            differs = ~(apart <= OVERLAP_TOLERANCE)
        if differs.any():
            ours, theirs = ("no bar" if np.isnan(c) else f"{c:g}" for c in closes[:, differs.argmax()])
            raise InputError(
                f"The history and the feed disagree: on {show_time(times[differs][0])} the history has "
                f"{ours} and the feed has {theirs}. They need the same bars, adjusted alike."
            )


def _misses_bars(times: np.ndarray, following: int, length: int) -> bool:
    """Whether the step from the last of `times` to `following` is no pause that this market makes.

    It must have paused before between the same times of day, in its last year, and for as many trading days.
    A market that closes at weekends is allowed one holiday more than its shortest such pause.
    """
    times = np.r_[times[times > times[-1] - max(370 * DAY, 36 * length)], following]
    days, clock = np.divmod(times, DAY)
    steps, dates = np.diff(times), days.astype("datetime64[D]")
    within_a_day = steps[:-1][days[1:-1] == days[:-2]]  # a thinly traded market skips bars
    if steps[-1] <= max(length, np.quantile(within_a_day, 0.95) if len(within_a_day) else 0):
        return False
    weekends = length > DAY or not np.is_busday(dates, "Sat").any()
    spans = np.busday_count(dates[:-1], dates[1:], "1111100" if weekends else "1111111")
    alike = ((clock[:-1] == clock[-2]) & (clock[1:] == clock[-1]))[:-1]
    if not alike.any():
        return True
    holiday = weekends and (length >= DAY or steps[:-1][alike].min() > length)
    return bool(spans[-1] > max(spans[:-1][alike].max(), spans[:-1][alike].min() + holiday))
