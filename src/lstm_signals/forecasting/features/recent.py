"""The last few bars and the regime: few enough features to be learnt from one series."""

import numpy as np

from ..online import Delay, Latest, Smoother, clipped, side_by_side, zero_if_nan
from .base import LIMIT, Columns, FeatureSet, Observed

LAGS = 10
_RETURNS, _SIZES = ([f"{kind}_{lag}" for lag in reversed(range(LAGS))] for kind in ("return", "abs_return"))
_REGIME = ("size_2", "size_15", "size_50", "trend_20", "relative_volume", "anniversary")
_MEAN_SIZE, _SPREAD_OF_SIZES = 0.78, 0.62  # of a standardised return with slightly fat tails
REGIME_WEIGHT = 0.5
"""Features of the regime are shrunk, so they need more evidence than returns to be switched on."""


class Recent(FeatureSet):
    """Stationary features, each against its own past. `return_0` is this bar's, standardised."""

    def __init__(self, horizon: int, inputs: int) -> None:
        self._horizon, self._lags, self._volatility = horizon, Delay(LAGS, fill=0), Delay(1)
        self._inputs = _Standardiser(inputs)

    def __call__(self, new: Observed) -> Columns:
        expected = self._volatility(new.baseline.volatility) / np.sqrt(self._horizon)
        change, gap = clipped(
            zero_if_nan(np.array([new.moves.change, new.moves.gap]) / expected), -LIMIT, LIMIT
        )
        # An LSTM could remember the last returns, but from a few thousand noisy bars it seldom learns to.
        lags = self._lags.windows(change).T
        sizes = np.minimum((np.abs(lags) - _MEAN_SIZE) / _SPREAD_OF_SIZES, LIMIT)
        regime = REGIME_WEIGHT * np.array([gap, *(new.baseline.regressors[name] for name in _REGIME)])
        names, columns = (
            [*_RETURNS, *_SIZES, "gap", *_REGIME],
            [*lags, *sizes, *clipped(regime, -LIMIT, LIMIT)],
        )
        if new.inputs:
            names += [f"{name}:{part}" for part in ("level", "change") for name in new.inputs]
            columns += [*self._inputs(side_by_side(*new.inputs.values())).T]
        return dict(zip(names, columns, strict=True))


class _Standardiser:
    """Each column's level and change, standardised by its past. A gap reads as zero."""

    def __init__(self, count: int) -> None:
        self._latest, self._previous = Latest(count), Delay(1, count)
        self._means = Smoother(np.full(2 * count, 1000))
        self._spreads = Smoother(np.repeat([1000, 100], count))

    def __call__(self, values: np.ndarray) -> np.ndarray:
        both = np.column_stack([values, values - self._previous(self._latest(values))])
        means = self._means(both)
        centred = both - means
        # The floor keeps a constant's rounding errors from being read as moves.
        scaled = centred / (1.25 * self._spreads(np.abs(centred)) + 1e-9 * np.abs(means) + 1e-300)
        return clipped(np.nan_to_num(scaled, posinf=0, neginf=0).round(4) + 0.0, -LIMIT, LIMIT)
