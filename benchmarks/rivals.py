"""The two volatility models to beat, fitted on the past only. Row t forecasts the variance of bar t+1."""

import warnings

import numpy as np
import pandas as pd
from arch import arch_model
from sklearn.linear_model import GammaRegressor

FIRST_BAR = 504


def gjr_garch(bars):
    """GJR-GARCH(1,1), refitted every 252 bars."""
    returns = 100 * np.log(bars.close).diff().to_numpy()[1:]
    variance = np.full(len(bars), np.nan)
    for start in range(FIRST_BAR, len(bars), 252):
        model = arch_model(returns[: start + 251], p=1, o=1, q=1, rescale=False)
        with warnings.catch_warnings(action="ignore"):
            fit = model.fit(last_obs=start, disp="off", show_warning=False)
        variance[start : start + 252] = fit.forecast(start=start - 1).variance.to_numpy()[:, 0] / 1e4
    return variance


def har(bars):
    """Gamma regression on the log means of Parkinson variance plus squared gap, refitted every 63 bars."""
    daily = np.log(bars.high / bars.low) ** 2 / (4 * np.log(2)) + np.log(bars.open / bars.close.shift()) ** 2
    daily = daily.ffill().fillna(np.log(bars.close).diff() ** 2)  # for bars with no range
    floor = 0.01 * daily.expanding().mean() + 1e-12
    means = pd.concat([daily.rolling(n).mean().clip(lower=floor) for n in (1, 5, 22, 66)], axis=1)
    x = np.log(means.to_numpy()) + 8
    y = 1e4 * np.log(bars.close).diff().shift(-1).to_numpy() ** 2 + 1e-6
    variance = np.full(len(bars), np.nan)
    for start in range(FIRST_BAR, len(bars), 63):
        fit = GammaRegressor(alpha=0, solver="newton-cholesky").fit(x[67:start], y[67:start])
        variance[start : start + 63] = fit.predict(x[start : start + 63]) / 1e4
    return variance


def qlike(bars, variance):
    """Mean of log variance plus squared return over variance, from FIRST_BAR on. Lower is better."""
    squared = np.log(bars.close).diff().shift(-1).to_numpy() ** 2
    return float(np.mean((np.log(variance) + squared / variance)[FIRST_BAR:-1]))
