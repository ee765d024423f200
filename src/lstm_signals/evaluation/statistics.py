"""The statistics process. Its libraries are slow to import and add warning filters, so only it loads them."""

import math

import numpy as np
from arch import arch_model
from arch.bootstrap import StationaryBootstrap
from scipy.signal import lfilter
from sklearn import metrics
from statsmodels.stats.sandwich_covariance import S_hac_simple

from ..child import Arrays


def errors(arrays: Arrays) -> Arrays:
    """Of the `forecast` prices against the `actual` ones."""
    measures = {
        "mse": metrics.mean_squared_error,
        "rmse": metrics.root_mean_squared_error,
        "mae": metrics.mean_absolute_error,
        "mape": metrics.mean_absolute_percentage_error,
        "r2": metrics.r2_score,
    }
    return {name: np.array([one(arrays["actual"], arrays["forecast"])]) for name, one in measures.items()}


def variance_of_sum(arrays: Arrays, lags: int) -> Arrays:
    """Of autocorrelated `values`, with Bartlett's weights."""
    return {"variance": S_hac_simple(arrays["values"] - arrays["values"].mean(), nlags=lags)}


def resampled_sums(arrays: Arrays, block: int, draws: int) -> Arrays:
    """Sums of `values` along their last axis, in each draw of a stationary bootstrap."""
    values = arrays["values"]
    rows = np.arange(values.shape[-1])
    bootstrap = StationaryBootstrap(block, rows, seed=0)
    repeats = (np.bincount(bootstrap.update_indices(), minlength=len(rows)) + 0.0 for _ in range(draws))
    # Not a matrix product, whose last digits depend on the number of threads.
    return {"sums": np.stack([np.einsum("...r,r->...", values, some) for some in repeats])}


def garch(arrays: Arrays, first: int, growth: float, horizon: int, decay: float) -> Arrays:
    """Variance of the next `horizon` of `returns`, from each. Fitted at `first`, then as they grow."""
    returns = arrays["returns"]
    variance, start = np.full(len(returns), np.nan), first
    while start < len(returns):
        stop = math.ceil(growth * start)
        known, seen = returns[: start + 1], returns[:stop]
        omega, alpha, gamma, beta = _fit_garch(known, decay)
        shocks = omega + (alpha + gamma * (seen < 0)) * seen**2
        following = lfilter([1], [1, -beta], shocks, zi=[beta * np.mean(known**2)])[0][start:]
        kept = (alpha + gamma / 2 + beta) ** np.arange(horizon)  # the share left after each further bar
        variance[start:stop] = following * kept.sum() + omega * kept.cumsum()[:-1].sum()
        start = stop
    return {"variance": variance}


def _fit_garch(returns: np.ndarray, decay: float) -> np.ndarray:
    """Omega, alpha, gamma and beta. Where no fit converges, those of an EWMA with this `decay`."""
    if scale := math.sqrt(np.mean(returns**2)):  # the optimiser needs values near 1
        model = arch_model(returns / scale, mean="zero", p=1, o=1, q=1, rescale=False)
        fit = model.fit(disp="off", show_warning=False)
        if fit.convergence_flag == 0:
            return fit.params.to_numpy() * [scale**2, 1, 1, 1]
    return np.array([0, 1 - decay, 0, decay])
