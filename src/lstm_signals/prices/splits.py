"""Telling a split that nothing marks from a crash or a spike. benchmarks/splits.py measures how well."""

import numpy as np
import pandas as pd

from .bars import log_prices

HUGE = np.log(4 / 3) - 1e-9
"""A fall by a quarter or a rise by a third, in logs. Each is looked at, and named if it is kept."""
_USUAL = np.array([1.5, 2, 3, 4, 5, 6, 7, 8, 9, 10, 12, 15, 20, 25, 30, 40, 50, 100])
_RATIOS = np.sort(np.r_[_USUAL, 1, 1 / _USUAL])
_ANY_RATIO = 1.5
"""Beyond this size, in logs, usual ratios lie closer together than an ordinary move."""
_WINDOW = 40


def nearest_ratio(falls: np.ndarray | float) -> np.ndarray:
    """The usual split, or 1, that is nearest to each fall in logs. A ratio is new shares per old one."""
    return _RATIOS[np.searchsorted(np.log(_RATIOS[:-1] * _RATIOS[1:]) / 2, falls)]


def spelled(ratio: float, to: str = "-for-") -> str:
    new, old = {1.5: (3, 2), 1 / 1.5: (2, 3)}.get(ratio, (ratio, 1) if ratio >= 1 else (1, 1 / ratio))
    return f"{new:g}{to}{old:g}"


def huge_moves(bars: pd.DataFrame) -> np.ndarray:
    """The positions of the bars that end a huge move from close to close."""
    return np.flatnonzero(np.abs(np.diff(np.log(bars["close"].to_numpy()))) >= HUGE) + 1


def suspected_splits(bars: pd.DataFrame, intraday: bool, said_adjusted: bool) -> dict[int, float]:
    """The position and the ratio of each huge move that looks like a split."""
    prices = log_prices(bars)
    # The first bar of a session always has a volume far above the others'.
    telling = not intraday and (bars["volume"] > 0).any()
    volume = bars["volume"].to_numpy() if telling else np.full(len(bars), np.nan)
    ratios = {int(bar): _ratio_at(bar, prices, volume, said_adjusted) for bar in huge_moves(bars)}
    return {bar: ratio for bar, ratio in ratios.items() if ratio != 1}


def _ratio_at(bar: int, prices: np.ndarray, volume: np.ndarray, said_adjusted: bool) -> float:
    """A split changes the unit for good, between two bars, and leaves trading as it was. News does not."""
    opens, high, low, close = prices
    before = slice(max(0, bar - _WINDOW), bar)
    move, gap = close[bar - 1] - close[bar], close[bar - 1] - opens[bar]
    # No later bar can show up a last close in the wrong unit, so it is asked about too.
    fall = move if np.isnan(gap) or (bar == len(close) - 1 and abs(move - gap) > _ANY_RATIO) else gap
    ratio = float(nearest_ratio(fall))
    size, usual_move = np.log(ratio), _mean_step(close[before])
    if abs(size) <= 4 * usual_move or np.mean(volume[before] == 0) >= 0.25:  # stale prices catch up
        return 1
    level = np.median(close[before][-6:]) - close[bar], close[bar - 1] - np.median(close[bar : bar + 6])
    if min(move / size, level[0] / size, level[1] / size) < 0.5:
        return 1

    # Shares multiply with a split, unless the source has adjusted their number alone.
    expected = max(ratio, 1) * np.median(volume[before])
    surge = np.log(np.maximum(volume[bar] / expected, 1)) / np.log(5) if expected > 0 else np.nan
    if abs(size) > _ANY_RATIO:
        return 1 if surge > 1 else ratio
    # A thin market jumps without news. A source that says it has adjusted gets the benefit of that doubt.
    thin = _mean_step(np.log1p(volume[before])) > 0.8
    if thin and abs(size) < (25 if said_adjusted else 12) * usual_move:
        return 1
    # Each misfit is 1 where it alone would rule a split out. One that cannot be measured counts a little.
    misfits = [(fall - size) / (0.04 + 2 * usual_move), (high[bar] - low[bar]) / (0.35 * size), surge]
    return ratio if np.linalg.norm(np.nan_to_num(misfits, nan=0.5)) < 1 else 1


def _mean_step(values: np.ndarray) -> float:
    return float(np.abs(np.diff(values)).sum() / max(1, len(values) - 1))
