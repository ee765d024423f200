"""One series' band and chance of a rise, kept honest by its own earlier forecasts."""

from __future__ import annotations

import numpy as np

from .online import Delay, side_by_side

TAIL = 0.05
FIRST_WIDTH = 1.6
UP_RATE_PRIOR, UP_RATE_MEMORY = 200, 2500
"""The share of rises starts at a half, as if from so many outcomes, and is a mean over at most so many."""
SLOPE = 1.7
"""Log odds of a rise per standard deviation of expected return, as for a slightly fat-tailed normal."""


class Calibration:
    """Tracks each tail's quantile of the standardised errors (Angelopoulos, Candès and Tibshirani, 2023)."""

    def __init__(self, horizon: int) -> None:
        self._horizon, self._forecasts = horizon, Delay(horizon, 2)
        self._below = self._above = FIRST_WIDTH
        self._seen = 0
        self._up_rate, self._weight = 0.5, UP_RATE_PRIOR * horizon

    def __call__(
        self, expected: np.ndarray, drift: np.ndarray, volatility: np.ndarray, realised: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The log returns that bound the 90% band, and the chance of a higher close.

        `realised` is the return that ends at each bar. The other arguments are NaN until forecasts begin.
        """
        expected_then, volatility_then = self._forecasts(side_by_side(expected, volatility)).T
        errors, rows = (realised - expected_then) / volatility_then, []
        below, above, rate, memory = self._below, self._above, self._up_rate, UP_RATE_MEMORY * self._horizon
        for error, outcome in zip(errors.tolist(), realised.tolist(), strict=True):
            if error == error:
                self._seen += 1
                step = max(0.03, 4 / (self._seen + 30)) / self._horizon**0.5
                below = max(0.1, below + step * ((error < -below) - TAIL))
                above = max(0.1, above + step * ((error > above) - TAIL))
            if outcome == outcome:
                self._weight += self._weight < memory
                rate += ((outcome > 0) - rate) / self._weight
            rows.append((below, above, rate))
        self._below, self._above, self._up_rate = below, above, rate

        widths_below, widths_above, rates = np.array(rows).T
        odds = rates / (1 - rates) * np.exp((SLOPE * (expected - drift) / volatility).clip(-30, 30))
        return expected - widths_below * volatility, expected + widths_above * volatility, odds / (1 + odds)
