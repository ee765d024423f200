"""The engine as an indicator needs it: a bar may lack a price, still be forming, or repeat a history's."""

import functools
from collections.abc import Hashable

import numpy as np

from .. import intervals
from ..errors import InputError
from ..forecasting.cache import digest
from ..forecasting.engine import WalkForward, forecast_key
from ..forecasting.forecasts import LINES
from ..forecasting.history import Bars
from ..forecasting.models.external import ModelChoice
from ..forecasting.schedule import resolve
from ..settings import Settings
from .feed import show_time
from .splice import Splice


class ForecastStream:
    """A reading is rows of stamp, local time, open, high, low, close, volume and any extra inputs."""

    def __init__(
        self, settings: Settings, forecaster: ModelChoice, history: Bars | None, resampled: bool
    ) -> None:
        self._settings, self._forecaster = settings, forecaster
        self._history, self._resampled = history, resampled
        self.restart()

    def restart(self) -> None:
        self._engine = WalkForward(self._settings, forecaster=self._forecaster)
        self._splice = self._history and Splice(self._history, self._settings.interval, self._resampled)
        self.latest = np.full((1, len(LINES)), np.nan)
        self._first_times: list[int] = []
        self._count = 0
        self._last_time = self.last_stamp = -np.inf

    def whole(self, reading: np.ndarray) -> np.ndarray:
        """As `extend`, for all the bars there will be. The answer is kept for the other runs of a sweep."""
        if self._forecaster is not None:  # nothing tells whether its code has changed since
            return self.extend(reading)
        key = forecast_key(self._settings), self._settings.cache, self._resampled
        box = _kept(digest(*key, reading, *(self._history or ())))
        if not box or np.isnan(box[0][:, 0]).all():  # `shortfall` needs the bars to have been counted
            box[:] = [self.extend(reading)]
        return box[0]

    def extend(self, reading: np.ndarray, forming: bool = False) -> np.ndarray:
        """A row of lines for each bar, NaN where it has no close. A `forming` bar is not remembered."""
        lines, splice = np.full((len(reading), len(LINES)), np.nan), self._splice
        priced = ~np.isnan(reading[:, 5])
        if not priced.any() or (forming and splice and splice.needs_whole_bar and not splice.begun):
            return lines
        reading = reading[priced]
        local = np.maximum.accumulate(np.maximum(reading[:, 1], self._last_time))  # clocks go back in autumn
        bars = Bars(local.astype(np.int64), reading[:, 2:])
        self._check(reading[:, 0], bars)
        if splice and not splice.begun:
            self._commit(splice.begin(bars))
        if forming:
            lines[priced] = self._engine.preview({"": splice.restamped(bars) if splice else bars})[""].lines
            return lines
        self.last_stamp, self._last_time = reading[-1, 0], local[-1]
        bars, rows = splice.merge(bars) if splice else (bars, np.arange(len(local)))
        lines[priced] = self._commit(bars)[rows + 1]
        return lines

    def shortfall(self) -> str:
        """Why there has been no forecast."""
        needed = resolve(self._settings, np.array(self._first_times)).warm_up or 0
        rule = f"needs {needed}" if self._count < needed else f"waits for holdout={self._settings.holdout}"
        return f"saw {self._count} bars; the first forecast {rule}"

    def _commit(self, bars: Bars) -> np.ndarray:
        """The lines of the bar before `bars`, and then theirs."""
        lines = self.latest
        if len(bars.times):
            lines = np.concatenate([lines, self._engine.extend({"": bars})[""].lines])
            self._first_times += bars.times[: max(0, intervals.SAMPLE - self._count)].tolist()
            self.latest, self._count = lines[-1:], self._count + len(bars.times)
        return lines

    def _check(self, stamps: np.ndarray, bars: Bars) -> None:
        close = bars.values[:, 3]
        if (wrong := ~((close > 0) & (close < np.inf))).any():
            raise InputError(
                f"LSTMForecast got {close[wrong][0]:g} on {show_time(bars.times[wrong][0])}; it forecasts "
                "log returns, so the series must stay above zero. Pass any other line as an extra input."
            )
        if (wrong := stamps < np.concatenate([[self.last_stamp], stamps[:-1]])).any():
            raise InputError(
                f"The feed goes back in time, to {show_time(stamps[wrong][0])}. Sort its bars oldest first."
            )


@functools.lru_cache(4)
def _kept(key: Hashable) -> list[np.ndarray]:
    return []
