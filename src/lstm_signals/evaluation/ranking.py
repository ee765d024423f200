"""Whether forecasts put each day's tickers in the right order. Frames have a column per ticker."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
import pandas as pd

from ..prices import quotes
from .significance import FEWEST_OUTCOMES, mean_above_zero

FEWEST_TICKERS = 3
QUANTILES = 5


@dataclass(frozen=True, kw_only=True)
class Ranking:
    """How well each model ranks the tickers, dated by the bar that the forecasts were made on.

    Attributes
    ----------
    daily, from_open, liquid
        A column per model: Spearman's correlation of its forecasts with the returns that followed; the same
        from the open, where an order fills; and that among the tickers with no evident spread.
    scores
        A row per model: the mean of `daily` and its `t`; the same `from_open`; and `t_vs_no_network`, for its
        lead from the open over `no_network`.
    quantiles
        A row per quantile of the LSTM's forecasts, lowest first: the mean simple return `from_close` and
        `from_open`, less that of all the day's tickers, before costs.
    """

    daily: pd.DataFrame
    from_open: pd.DataFrame
    liquid: pd.DataFrame
    scores: pd.DataFrame
    quantiles: pd.DataFrame


type Pair = tuple[pd.DataFrame, pd.DataFrame]
"""Returns from the close, and from the next open."""


def outcomes(pool: Mapping[str, pd.DataFrame], horizon: int) -> Pair:
    """Simple returns to each ticker's close `horizon` bars on: from this close, and from the next open."""
    from_close, from_open = {}, {}
    for name, bars in pool.items():
        later = bars["close"].shift(-horizon)
        from_close[name] = later / bars["close"] - 1
        from_open[name] = later / quotes(bars).shift(-1) - 1
    return pd.DataFrame(from_close), pd.DataFrame(from_open)


def rank_forecasts(
    models: Mapping[str, Pair], actual: Mapping[int, Pair], horizons: Mapping[str, int], thin: pd.DataFrame
) -> Ranking:
    """`models` holds the expected returns of `lstm`, `no_network` and others, and `actual` the `outcomes` at
    each of their `horizons`. `thin` marks where a spread is evident."""

    def correlations(part: int, left_out: pd.DataFrame | None = None) -> pd.DataFrame:
        columns = {}
        for name, expected in models.items():
            after = actual[horizons[name]][part]
            columns[name] = rank_correlations(
                expected[part], after if left_out is None else after.mask(left_out)
            )
        return pd.DataFrame(columns)

    daily, tradable = correlations(0), correlations(1)
    rows = {
        name: {
            "dates": daily[name].count(),
            "rank_correlation": daily[name].mean(),
            "t": t_statistic(daily[name], horizon),
            "from_open": tradable[name].mean(),
            "t_from_open": t_statistic(tradable[name], horizon),
            "t_vs_no_network": t_statistic(tradable[name] - tradable["no_network"], horizon),
        }
        for name, horizon in horizons.items()
    }
    quantiles = map(quantile_returns, models["lstm"], actual[horizons["lstm"]])
    return Ranking(
        daily=daily,
        from_open=tradable,
        liquid=correlations(1, thin) if thin.any(axis=None) else tradable,
        scores=pd.DataFrame.from_dict(rows, orient="index").rename_axis("model"),
        quantiles=pd.DataFrame(dict(zip(("from_close", "from_open"), quantiles, strict=True))).rename_axis(
            "quantile"
        ),
    )


def ranking_p_value(daily: pd.DataFrame, model: str, horizon: int) -> float:
    """Of the weaker of a model's leads over zero and `no_network`. 1 if there is too little to judge."""
    if daily[model].count() < FEWEST_OUTCOMES * horizon:
        return 1.0
    leads = daily[model], daily[model] - daily["no_network"]
    return max(mean_above_zero(lead.dropna().to_numpy(), horizon) for lead in leads)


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
