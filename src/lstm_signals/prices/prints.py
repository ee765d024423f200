"""Bad prints: prices far from their neighbours, which the volume does not bear out."""

import numpy as np
import pandas as pd

from .bars import PRICES, around, log_prices

# Distances are in logs. A price is judged by the bars before it, and a close by the next bar too, so
# cutting a series short makes no price bad.
_LEAST = 0.1
"""No nearer price is a bad print."""
_ABSURD = np.log(8)
"""A price this far out is a bad print in any market, whatever the volume."""
_MOVES, _WINDOW, _FIRST_GUESS = 12, 20, 0.03
"""Between those, it takes this many mean moves of so many bars. The guess stands in before the first."""
_NEWS, _PANIC = 10, 2
"""The extra volume, in usual bars per unit of distance, that bears out an open or close; a high or low."""
_LONGEST_RUN = 5
"""An absurd level that lasts longer is a change of unit, and is asked about as a split."""


def bad_bars(bars: pd.DataFrame) -> np.ndarray:
    """Which bars close far away, when the next one opens and closes where the last one was."""
    opens, _, _, close = log_prices(bars)
    jumps = np.diff(close, prepend=close[0])
    bad = np.zeros(len(bars), bool)
    for bar in _unsupported(np.abs(jumps), close, bars, _NEWS):
        later = slice(bar + 1, bar + 1 + (_LONGEST_RUN if abs(jumps[bar]) > _ABSURD else 1))
        left = np.fmax(*(np.abs(prices[later] - close[bar - 1]) for prices in (opens, close)))
        # The way back from a run of bad bars is no jump of its own.
        if not bad[bar - 1] and (back := np.flatnonzero(left < abs(jumps[bar]) / 4)).size:
            bad[bar : bar + 1 + back[0]] = True
    return bad


def bad_fields(bars: pd.DataFrame) -> np.ndarray:
    """Which of the `PRICES` lie far outside the way from the last close to their own. No close does."""
    opens, high, low, close = prices = log_prices(bars)
    before = np.r_[close[0], close[:-1]]
    least, most = np.minimum(before, close), np.maximum(before, close)
    bad = np.zeros((len(PRICES), len(bars)), bool)
    for field, values in enumerate(prices[:3]):
        distance = np.maximum(values - most, least - values)
        distance[0] *= distance[0] > _ABSURD  # the first bar has no last close
        surge = np.where(bad[0], _NEWS, _PANIC) if field else _NEWS
        bad[field, _unsupported(distance, close, bars, surge)] = True
        if field == 0:
            sound = np.where(bad[0], np.nan, opens)
            least, most = np.fmin(least, sound), np.fmax(most, sound)
    bad[0] |= ((opens > high + 0.01) & ~bad[1]) | ((opens < low - 0.01) & ~bad[2])
    return bad.T


def _unsupported(
    distance: np.ndarray, close: np.ndarray, bars: pd.DataFrame, surge: np.ndarray | float
) -> np.ndarray:
    """The bars whose distance is far beyond the usual move, and came without this surge of volume."""
    at = np.flatnonzero(distance > _LEAST)
    moves = np.abs(np.diff(around(close, at, -_WINDOW - 1, 0)))
    unusual = distance[at] > _MOVES * np.nan_to_num(moves, nan=_FIRST_GUESS).mean(axis=1)
    volume = bars["volume"].to_numpy()
    earlier = around(volume, at, -_WINDOW, 0)
    usual = np.nansum(earlier, axis=1) / np.isfinite(earlier).sum(axis=1).clip(1)
    news = volume[at] > usual * (1 + (surge * distance)[at])
    return at[(unusual & ~news) | (distance[at] > _ABSURD)]
