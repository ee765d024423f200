"""The forecast without a network: long-run drift, and volatility from a HAR-like regression."""

from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from ... import intervals
from ...intervals import DAYS_A_YEAR
from ..moves import Moves
from ..online import Delay, Smoother, clipped, side_by_side, zero_if_nan
from .regression import GammaRegression
from .seasons import Anniversary, Season

DRIFT_PRIOR_YEARS = 8
"""The mean return so far is believed by half once the history is this long."""
LARGEST_RESIDUAL = 5

# Memories, in bars.
_SIZES = (1.5, 5, 15, 50, 150)
_CHANGES = (10, 50)
_TRENDS = (4, 20)
_LONG_RUN = 750

# Each regressor's coefficient before any bar is seen, and the precision of that prior.
_REGRESSORS = {
    "constant": (0.45, 15),
    # Logs of the mean bar size, and of the mean absolute change, over their long-run means.
    **{
        f"size_{bars:.0f}": (prior, 45) for bars, prior in zip(_SIZES, (0.3, 0.5, 0.4, 0.3, 0.2), strict=True)
    },
    **{f"change_{bars}": (0, 45) for bars in _CHANGES},
    **{f"trend_{bars}": (prior, 150) for bars, prior in zip(_TRENDS, (-0.1, -0.05), strict=True)},
    "relative_volume": (0.1, 150),
    "season": (0.6, 15),
    "anniversary": (0.3, 45),
}


class Baseline(NamedTuple):
    """A row per bar, in log returns over the horizon."""

    drift: np.ndarray
    volatility: np.ndarray
    realised: np.ndarray  # the return that ends at this bar
    residual: np.ndarray  # the same, standardised by the drift and the volatility that were forecast for it
    usual_size: np.ndarray  # of one bar, lately
    regressors: dict[str, np.ndarray]


class BaselineModel:
    """Corsi's cascade of memories, in logs, with leverage, volume and calendar terms."""

    def __init__(self, interval: str, horizon: int) -> None:
        bar_seconds, self._horizon = intervals.seconds(interval), horizon
        self._means = Smoother([*_SIZES, *_CHANGES, *_TRENDS, *[_LONG_RUN] * 4, np.inf])
        ends = accumulate(map(len, (_SIZES, _CHANGES, _TRENDS)), initial=0)
        self._groups = [slice(*pair) for pair in pairwise([*ends, None])]
        self._season, self._anniversary = Season(bar_seconds, horizon), Anniversary(bar_seconds)
        self._regression = GammaRegression(*np.array(list(_REGRESSORS.values())).T)
        self._first_time: int | None = None
        self._outcomes, self._previous_level = Delay(horizon, 2), Delay(1)
        self._levels, self._regressors = Delay(horizon, 2), Delay(horizon, len(_REGRESSORS))
        self._forecasts = Delay(horizon, 2)

    def __call__(self, times: np.ndarray, moves: Moves) -> Baseline:
        size, change, absolute = moves.size, moves.change, np.abs(moves.change)
        recent = [size] * len(_SIZES) + [absolute] * len(_CHANGES) + [change] * len(_TRENDS)
        means = self._means(side_by_side(*recent, size, absolute, size**2, change**2, change)).T
        sizes, changes, trends, long_run = (means[group] for group in self._groups)
        long_size, long_change, size_square, change_square, mean_return = long_run
        long_size, long_change = long_size + 1e-8, long_change + 1e-8
        size_15, size_50 = sizes[_SIZES.index(15)], sizes[_SIZES.index(50)]
        usual_size = (size_15 + size_50) / 2 + 0.025 * long_size
        usual_change = usual_size * long_change / long_size

        # The bar's size is a less noisy measure of its variance than the squared change alone.
        variance = (change**2 + size**2 * change_square / (size_square + 1e-20)) / 2
        returns, variances = self._outcomes.windows(side_by_side(change, variance)).transpose(2, 0, 1)
        realised, variance = returns.sum(axis=1), variances.sum(axis=1) / self._horizon
        usual_then, long_then = self._levels(side_by_side(usual_change, long_change)).T

        regressors = side_by_side(
            np.ones(len(times)),
            *np.log(sizes / long_size + 0.05),
            *np.log(changes / long_change + 0.05),
            *(trends * np.sqrt(_TRENDS)[:, None] / usual_change),  # falls raise volatility
            zero_if_nan(moves.volume),
            self._season(times, np.minimum(np.sqrt(variance) / usual_then, 6)),
            self._anniversary(times, size / self._previous_level(usual_size)),
        )
        training_rows = np.column_stack([self._regressors(regressors), variance / long_then**2])
        volatility = long_change * np.sqrt(
            self._horizon * np.exp(self._regression(regressors, training_rows))
        )

        if self._first_time is None:
            self._first_time = int(times[0])
        years = (times - self._first_time) / (DAYS_A_YEAR * intervals.DAY)
        drift = self._horizon * mean_return * years / (years + DRIFT_PRIOR_YEARS)
        drift_then, volatility_then = self._forecasts(side_by_side(drift, volatility)).T
        residual = clipped((realised - drift_then) / volatility_then, -LARGEST_RESIDUAL, LARGEST_RESIDUAL)
        named = dict(zip(_REGRESSORS, regressors.T, strict=True))
        return Baseline(drift, volatility, realised, residual, usual_size, named)
