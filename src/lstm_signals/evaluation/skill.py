"""Whether one model's forecasts show skill, and whether an order could have reached it."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from .significance import FEWEST_OUTCOMES, LEVEL, clark_west, correlation, timing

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
        The same for what the departures forecast beyond the spread between bid and ask, where one is evident.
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
    close, fill = bars["close"], bars["open"].fillna(bars["close"]).shift(-1)
    later = close.shift(-horizon)
    columns = [
        expected,
        drift,
        np.log(later / close),
        np.log(later / fill),
        0 * close if spreads is None else spreads,
    ]
    model, nested, actual, from_fill, half = pd.concat(columns, axis=1, sort=False).dropna().to_numpy().T
    signal = model - nested
    beyond = np.sign(signal) * np.maximum(np.abs(signal) - half, 0)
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
        spread_p_value=timing(actual - nested - np.sign(beyond) * half, beyond, horizon),
    )


def skill_by_year(close: pd.Series, expected: pd.Series, horizon: int = 1) -> pd.DataFrame:
    actual = np.log(close.shift(-horizon) / close)[expected.index]
    rows = {}
    for year, made in expected.groupby(pd.DatetimeIndex(expected.index).year):
        pair = actual[made.index].to_numpy(), made.to_numpy()
        rows[year] = {"n": len(made), "rmse_vs_naive": rmse_ratio(*pair), "correlation": correlation(*pair)}
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("year")


def rmse_ratio(actual: np.ndarray, model: np.ndarray) -> float:
    """The model's RMSE over that of a forecast of zero."""
    naive = np.square(actual).sum()
    return math.sqrt(np.square(actual - model).sum() / naive) if naive else math.nan
