"""The timing rule: from one ticker's forecasts to a position, as a share of equity."""

import math

import numpy as np
import pandas as pd

from ..forecasting.forecasts import HOLDING_BARS
from ..settings import Settings

TYPICAL_BARS = 1000
RESIZE_COSTS = 20
"""A position's size follows the volatility over as many bars as prices take to move this many times a trade's
cost. That is one daily bar for most stocks, and keeps minute bars from resizing with the time of day."""


class PositionRule:
    """Direction from the expected return, net of costs; size from the forecast volatility.

    A position's utility is its expected gain, plus the value of being already in it afterwards: the gain
    expected over the rest of a holding period, but no more than one side's cost, for which it could be had
    anew. The rule takes the direction whose utility, less the cost of getting there, is greatest. So with a
    positive drift it enters when the expected gain is above zero, and leaves when a round trip would pay.
    """

    def __init__(self, settings: Settings) -> None:
        self._horizon, self._holding = settings.horizon, settings.holding_bars
        self._span = max(HOLDING_BARS, settings.horizon)
        self._target, self._band = settings.target_volatility, settings.rebalance_band
        self._directions = (0, 1, -1) if settings.allow_short else (0, 1)
        self._seen = self._direction = 0
        self._usual_return = self._usual_volatility = self._risk = self.weight = 0.0

    def step(self, expected: float, holding: float, volatility: float, cost: float) -> float:
        """The weight to hold after this bar. A bar with no forecast changes nothing.

        `expected` and `holding` are log returns from the fill: to the forecast close, and over `HOLDING_BARS`
        bars. `cost` is that of one side, as a share of the value traded.
        """
        if math.isnan(expected):
            return self.weight
        held = side = self._direction
        gain = expected + volatility**2 / 2  # money is made in simple returns, not in logs
        volatility /= math.sqrt(self._horizon)
        self._seen += 1
        per_bar = holding / self._span + volatility**2 / 2
        self._usual_return += (per_bar - self._usual_return) / min(self._seen, self._holding)
        self._usual_volatility += (volatility - self._usual_volatility) / min(self._seen, TYPICAL_BARS)
        bars = max(1, (RESIZE_COSTS * cost / self._usual_volatility) ** 2)
        self._risk += (volatility - self._risk) / min(self._seen, bars)

        utility = gain + max(-cost, min(cost, holding - expected + self._holding * self._usual_return))
        best = held * utility
        for other in self._directions:
            if (net := other * utility - cost * abs(other - held)) > best:
                side, best = other, net
        ideal = side * min(1.0, (self._target or self._usual_volatility) / self._risk)
        if side != held or abs(ideal - self.weight) > self._band:
            self._direction, self.weight = side, ideal
        return self.weight


def rule_weights(
    expected: pd.Series,
    volatility: pd.Series,
    settings: Settings,
    holding: pd.Series | None,
    cost: np.ndarray,
) -> pd.Series:
    """The weight that `LSTMStrategy` decides on at each close.

    Without `holding`, the bars beyond the horizon are expected to bring the mean forecast.
    """
    if holding is None:
        holding = expected + expected.expanding().mean() * max(0, HOLDING_BARS / settings.horizon - 1)
    columns = (column.tolist() for column in (expected, holding, volatility, cost))
    return pd.Series(list(map(PositionRule(settings).step, *columns)), expected.index, float)


def sign_weights(signal: pd.Series, settings: Settings) -> pd.Series:
    """Fully long above zero. Below it flat, or fully short if that is allowed."""
    return np.sign(signal.fillna(0)).clip(lower=-1 if settings.allow_short else 0)


def sma_lead(close: pd.Series, settings: Settings) -> pd.Series:
    """The fast average less the slow one. NaN until both are full."""
    fast, slow = (close.rolling(bars).mean() for bars in settings.sma_cross)
    return fast - slow


def ema_lead(close: pd.Series, settings: Settings) -> pd.Series:
    fast, slow = (close.ewm(span=bars, adjust=False, min_periods=bars).mean() for bars in settings.ema_cross)
    return fast - slow
