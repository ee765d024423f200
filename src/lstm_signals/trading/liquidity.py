"""What bars say about how they could be traded. Row t uses the latest `WINDOW` bars up to and including t."""

from __future__ import annotations

from typing import Any

import bidask
import numpy as np
import pandas as pd

from ..prices.bars import FIELDS, PRICES

WINDOW = 250
FEWEST_BARS = 63
EVERY = 21
"""The spread is estimated anew after this many bars, so that a live feed seldom waits for it."""
EVIDENT = 0.3


def half_spreads(bars: pd.DataFrame) -> np.ndarray:
    """Half the spread between bid and ask, as a share of the price, or 0 where none is evident."""
    return np.repeat(np.append(0, _estimates(bars)[EVERY - 1 :: EVERY]), EVERY)[1 : len(bars) + 1]


def had_trades(bars: pd.DataFrame) -> np.ndarray:
    """False where the volume is zero, unless the series mostly moves without any, as a currency does."""
    idle = bars["volume"] == 0
    votes = (idle & (bars["close"].diff() != 0)).astype(int) - (bars["volume"] > 0)
    return (~idle | (votes.rolling(WINDOW, min_periods=1).sum() > 0)).to_numpy()


def _estimates(bars: pd.DataFrame) -> np.ndarray:
    """The EDGE estimator of Ardia, Guidotti and Kroencke (2024), to the nearest basis point."""
    half = bidask.edge_rolling(bars[PRICES], WINDOW, sign=True, min_periods=FEWEST_BARS) / 2
    volatility = np.log(bars["close"]).diff().rolling(WINDOW - 1, min_periods=2).std()
    return np.minimum(half, volatility).where(half > EVIDENT * volatility, 0).round(4).to_numpy()


class Liquidity:
    """The same for a Backtrader feed. One that is not preloaded must be given each bar, by `update`."""

    def __init__(self, feed: Any) -> None:
        self._feed, self._rows = feed, list[list[float]]()
        self._lines = [
            getattr(feed.lines, "quoted_open", feed.open),
            feed.high,
            feed.low,
            feed.close,
            feed.volume,
        ]
        self._estimates: dict[int, float] = {}
        self._whole = getattr(feed, "liquidity", None)
        if self._whole is None and feed.getenvironment()._dopreload:
            bars = pd.DataFrame(np.column_stack([line.array for line in self._lines]), columns=FIELDS)
            self._whole = half_spreads(bars), had_trades(bars)

    def update(self) -> None:
        if self._whole is None and (count := len(self._feed)):
            self._rows[count - 1 :] = [[line[0] for line in self._lines]] * max(1, count - len(self._rows))
            self._estimates.pop(count, None)  # it was made on an earlier tick of this bar

    def half_spread(self, ago: int = 0) -> float:
        if (count := len(self._feed) + ago) < 1:
            return 0.0
        if self._whole is not None:
            return float(self._whole[0][count - 1])
        if (count := count - count % EVERY) not in self._estimates:
            self._estimates[count] = float(_estimates(self._latest(count))[-1]) if count else 0.0
        return self._estimates[count]

    def had_trades(self, ago: int = 0) -> bool:
        count = len(self._feed) + ago
        if self._whole is not None:
            return bool(self._whole[1][count - 1])
        return self._rows[count - 1][-1] != 0 or bool(had_trades(self._latest(count))[-1])

    def _latest(self, count: int) -> pd.DataFrame:
        return pd.DataFrame(self._rows[max(0, count - WINDOW - 1) : count], columns=FIELDS)
