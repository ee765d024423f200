"""Bars as log ratios. Everything the default model knows passes through here, so it never sees a price."""

from typing import NamedTuple

import numpy as np

from .online import Delay, Smoother, clipped, side_by_side

DECIMALS = 8
"""Ratios are rounded, so that a history rescaled by a split or a dividend is the same history."""
OUTLIER = 15
"""A move counts for at most this many usual ones, so that a bad tick is soon forgotten."""


class Moves(NamedTuple):
    """A row per bar, in logs. `change`, `gap` and `size` are capped, and NaN during a halt."""

    exact: np.ndarray  # close over the previous close
    change: np.ndarray
    gap: np.ndarray  # open over the previous close
    size: np.ndarray  # root of the Parkinson variance plus the squared gap
    volume: np.ndarray  # against its trailing mean; NaN when unknown
    above: np.ndarray  # high over close; NaN for a bar with no range
    below: np.ndarray  # close over low
    to_open: np.ndarray  # open over the previous close, capped; NaN for a bar with no open


class MoveReader:
    def __init__(self) -> None:
        self._previous_close = Delay(1)
        self._previous_change = Delay(1)
        self._previous_outlier = Delay(1)
        self._first_volume = np.nan
        self._usual = Smoother([100, 50])

    def __call__(self, bars: np.ndarray) -> Moves:
        """`bars` has the columns open, high, low, close, volume; all but the close may be NaN."""
        known = np.where((bars[:, :5] > 0) & (bars[:, :5] < np.inf), bars[:, :5], np.nan)
        if np.isnan(self._first_volume):
            self._first_volume = next((volume for volume in known[:, 4] if volume > 0), np.nan)
        known[:, :4] /= self._previous_close(known[:, 3])[:, None]
        known[:, 4] /= self._first_volume
        to_open, high, low, exact, volume = np.log(known).round(DECIMALS).T + 0.0

        has_range = high > low
        gap = np.where(has_range & np.isfinite(to_open), to_open, 0)
        high, low = np.fmax(high, np.maximum(gap, exact)), np.fmin(low, np.minimum(gap, exact))
        size = np.where(has_range, np.sqrt((high - low) ** 2 / (4 * np.log(2)) + gap**2), np.abs(exact))
        above, below = np.where(has_range, [high - exact, exact - low], np.nan)
        halted = (size == 0) & (self._previous_change(exact) == 0)
        change, gap, size = np.where(halted | np.isnan(exact), np.nan, [exact, gap, size])

        # The usual move is a mean of fourth roots, which the outlier itself can hardly raise.
        roots = np.sqrt(np.sqrt(np.where(change == 0, np.nan, np.abs(change))))
        usual, usual_volume = self._usual(side_by_side(roots, volume)).T
        cap = OUTLIER * np.square(np.square(usual))
        # The way back from an outlier shows that it was a bad tick, and is no second shock.
        outlier = self._previous_outlier(np.where(np.abs(exact) > cap, exact, np.nan))
        size = np.where(np.abs(exact + outlier) < 0.2 * np.abs(outlier), np.nan, size)
        change, gap, size, to_open = clipped(np.array([change, gap, size, to_open]), -cap, cap)
        return Moves(exact, change, gap, size, clipped(volume - usual_volume, -2, 2), above, below, to_open)
