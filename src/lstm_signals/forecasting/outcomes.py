"""What the bars went on to do, in the three forms that a return is forecast."""

import numpy as np

from .baseline.model import LARGEST_RESIDUAL
from .features.base import Observed
from .forecasts import HOLDING_BARS
from .online import Delay, clipped, side_by_side, zero_if_nan


def spans(horizon: int) -> np.ndarray:
    """The bars that each return covers: close to close, next open to close, and next open to a later open."""
    return np.array([horizon, horizon, max(horizon, HOLDING_BARS)])


def lags(horizon: int) -> np.ndarray:
    """The bars until each is known."""
    return spans(horizon) + np.array([0, 0, 1])


class Outcomes:
    """The three returns that end at each bar, less the drift and over the volatility forecast for them.

    An order fills at the next open, or on a bar without one at its close.
    """

    def __init__(self, horizon: int) -> None:
        known, self._shares = lags(horizon)[1:], spans(horizon)[1:] / horizon
        self._changes, self._earlier = Delay(known[-1], fill=0), Delay(known[-1], 6)
        self._lags = np.concatenate([known - 1, known, known])

    def __call__(self, new: Observed) -> np.ndarray:
        moves, baseline = new.moves, new.baseline
        to_fill = np.where(np.isnan(moves.to_open), moves.change, moves.to_open)
        rows = side_by_side(*[to_fill] * 2, *[baseline.drift] * 2, *[baseline.volatility] * 2)
        missed, drift, volatility = self._earlier.by(rows, self._lags).reshape(-1, 3, 2).swapaxes(0, 1)
        held = self._changes.windows(zero_if_nan(moves.change))[:, :-1].sum(axis=1) + to_fill
        reached = side_by_side(baseline.realised, held) - missed
        standardised = (reached - drift * self._shares) / (volatility * np.sqrt(self._shares))
        return np.column_stack(
            [baseline.residual, clipped(standardised, -LARGEST_RESIDUAL, LARGEST_RESIDUAL)]
        )
