"""Volatility that keeps to the calendar: the time of day, the day of the week, and earnings dates."""

from collections import defaultdict

import numpy as np

from ...intervals import DAY
from ..online import Buffer, Delay, clipped, side_by_side, zero_if_nan


class Season:
    """How large the moves after this time of day, or day of the week, have been against all moves."""

    def __init__(self, bar_seconds: int, horizon: int) -> None:
        self._cycle = DAY if bar_seconds < DAY else 7 * DAY if bar_seconds == DAY else 1
        self._memory = 30 if bar_seconds < DAY else 150
        self._slots = Delay(horizon)
        self._sizes: defaultdict[float, float] = defaultdict(float)  # by slot, less one
        self._overall = 0.0

    def __call__(self, times: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """Log variance factors. `sizes` average about one, and followed the bar `horizon` earlier."""
        if self._cycle == 1:
            return np.zeros(len(times))
        slots, factors = times % self._cycle, []
        means, overall, memory = self._sizes, self._overall, self._memory
        for slot, origin, excess in side_by_side(slots, self._slots(slots), sizes - 1).tolist():
            if excess >= -1:
                means[origin] += (excess - means[origin]) / memory
                overall += (excess - overall) / (5 * memory)
            factors.append((1.01 + means[slot]) / (1.01 + overall))
        self._overall = overall
        return 2 * np.log(factors)


class Anniversary:
    """The jumps that followed this day one to eight quarters ago. Companies report every thirteen weeks."""

    _WEIGHTS = np.array([0.2, 0.1, 0.1, 0.4, 0.05, 0.05, 0.05, 0.2])

    def __init__(self, bar_seconds: int) -> None:
        self._daily = bar_seconds == DAY
        self._times, self._jumps = Buffer(dtype=np.int64), Buffer(dtype=np.float32)

    def __call__(self, times: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """`sizes` average about one; a jump is the excess over two."""
        if not self._daily:
            return np.zeros(len(times))
        self._times.append(times)
        self._jumps.append(clipped(zero_if_nan(sizes - 2), 0, 4))
        rows = np.searchsorted(self._times[:], times[:, None] - 91 * DAY * np.arange(1, 9), side="right")
        return np.sqrt((self._jumps[rows] * self._WEIGHTS).sum(axis=1))
