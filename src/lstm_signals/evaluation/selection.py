"""Allowing for the number of things tried: the best of many looks good even when none is."""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
import pandas as pd

from .performance import sharpe


class Deflated(NamedTuple):
    """Sharpe ratios per bar. `probability` is that of a true ratio above zero, given the search."""

    sharpe: float
    by_luck: float
    probability: float


def holm(p_values: pd.Series, tried: int) -> pd.Series:
    """Holm's (1979) correction, which holds however the tests depend on each other."""
    ascending = p_values.dropna().sort_values(kind="stable")
    corrected = (ascending * (tried - np.arange(len(ascending)))).cummax().clip(upper=1)
    return corrected.reindex(p_values.index)


def best_by_luck(trials: int, spread: float) -> float:
    """The expected highest of `trials` Sharpe ratios that have mean zero and this standard deviation."""
    if trials < 2:
        return 0.0
    quantile, gamma = NormalDist().inv_cdf, np.euler_gamma
    return float(spread) * (
        (1 - gamma) * quantile(1 - 1 / trials) + gamma * quantile(1 - 1 / (trials * math.e))
    )


def deflated_sharpe(returns: np.ndarray, trials: int, spread: float) -> Deflated:
    """Bailey and López de Prado's (2014) test of the best trial's `returns`.

    `spread` is the standard deviation of the trials' Sharpe ratios, per bar.
    """
    ratio, by_luck = sharpe(returns), best_by_luck(trials, spread)
    if math.isnan(ratio):
        return Deflated(ratio, by_luck, math.nan)
    standard = (returns - returns.mean()) / returns.std()
    variance = 1 - np.mean(standard**3) * ratio + (np.mean(standard**4) - 1) / 4 * ratio**2
    score = (ratio - by_luck) * math.sqrt((len(returns) - 1) / max(variance, 1e-12))
    return Deflated(ratio, by_luck, NormalDist().cdf(score))
