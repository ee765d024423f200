"""The engine as an indicator needs it: bars may have gaps, still be forming, or overlap a history."""

from __future__ import annotations

import functools
from collections.abc import Hashable

import numpy as np

from .. import intervals
from ..errors import InputError
from ..forecasting.cache import digest
from ..forecasting.engine import WalkForward, forecast_key
from ..forecasting.forecasts import LINES
from ..forecasting.history import Bars
from ..settings import Settings

OVERLAP_TOLERANCE = 1e-4
"""Two downloads of the same adjusted prices differ by about a tenth of this."""


class Stream:
    """A reading is rows of stamp, local time, open, high, low, close, volume and any extra inputs."""

    def __init__(self, settings: Settings, history: Bars | None) -> None:
        self._engine = WalkForward(settings)
        self._history = history  # the part that has not been fed to the engine
        self._last_stamp = self._last_time = -np.inf
        self._unit = 1
        self.count = 0

    def whole(self, reading: np.ndarray) -> np.ndarray:
        """As `extend`, for all the bars there will be. The answer is kept for the other runs of a sweep."""
        settings = self._engine.settings
        box = _kept(digest(forecast_key(settings), settings.cache, reading, *(self._history or ())))
        if not box:
            box += self.extend(reading), self.count
        lines, self.count = box
        return lines

    def extend(self, reading: np.ndarray, forming: bool = False) -> np.ndarray:
        """A row of lines for each bar, NaN where it has no close. A `forming` bar is not remembered."""
        lines = np.full((len(reading), len(LINES)), np.nan)
        priced = ~np.isnan(reading[:, 5])
        if not priced.any():
            return lines
        stamps, values = reading[priced, 0], reading[priced, 2:]
        # A local clock steps back in autumn.
        bars = Bars(
            np.maximum.accumulate(np.maximum(reading[priced, 1], self._last_time)).astype(np.int64), values
        )
        self._check(stamps, bars)
        if self._history and not self.count:
            self._catch_up(int(bars.times[0]))
        if forming:
            lines[priced] = self._engine.preview({"": bars})[""].lines
            return lines
        if self._history:
            self._join(bars)
        lines[priced] = self._engine.extend({"": bars})[""].lines
        self._last_stamp, self._last_time, self.count = stamps[-1], bars.times[-1], self.count + len(stamps)
        return lines

    def _check(self, stamps: np.ndarray, bars: Bars) -> None:
        close = bars.values[:, 3]
        if (wrong := ~((close > 0) & (close < np.inf))).any():
            raise InputError(
                f"LSTMForecast got {close[wrong][0]:g} on {_date(bars.times[wrong][0])}; it forecasts "
                "log returns, so the series must stay above zero. Pass any other line as an extra input."
            )
        if (wrong := stamps < np.concatenate([[self._last_stamp], stamps[:-1]])).any():
            raise InputError(
                f"The feed goes back in time, to {_date(stamps[wrong][0])}. Sort its bars oldest first."
            )

    def _catch_up(self, first_time: int) -> None:
        """Feed the engine the history that precedes the feed."""
        assert self._history
        times, values = self._history
        interval = self._engine.settings.interval or intervals.infer_interval(
            times[: intervals.SAMPLE].tolist()
        )
        self._unit = 1 if intervals.is_intraday(interval) else intervals.DAY
        if first_time - times[-1] > max(2 * np.diff(times).max(initial=0), 5 * intervals.DAY):
            raise InputError(
                f"The history ends on {_date(times[-1])} and the feed starts on {_date(first_time)}. The "
                "bars between are missing; give a history that reaches the feed."
            )
        if count := int(np.searchsorted(times, first_time // self._unit * self._unit)):
            self._engine.extend({"": Bars(times[:count], values[:count])})
            self._history, self.count = Bars(times[count:], values[count:]), count

    def _join(self, bars: Bars) -> None:
        """Where the feed repeats the history, check that they agree, and go by the history."""
        assert self._history
        count = min(len(bars.times), len(self._history.times))
        (times, values), close = (part[:count] for part in self._history), bars.values[:count, 3]
        differs = bars.times[:count] // self._unit * self._unit != times
        differs |= np.abs(close / values[:, 3] - 1) > OVERLAP_TOLERANCE
        if differs.any():
            row = differs.argmax()
            raise InputError(
                f"The history and the feed disagree: one has {values[row, 3]:g} on {_date(times[row])} where "
                f"the other has {close[row]:g} on {_date(bars.times[row])}. They need the same bars, "
                "adjusted alike."
            )
        bars.values[:count] = np.where(np.isnan(values), bars.values[:count], values)
        rest = Bars(*(part[count:] for part in self._history))
        self._history = rest if len(rest.times) else None


@functools.lru_cache(4)
def _kept(key: Hashable) -> list:
    return []


def _date(time: float) -> str:
    return (
        str(np.datetime64(int(time), "s"))
        .replace("T", " ")
        .removesuffix(" 00:00:00")
        .removesuffix(" 23:59:59")
    )
