"""From many tickers' forecasts to shares of one account. Nothing here knows a broker.

A frame has a row per date on which some ticker has a bar and a column per ticker, NaN where it has none.
"""

from __future__ import annotations

import numpy as np
import pandas as pd

from .. import intervals
from ..settings import Settings
from .feed import to_days

SHARE_HELD = 0.2
MEMORY_BARS = 250


def delisted_after(settings: Settings) -> float:
    """Days without a bar after which a ticker counts as delisted. No bar says that it is the last."""
    return max(14, 3 * intervals.seconds(settings.interval or "1d") / intervals.DAY)


class PortfolioRule:
    """The top tickers by expected return, each in inverse proportion to its forecast volatility.

    A ticker gives up its place only to one whose lead, over the time that leads have tended to last, would
    pay for the sale and the purchase. A place changes hands only between tickers that have just closed.
    """

    def __init__(self, settings: Settings, tickers: int) -> None:
        self._settings, self._patience = settings, delisted_after(settings)
        self._expected, self._volatility = np.full((2, tickers), np.nan)
        self._dates, self._sides = np.full(tickers, -np.inf), np.zeros(tickers)
        self._spread = self._change = 0.0

    def step(self, day: float, expected_return: np.ndarray, volatility: np.ndarray) -> np.ndarray:
        """The weights to hold after the closes of `day`, a Backtrader date."""
        due = np.isfinite(expected_return)
        hurdle = self._hurdle(expected_return)
        self._dates[due] = day
        self._expected[due], self._volatility[due] = expected_return[due], volatility[due]
        listed = day - self._dates <= self._patience
        sides = (1, -1) if self._settings.allow_short else (1,)
        count = int(listed.sum())
        places = min(self._settings.top or max(1, round(SHARE_HELD * count)), count // len(sides))

        before, self._sides = self._sides, np.where(listed & ~due, self._sides, 0)
        weights = np.zeros(len(due))
        for side in sides if places else ():
            merit, held = np.where(listed, side * self._expected, -np.inf), before == side
            leading = merit >= np.partition(merit, -places)[-places]
            entrants = np.flatnonzero(due & (held | leading) & (self._sides == 0))
            order = np.argsort(-(merit + hurdle * held)[entrants], kind="stable")
            self._sides[entrants[order][: max(0, places - (self._sides == side).sum())]] = side
            if (chosen := self._sides == side).any():
                sizes, filled = 1 / self._volatility[chosen], min(1, chosen.sum() / places)
                weights[chosen] = side * sizes / sizes.sum() * filled / len(sides)
        return weights

    def _hurdle(self, expected_return: np.ndarray) -> float:
        """The lead in expected return that pays for a swap."""
        settings, change = self._settings, expected_return - self._expected
        if (known := np.isfinite(change)).sum() > 1:
            self._spread += (expected_return[known].var() - self._spread) / MEMORY_BARS
            self._change += (change[known].var() - self._change) / MEMORY_BARS
        # At autocorrelation r a lead lasts 1 / (1 - r) bars. Its changes have 2 (1 - r) of its variance.
        bars = min(2 * self._spread / self._change, settings.holding_bars) if self._change else 1
        return 2 * (settings.commission_bps + settings.slippage_bps) / 1e4 / max(1, bars / settings.horizon)


def top_weights(expected_return: pd.DataFrame, volatility: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    """The weights that `LSTMPortfolio` decides on at each date."""
    rule = PortfolioRule(settings, expected_return.shape[1])
    rows = map(rule.step, to_days(expected_return.index), expected_return.to_numpy(), volatility.to_numpy())
    return pd.DataFrame(list(rows), expected_return.index, expected_return.columns)


def equal_shares(weights: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    """Each listed ticker's own weight, within an equal share of the account."""
    live = listed(weights, settings)
    return weights.ffill().where(live, 0).div(live.sum(axis=1).clip(lower=1), axis=0)


def listed(frame: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    """Where a ticker has had a value lately."""
    days = to_days(frame.index)[:, None]
    latest = np.maximum.accumulate(np.where(frame.notna(), days, -np.inf))
    return pd.DataFrame(days - latest <= delisted_after(settings), frame.index, frame.columns)
