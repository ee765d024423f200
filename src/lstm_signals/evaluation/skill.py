"""Whether one model's forecasts show skill, and whether an order could have reached it."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..prices import forward_returns, quotes
from ..trading.liquidity import WINDOW
from .significance import FEWEST_OUTCOMES, LEVEL, clark_west, correlation, timing

OFTEN = 0.1
"""With a spread on more than this share of the bars, the rest probably have one that went unseen."""
TOO_GOOD = 0.5
"""A correlation with returns that forecasts of traded prices reach only by seeing them."""


@dataclass(frozen=True, kw_only=True)
class Skill:
    """Evidence on log returns. Each p-value is one-sided.

    Attributes
    ----------
    outcomes
        Forecasts scored, over the horizon: the number that do not overlap.
    p_value
        Clark-West, against the drift.
    timing_p_value
        That departures from the drift move with returns, which a better guess of the mean return does not.
    gap_p_value, fill_p_value, fill_correlation
        The same for the two parts of the return: up to the next open, where an order fills, and from it.
    spread_p_value
        If a spread between bid and ask is often evident: the same for what the departures forecast beyond
        it, from the fill and after paying it. Otherwise `timing_p_value`.
    """

    outcomes: float
    rmse_vs_naive: float
    rmse_vs_drift: float
    correlation: float
    p_value: float
    timing_p_value: float
    gap_p_value: float
    fill_p_value: float
    fill_correlation: float
    spread_p_value: float

    @property
    def shown(self) -> bool:
        return self.accurate and self.spread_p_value < LEVEL

    @property
    def accurate(self) -> bool:
        """Even if only about the bounce between bid and ask."""
        return (
            self.outcomes >= FEWEST_OUTCOMES
            and self.rmse_vs_naive < 1
            and self.rmse_vs_drift < 1
            and max(self.p_value, self.timing_p_value) < LEVEL
        )

    @property
    def too_good(self) -> bool:
        """Above `TOO_GOOD`, and by more than a short sample would explain."""
        return self.correlation > max(TOO_GOOD, math.tanh(4 / math.sqrt(self.outcomes)))


def measure_skill(
    bars: pd.DataFrame,
    expected: pd.Series,
    drift: pd.Series,
    horizon: int = 1,
    spreads: pd.Series | None = None,
) -> Skill:
    """Judge forecasts of the log return over `horizon` bars, on each bar that has one and an outcome."""
    close, fill = bars["close"], quotes(bars).shift(-1)
    later = close.shift(-horizon)
    columns = [
        expected,
        drift,
        np.log(later / close),
        np.log(later / fill),
        0 * close if spreads is None else _with_hindsight(spreads),
    ]
    model, nested, actual, from_fill, half = pd.concat(columns, axis=1, sort=False).dropna().to_numpy().T
    signal = model - nested
    beyond = np.sign(signal) * np.maximum(np.abs(signal) - half, 0)
    reached = from_fill if (half > 0).mean() > OFTEN else actual - nested
    return Skill(
        outcomes=len(actual) / horizon,
        rmse_vs_naive=rmse_ratio(actual, model),
        rmse_vs_drift=rmse_ratio(actual - nested, signal),
        correlation=correlation(actual, model),
        p_value=clark_west(actual, model, nested, horizon),
        timing_p_value=timing(actual - nested, signal, horizon),
        gap_p_value=timing(actual - from_fill, signal),
        fill_p_value=timing(from_fill, signal, horizon),
        fill_correlation=correlation(from_fill, model),
        spread_p_value=timing(reached - np.sign(beyond) * half, beyond, horizon),
    )


def skill_by_year(close: pd.Series, expected: pd.Series, horizon: int = 1) -> pd.DataFrame:
    actual = forward_returns(close, horizon)[expected.index]
    rows = {}
    for year, made in expected.groupby(pd.DatetimeIndex(expected.index).year):
        pair = actual[made.index].to_numpy(), made.to_numpy()
        rows[year] = {"n": len(made), "rmse_vs_naive": rmse_ratio(*pair), "correlation": correlation(*pair)}
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("year")


def _with_hindsight(spreads: pd.Series) -> pd.Series:
    """A spread was there in the bars that made it evident, and the verdict need not wait as an order must."""
    return spreads.where(spreads > 0).bfill(limit=WINDOW).fillna(0)


def rmse_ratio(actual: np.ndarray, model: np.ndarray) -> float:
    """The model's RMSE over that of a forecast of zero."""
    naive = np.square(actual).sum()
    return math.sqrt(np.square(actual - model).sum() / naive) if naive else math.nan
