"""Volatility forecasts against the usual models. Row t of each uses closes up to and including t."""

from collections.abc import Mapping
from statistics import NormalDist

import numpy as np
import pandas as pd

from ..forecasting.forecasts import Forecasts
from ..prices import forward_returns
from . import STATISTICS

DECAY = 0.94
GROWTH = 1.3
"""GARCH is refitted each time the history grows by this factor, so that all its fits cost linear time."""
NORMAL_BAND = NormalDist().inv_cdf(0.95)


def ewma_volatility(close: pd.Series, horizon: int = 1) -> pd.Series:
    """RiskMetrics' exponentially weighted volatility of the log return over `horizon` bars."""
    squares = np.log(close).diff() ** 2
    return np.sqrt(horizon * _floored(squares.ewm(alpha=1 - DECAY).mean(), squares))


def garch_volatility(close: pd.Series, first: int, horizon: int = 1) -> pd.Series:
    """GJR-GARCH(1,1) of Glosten, Jagannathan and Runkle (1993), first fitted at the bar in place `first`."""
    returns = np.log(close).diff().iloc[1:]
    options = {"first": first - 1, "growth": GROWTH, "horizon": horizon, "decay": DECAY}
    variance = STATISTICS.call("garch", {"returns": returns.to_numpy()}, **options)["variance"]
    return np.sqrt(_floored(pd.Series(variance, returns.index), returns**2)).reindex(close.index)


def volatility_forecasts(close: pd.Series, models: Mapping[str, Forecasts]) -> pd.DataFrame:
    """Those of `lstm` and the other models, ours without the network, and the two rivals."""
    forecasts = models["lstm"]
    ours, horizon = forecasts.lines["volatility"], forecasts.settings.horizon
    return pd.DataFrame(
        {
            **{key: model.lines["volatility"] for key, model in models.items()},
            "no_network": forecasts.no_network["volatility"],
            "garch": garch_volatility(close, int(ours.notna().argmax()), horizon),
            "ewma": ewma_volatility(close, horizon),
        }
    )


def volatility_scores(
    volatility: pd.DataFrame, close: pd.Series, models: Mapping[str, Forecasts]
) -> pd.DataFrame:
    """QLIKE (Patton, 2011) and the 90% band of each column: a model's own, or else a normal one."""
    dates = volatility.index
    actual = forward_returns(close, models["lstm"].settings.horizon)[dates]
    qlike = (2 * np.log(volatility) + volatility.rdiv(actual, axis=0) ** 2).mean()
    lower, upper = -NORMAL_BAND * volatility, NORMAL_BAND * volatility
    for key, model in models.items():
        lower[key], upper[key] = (np.log(model.lines[edge] / close) for edge in ("lower", "upper"))
    columns = {
        "qlike": qlike,
        "qlike_vs_garch": qlike - qlike["garch"],
        "coverage": (lower.le(actual, axis=0) & upper.ge(actual, axis=0)).mean(),
        "band_width": (upper - lower).mean(),
    }
    return pd.DataFrame(columns).rename_axis("model")


def _floored(variance: pd.Series, squares: pd.Series) -> pd.Series:
    """A halt must not take a rival's variance to zero, where one move would decide its score."""
    return variance.clip(lower=0.01 * squares.expanding().mean() + 1e-16)
