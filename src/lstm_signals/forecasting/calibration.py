"""One series' band and chance of a rise, kept honest by its own earlier forecasts."""

import numpy as np

from .online import Delay, clipped, side_by_side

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
        errors, rows = (realised - expected_then) / volatility_then, list[float]()
        seen = self._seen + np.isfinite(errors).cumsum()
        steps = np.maximum(0.03, 4 / (seen + 30)) / self._horizon**0.5
        below, above, rate, weight = self._below, self._above, self._up_rate, self._weight
        memory = UP_RATE_MEMORY * self._horizon
        for error, outcome, step in zip(errors.tolist(), realised.tolist(), steps.tolist(), strict=True):
            if error == error:
                below += step * (1 - TAIL if error < -below else -TAIL)
                above += step * (1 - TAIL if error > above else -TAIL)
                below, above = below if below > 0.1 else 0.1, above if above > 0.1 else 0.1
            if outcome == outcome:
                weight += weight < memory
                rate += ((outcome > 0) - rate) / weight
            rows += below, above, rate
        self._below = below
        self._above = above
        self._up_rate = rate
        self._weight = weight
        self._seen = seen[-1]
        widths_below, widths_above, rates = np.array(rows).reshape(-1, 3).T
        odds = rates / (1 - rates) * np.exp(clipped(SLOPE * (expected - drift) / volatility, -30, 30))
        return expected - widths_below * volatility, expected + widths_above * volatility, odds / (1 + odds)
