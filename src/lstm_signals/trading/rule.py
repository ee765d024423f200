"""From forecasts to positions, as shares of equity. Nothing here knows a broker."""

from __future__ import annotations

import math

import numpy as np
import pandas as pd

from ..settings import Settings

TYPICAL_BARS = 1000
RESIZE_COSTS = 20
"""A position's size follows the volatility over as many bars as prices take to move this many times a trade's
cost. That is one daily bar for most stocks, and keeps minute bars from resizing with the time of day."""


class PositionRule:
    """Direction from the expected return, net of costs; size from the forecast volatility.

    A position is worth its expected gain, plus what it is worth to be already in it afterwards: the usual
    expected gain over a holding period, but no more than one side's cost, for which it could be had anew.
    The rule takes the direction whose worth, less the cost of getting there, is greatest. So with a positive
    drift it enters when the expected gain is above zero, and leaves when a round trip would pay for itself.
    """

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._cost = (settings.commission_bps + settings.slippage_bps) / 1e4
        self._directions = (0, 1, -1) if settings.allow_short else (0, 1)
        self._seen = self._direction = 0
        self._usual_return = self._usual_volatility = self._risk = self.weight = 0.0

    def step(self, expected_return: float, volatility: float) -> float:
        """The weight to hold after this bar. A bar with no forecast changes nothing."""
        if math.isnan(expected_return):
            return self.weight
        settings, cost, held = self._settings, self._cost, self._direction
        gain = expected_return + volatility**2 / 2  # money is made in simple returns, not in logs
        volatility /= math.sqrt(settings.horizon)
        self._seen += 1
        per_bar = gain / settings.horizon
        self._usual_return += (per_bar - self._usual_return) / min(self._seen, settings.holding_bars)
        self._usual_volatility += (volatility - self._usual_volatility) / min(self._seen, TYPICAL_BARS)
        bars = max(1, (RESIZE_COSTS * cost / self._usual_volatility) ** 2)
        self._risk += (volatility - self._risk) / min(self._seen, bars)

        worth = gain + max(-cost, min(cost, settings.holding_bars * self._usual_return))
        self._direction = max(
            (held, *self._directions), key=lambda side: side * worth - cost * abs(side - held)
        )
        ideal = self._direction * min(
            1.0, (settings.target_volatility or self._usual_volatility) / self._risk
        )
        if self._direction != held or abs(ideal - self.weight) > settings.rebalance_band:
            self.weight = ideal
        return self.weight


def rule_weights(expected_return: pd.Series, volatility: pd.Series, settings: Settings) -> pd.Series:
    """The weight that `LSTMStrategy` decides on at each close."""
    weights = map(PositionRule(settings).step, expected_return.tolist(), volatility.tolist())
    return pd.Series(list(weights), expected_return.index, float)


def sign_weights(signal: pd.Series, settings: Settings) -> pd.Series:
    """Fully long above zero. Below it flat, or fully short if that is allowed."""
    return np.sign(signal.fillna(0)).clip(lower=-1 if settings.allow_short else 0)


def baseline_weights(close: pd.Series, settings: Settings) -> dict[str, pd.Series]:
    sma_fast, sma_slow = (close.rolling(n).mean() for n in settings.sma_cross)
    ema_fast, ema_slow = (close.ewm(span=n, adjust=False, min_periods=n).mean() for n in settings.ema_cross)
    return {
        "sma_cross": sign_weights(sma_fast - sma_slow, settings),
        "ema_cross": sign_weights(ema_fast - ema_slow, settings),
        "buy_and_hold": pd.Series(1.0, close.index),
    }
