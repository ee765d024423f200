"""What the networks read and what they are asked, for each bar. Row t uses bars up to and including t."""

from __future__ import annotations

import numpy as np

from ..settings import Settings
from .linear import Linear
from .moves import Moves
from .streams import Delay, Smoother, zero_if_nan

LAGS = 10
LIMIT = 4
"""Inputs are cut off at this many standard deviations."""
CONTEXT_WEIGHT = 0.5
"""Inputs that describe the regime are shrunk, so they need more evidence than returns to be switched on."""


class TrailingInputs:
    """Stationary inputs, each against its own past. The label is the linear model's surprise."""

    outputs = 2

    def __init__(self, settings: Settings, extras: int) -> None:
        self.width = 2 * LAGS + 7 + 2 * extras
        self.horizon = settings.horizon
        self._lags, self._volatility = Delay(LAGS, fill=0), Delay(1)
        self._extras = _Extras(extras) if extras else None

    def __call__(self, bars: np.ndarray, moves: Moves, linear: Linear) -> tuple[np.ndarray, np.ndarray]:
        """Each bar's inputs, and the label that it settles: that of the bar `horizon` earlier."""
        expected = self._volatility(linear.volatility) / np.sqrt(self.horizon)
        change, gap = zero_if_nan(np.array([moves.change, moves.gap]) / expected).clip(-LIMIT, LIMIT)
        # An LSTM could remember the last returns, but from a few thousand noisy bars it seldom learns to.
        lags = self._lags.windows(change)
        sizes = (np.abs(lags) - 0.78) / 0.62  # about the mean and spread of a return's size
        columns = [lags, sizes, CONTEXT_WEIGHT * gap, CONTEXT_WEIGHT * linear.regime]
        if self._extras:
            columns.append(self._extras(bars[:, 5:]))
        return np.column_stack(columns).clip(-LIMIT, LIMIT), linear.surprise


class _Extras:
    """The user's own columns: each one's level and change, standardised by its past. A gap reads as zero."""

    def __init__(self, count: int) -> None:
        self._latest = Smoother(np.ones(count))
        self._previous = Delay(1, count)
        self._means, self._spreads = (
            Smoother(np.full(2 * count, 1000)),
            Smoother(np.repeat([1000, 100], count)),
        )

    def __call__(self, values: np.ndarray) -> np.ndarray:
        began = self._latest.count + np.cumsum(np.isfinite(values), axis=0) > 0
        held = np.where(began, self._latest(values), np.nan)
        both = np.column_stack([values, values - self._previous(held)])
        centred = both - self._means(both)
        scaled = centred / (1.25 * self._spreads(np.abs(centred)) + 1e-300)
        return np.nan_to_num(scaled, posinf=0, neginf=0).round(4) + 0.0


class PlainInputs:
    """The tutorials' inputs: the target series itself, then the user's columns. A refit scales them."""

    outputs = 1
    horizon = 1  # further bars are forecast by feeding forecasts back in

    def __init__(self, settings: Settings, extras: int) -> None:
        self.width = 1 + extras
        self._levels = settings.target == "level"
        self._latest = Smoother(np.ones(extras))

    def __call__(self, bars: np.ndarray, moves: Moves, linear: Linear) -> tuple[np.ndarray, np.ndarray]:
        series = bars[:, 3] if self._levels else np.nan_to_num(moves.exact)
        return np.column_stack([series, self._latest(bars[:, 5:])]), series
