"""What bars say about how they could be traded. Row t uses the latest `WINDOW` bars up to and including t."""

from typing import Any

import bidask
import numpy as np
import pandas as pd

from ..prices.bars import FIELDS, PRICES
from .feed import opens_of

WINDOW = 250
EVERY = 63
"""The spread is first estimated after this many bars, and anew after as many more."""
NOISE, EVIDENT = 0.25, 0.33
"""Half-spreads in volatilities of a bar. The estimate for much-traded stocks often reaches the first by
chance, and next to never the second in both halves of the window."""
FEW_TRADES = 0.25
"""With few trades in a bar, the open and the close are often its high or low: here, this share of them."""
REVERSAL = -0.1
"""The autocorrelation of returns that an `EVIDENT` spread must leave, or it is a fault in the bars."""


def half_spreads(bars: pd.DataFrame) -> np.ndarray:
    """Half the spread between bid and ask, as a share of the price, or 0 where none is evident."""
    prices = bars[PRICES].to_numpy()
    estimates = [_half_spread(prices[max(0, end - WINDOW) : end]) for end in range(0, len(bars) + 1, EVERY)]
    return np.repeat(estimates, EVERY)[1 : len(bars) + 1]


def had_trades(bars: pd.DataFrame) -> np.ndarray:
    """False where the volume is zero, unless the series mostly moves without any, as a currency does."""
    idle = bars["volume"] == 0
    votes = (idle & (bars["close"].diff() != 0)).astype(int) - (bars["volume"] > 0)
    return (~idle | (votes.rolling(WINDOW, min_periods=1).sum() > 0)).to_numpy()


def _half_spread(prices: np.ndarray) -> float:
    """The EDGE estimator of Ardia, Guidotti and Kroencke (2024), if a second sign bears it out."""
    if len(prices) < EVERY:
        return 0.0
    returns, ends = np.diff(np.log(prices[:, 3])), prices[:, ::3]
    if ((ends == prices[:, 1:2]) | (ends == prices[:, 2:3])).mean() > FEW_TRADES:
        least, parts = NOISE, [prices]
    elif returns[1:] @ returns[:-1] < REVERSAL * returns @ returns and np.isfinite(prices).all():
        least, parts = EVIDENT, [prices, *np.array_split(prices, 2)]
    else:
        return 0.0
    least *= (WINDOW / len(prices)) ** 0.25  # the estimate is a root, so its noise falls this slowly
    estimates = []
    for part in parts:
        half = bidask.edge(*part.T, sign=True) / 2
        volatility = np.diff(np.log(part[:, 3])).std()
        if not half > least * volatility:
            return 0.0
        estimates.append(min(half, volatility))
    return float(estimates[0])


class Liquidity:
    """The same for a Backtrader feed. One that is not preloaded must be given each bar, by `update`."""

    def __init__(self, feed: Any) -> None:
        self._feed, self._rows = feed, list[list[float]]()
        self._opens, self._others = opens_of(feed), [feed.high, feed.low, feed.close, feed.volume]
        self._estimates: dict[int, float] = {}
        self._whole = getattr(feed, "liquidity", None)
        if self._whole is None and feed.getenvironment()._dopreload:
            bars = pd.DataFrame(np.column_stack([line.array for line in self._others]), columns=FIELDS[1:])
            bars["open"] = np.nan if self._opens is None else np.array(self._opens.array)
            self._whole = half_spreads(bars), had_trades(bars)

    def update(self) -> None:
        if self._whole is None and (count := len(self._feed)):
            row = [np.nan if self._opens is None else self._opens[0], *(line[0] for line in self._others)]
            self._rows[count - 1 :] = [row] * max(1, count - len(self._rows))
            self._estimates.pop(count, None)  # it was made on an earlier tick of this bar

    def half_spread(self, ago: int = 0) -> float:
        if (count := len(self._feed) + ago) < 1:
            return 0.0
        if self._whole is not None:
            return float(self._whole[0][count - 1])
        if (count := count - count % EVERY) not in self._estimates:
            self._estimates[count] = _half_spread(
                np.array(self._rows[max(0, count - WINDOW) : count]).reshape(-1, 5)[:, :4]
            )
        return self._estimates[count]

    def had_trades(self, ago: int = 0) -> bool:
        count = len(self._feed) + ago
        if self._whole is not None:
            return bool(self._whole[1][count - 1])
        latest = self._rows[max(0, count - WINDOW - 1) : count]
        return latest[-1][-1] != 0 or bool(had_trades(pd.DataFrame(latest, columns=FIELDS))[-1])
