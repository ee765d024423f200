"""Whether forecasts put each day's tickers in the right order. Frames have a column per ticker."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
import pandas as pd

from .significance import mean_above_zero

FEWEST_TICKERS = 3
QUANTILES = 5


@dataclass(frozen=True, kw_only=True)
class Ranking:
    """How well each model ranks the tickers, dated by the bar that the forecasts were made on.

    Attributes
    ----------
    daily
        A column per model: Spearman's correlation of its forecasts with the returns that followed.
    scores
        A row per model: the mean of those and its `t`; the same `from_open`, where an order fills; and
        `t_vs_no_network`, for its lead from the open over `no_network`.
    quantiles
        A row per quantile of the LSTM's forecasts, lowest first: the mean simple return `from_close` and
        `from_open`, less that of all the day's tickers, before costs.
    """

    daily: pd.DataFrame
    scores: pd.DataFrame
    quantiles: pd.DataFrame


def outcomes(pool: Mapping[str, pd.DataFrame], horizon: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Simple returns to each ticker's close `horizon` bars on: from this close, and from the next open."""
    from_close, from_open = {}, {}
    for name, bars in pool.items():
        later = bars["close"].shift(-horizon)
        from_close[name] = later / bars["close"] - 1
        from_open[name] = later / bars["open"].fillna(bars["close"]).shift(-1) - 1
    return pd.DataFrame(from_close), pd.DataFrame(from_open)


def rank_forecasts(
    models: Mapping[str, pd.DataFrame], from_close: pd.DataFrame, from_open: pd.DataFrame, horizon: int
) -> Ranking:
    """`models` holds the expected returns of `lstm`, `no_network` and any others."""
    daily, tradable = (
        pd.DataFrame({name: rank_correlations(expected, actual) for name, expected in models.items()})
        for actual in (from_close, from_open)
    )
    rows = {
        name: {
            "dates": daily[name].count(),
            "rank_correlation": daily[name].mean(),
            "t": t_statistic(daily[name], horizon),
            "from_open": tradable[name].mean(),
            "t_from_open": t_statistic(tradable[name], horizon),
            "t_vs_no_network": t_statistic(tradable[name] - tradable["no_network"], horizon),
        }
        for name in models
    }
    quantiles = {
        "from_close": quantile_returns(models["lstm"], from_close),
        "from_open": quantile_returns(models["lstm"], from_open),
    }
    return Ranking(
        daily=daily,
        scores=pd.DataFrame.from_dict(rows, orient="index").rename_axis("model"),
        quantiles=pd.DataFrame(quantiles).rename_axis("quantile"),
    )


def rank_correlations(expected: pd.DataFrame, actual: pd.DataFrame) -> pd.Series:
    """Spearman's correlation on each date that has enough tickers, and some spread among them."""
    ranks = (frame.rank(axis=1) for frame in _paired(expected, actual, FEWEST_TICKERS))
    x, y = (rank.sub(rank.mean(axis=1), axis=0) for rank in ranks)
    return ((x * y).sum(axis=1) / np.sqrt((x**2).sum(axis=1) * (y**2).sum(axis=1))).dropna()


def quantile_returns(expected: pd.DataFrame, actual: pd.DataFrame) -> pd.Series:
    count = min(QUANTILES, expected.shape[1])
    expected, actual = _paired(expected, actual, max(count, FEWEST_TICKERS))
    places = (expected.rank(axis=1, method="first") - 0.5).div(expected.count(axis=1), axis=0)
    excess, groups = actual.sub(actual.mean(axis=1), axis=0), np.ceil(count * places)
    return pd.Series({n: excess[groups == n].mean(axis=1).mean() for n in range(1, count + 1)})


def t_statistic(series: pd.Series, horizon: int = 1) -> float:
    """Of the mean, with Newey and West's errors. NaN if the values have no spread."""
    values = series.dropna().to_numpy()
    sign = math.copysign(1, values.sum())
    p_value = mean_above_zero(sign * values, horizon)  # the small tail, which keeps its precision
    return -sign * NormalDist().inv_cdf(max(p_value, 1e-300)) if p_value < 1 else math.nan


def _paired(expected: pd.DataFrame, actual: pd.DataFrame, fewest: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    actual = actual.reindex_like(expected)
    both = expected.notna() & actual.notna()
    enough = both.sum(axis=1) >= fewest
    return expected.where(both)[enough], actual.where(both)[enough]
