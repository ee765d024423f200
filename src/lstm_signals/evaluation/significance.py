"""Tests of whether a difference is more than luck."""

import math
from statistics import NormalDist

import numpy as np

from . import STATISTICS

LEVEL = 0.05
POWER = 0.8
FEWEST_OUTCOMES = 30
"""With fewer that do not overlap, neither a test nor an interval can be relied on."""
DRAWS = 1000
MOST_ROWS = 4000
"""A longer series is resampled in runs of consecutive bars, which bounds the bootstrap's cost."""
ROUNDING = 1e-12
"""Log returns closer than this differ only by floating-point error."""


def mean_above_zero(values: np.ndarray, horizon: int = 1) -> float:
    """One-sided p-value with Newey and West's (1987) errors. Values with no spread are no evidence: 1."""
    count = len(values)
    if count < 2:
        return 1.0
    # Outcomes overlap for horizon - 1 bars, and Bartlett's weights need twice that to cover them.
    lags = min(2 * (horizon - 1) + int(4 * (count / 100) ** (2 / 9)), count - 1)
    variance = STATISTICS.call("variance_of_sum", {"values": values}, lags=lags)["variance"].item()
    return math.erfc(values.sum() / math.sqrt(2 * variance)) / 2 if variance > 0 else 1.0


def clark_west(actual: np.ndarray, model: np.ndarray, nested: np.ndarray, horizon: int = 1) -> float:
    """P-value of Clark and West's (2007) test that `model` adds nothing to the `nested` forecast."""
    return mean_above_zero(2 * (actual - nested) * _beyond_rounding(model - nested), horizon)


def timing(actual: np.ndarray, signal: np.ndarray, horizon: int = 1) -> float:
    """P-value that the two move together. Both are centred, so a steady rise earns nothing."""
    return mean_above_zero((actual - actual.mean()) * _beyond_rounding(signal - signal.mean()), horizon)


def correlation(first: np.ndarray, second: np.ndarray) -> float:
    """Pearson's. NaN if either is constant."""
    return float(np.corrcoef(first, second)[0, 1]) if min(first.std(), second.std()) > ROUNDING else math.nan


def detectable_correlation(outcomes: float) -> float:
    """The correlation of forecasts with returns that so many separate outcomes reveal four times in five."""
    needed = NormalDist().inv_cdf(1 - LEVEL) + NormalDist().inv_cdf(POWER)
    return math.tanh(needed / math.sqrt(outcomes - 3)) if outcomes > 3 else 1.0


def sharpe_draws(returns: np.ndarray) -> np.ndarray:
    """Sharpe ratios per bar, [draw, column], in Politis and Romano's (1994) stationary bootstrap.

    Every column is resampled on the same dates, so that differences are paired. A flat draw counts as 0.
    """
    count, run = len(returns), math.ceil(len(returns) / MOST_ROWS)
    moments = np.stack([np.ones_like(returns.T), returns.T, returns.T**2])
    runs = {"values": np.add.reduceat(moments, np.arange(0, count, run), axis=2)}
    sums = STATISTICS.call("resampled_sums", runs, block=max(1, round(count ** (1 / 3) / run)), draws=DRAWS)
    bars, total, squares = sums["sums"].swapaxes(0, 1)
    spread = np.sqrt(np.maximum(squares - total**2 / bars, 0) / np.maximum(bars - 1, 1))
    return np.divide(total / bars, spread, out=np.zeros_like(total), where=spread > ROUNDING)


def _beyond_rounding(differences: np.ndarray) -> np.ndarray:
    return np.where(np.abs(differences) > ROUNDING, differences, 0)
