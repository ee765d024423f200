"""One series' band and chance of a rise, kept honest by its own earlier forecasts."""

from __future__ import annotations

import numpy as np

from .online import Delay, Smoother, side_by_side

TAIL = 0.05
FIRST_WIDTH = 1.6
SLOPE = 1.7
"""Log odds of a rise per standard deviation of expected return, as for a slightly fat-tailed normal."""


class Calibration:
    """Tracks each tail's quantile of the standardised errors (Angelopoulos, Candès and Tibshirani, 2023)."""

    def __init__(self, horizon: int) -> None:
        self._horizon, self._forecasts = horizon, Delay(horizon, 2)
        self._below = self._above = FIRST_WIDTH
        self._seen = 0
        self._up_rate = Smoother([2500 * horizon], start=0.5, weight=200 * horizon)

    def __call__(
        self, expected: np.ndarray, drift: np.ndarray, volatility: np.ndarray, realised: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The log returns that bound the 90% band, and the chance of a higher close.

        `realised` is the return that ends at each bar. The other arguments are NaN until forecasts begin.
        """
        expected_then, volatility_then = self._forecasts(side_by_side(expected, volatility)).T
        widths = []
        for error in ((realised - expected_then) / volatility_then).tolist():
            if error == error:
                self._seen += 1
                step = max(0.03, 4 / (self._seen + 30)) / self._horizon**0.5
                self._below = max(0.1, self._below + step * ((error < -self._below) - TAIL))
                self._above = max(0.1, self._above + step * ((error > self._above) - TAIL))
            widths.append((self._below, self._above))
        below, above = np.array(widths).T * volatility

        rate = self._up_rate(np.where(np.isnan(realised), np.nan, realised > 0)[:, None])[:, 0]
        odds = rate / (1 - rate) * np.exp((SLOPE * (expected - drift) / volatility).clip(-30, 30))
        return expected - below, expected + above, odds / (1 + odds)
