"""The forecast without a network: long-run drift, and volatility from a HAR-like regression."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .. import intervals
from .moves import Moves
from .regression import GammaRegression
from .seasons import Anniversary, Season
from .streams import Delay, Smoother, side_by_side

YEAR = 365.25 * intervals.DAY
DRIFT_DOUBT_YEARS = 8
"""The mean return so far is believed by half once the history is this long."""
LARGEST_SURPRISE = 5

# Memories, in bars.
_SIZES = (1.5, 5, 15, 50, 150)
_CHANGES = (10, 50)
_TRENDS = (4, 20)
_LONG_RUN = 750

# Each regressor's coefficient before any bar is seen, and the precision of that belief.
_PRIOR, _DOUBT = np.array(
    [
        (0.45, 15),  # constant
        *[
            (weight, 45) for weight in (0.3, 0.5, 0.4, 0.3, 0.2)
        ],  # log of mean bar size over its long-run mean
        *[(0, 45)] * 2,  # the same for the absolute change
        *[(weight, 150) for weight in (-0.1, -0.05)],  # trend: falls raise volatility
        (0.1, 150),  # volume
        (0.6, 15),  # season
        (0.3, 45),  # anniversary
    ]
).T
_REGIME = [1, 3, 4, 9, 10, 12]


class Linear(NamedTuple):
    """A row per bar, in log returns over the horizon."""

    drift: np.ndarray
    volatility: np.ndarray
    realised: np.ndarray  # the return that ends at this bar
    surprise: np.ndarray  # the same, less the drift and over the volatility that were forecast for it
    regime: np.ndarray  # a few of the regressors, for the network to read


class LinearModel:
    """Corsi's cascade of memories, in logs, with leverage, volume and calendar terms."""

    def __init__(self, interval: str, horizon: int) -> None:
        bar_seconds, self._horizon = intervals.seconds(interval), horizon
        self._means = Smoother([*_SIZES, *_CHANGES, *_TRENDS, *[_LONG_RUN] * 4, np.inf])
        self._season, self._anniversary = Season(bar_seconds, horizon), Anniversary(bar_seconds)
        self._regression = GammaRegression(_PRIOR, _DOUBT)
        self._first_time: int | None = None
        self._outcomes, self._previous_level = Delay(horizon, 2), Delay(1)
        self._levels, self._regressors = Delay(horizon, 2), Delay(horizon, len(_PRIOR))
        self._forecasts = Delay(horizon, 2)

    def __call__(self, times: np.ndarray, moves: Moves) -> Linear:
        size, change, absolute = moves.size, moves.change, np.abs(moves.change)
        long_run = [size, absolute, size**2, change**2, change]
        means = self._means(side_by_side(*[size] * 5, *[absolute] * 2, *[change] * 2, *long_run))
        sizes, changes, trends = means[:, :5], means[:, 5:7], means[:, 7:9]
        long_size, long_change = means[:, 9:11].T + 1e-8
        size_square, change_square, mean_return = means[:, 11:].T
        recent_size = (sizes[:, 2] + sizes[:, 3]) / 2 + 0.025 * long_size
        recent_change = recent_size * long_change / long_size

        # The bar's size is a less noisy measure of its variance than the squared change alone.
        variance = (change**2 + size**2 * change_square / (size_square + 1e-20)) / 2
        outcomes = self._outcomes.windows(side_by_side(change, variance))
        realised, variance = outcomes[:, :, 0].sum(axis=1), outcomes[:, :, 1].sum(axis=1) / self._horizon
        recent_then, long_then = self._levels(side_by_side(recent_change, long_change)).T

        regressors = np.column_stack(
            [
                np.ones(len(times)),
                np.log(sizes / long_size[:, None] + 0.05),
                np.log(changes / long_change[:, None] + 0.05),
                trends * np.sqrt(_TRENDS) / recent_change[:, None],
                moves.volume,
                self._season(times, np.minimum(np.sqrt(variance) / recent_then, 6)),
                self._anniversary(times, size / self._previous_level(recent_size)),
            ]
        )
        lessons = np.column_stack([self._regressors(regressors), variance / long_then**2])
        volatility = long_change * np.sqrt(self._horizon * np.exp(self._regression(regressors, lessons)))

        if self._first_time is None:
            self._first_time = int(times[0])
        years = (times - self._first_time) / YEAR
        drift = self._horizon * mean_return * years / (years + DRIFT_DOUBT_YEARS)
        drift_then, volatility_then = self._forecasts(side_by_side(drift, volatility)).T
        surprise = ((realised - drift_then) / volatility_then).clip(-LARGEST_SURPRISE, LARGEST_SURPRISE)
        return Linear(drift, volatility, realised, surprise, regressors[:, _REGIME])
