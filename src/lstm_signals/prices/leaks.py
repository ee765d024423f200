"""Fields that hold the future, or prices that were computed and never traded.

Each kind has a mark that single bars bear by chance, and is known by a whole window of bars that bear it.
"""

import numpy as np
import pandas as pd

from .bars import log_prices

_ROUNDING = 1e-5


def late_ranges(bars: pd.DataFrame) -> np.ndarray:
    """Which bars have a range that comes after their close: it holds the next close, and not the last."""
    _, high, low, close = log_prices(bars)
    following, last = (
        (other >= low) & (other <= high) for other in (np.r_[close[1:], np.nan], np.r_[np.nan, close[:-1]])
    )
    marks = following.astype(int) - last
    marks[[0, -1]] = 0
    return np.maximum.accumulate(_stretch(marks, 120, 0.25))  # the mark is faint, so assume that it lasts


def repeated_opens(bars: pd.DataFrame) -> np.ndarray:
    """Which daily or longer bars have the last close for an open, as old index data do."""
    opens, _, _, close = log_prices(bars)
    repeated = np.abs(opens - np.r_[np.nan, close[:-1]]) < _ROUNDING
    # A market that trades at weekends never closes, and does open where it was.
    marks = repeated & (np.abs(opens - close) > _ROUNDING) & (bars.index.day_of_week < 5)
    return repeated & _stretch(marks, 40, 0.875)


def heikin_ashi(bars: pd.DataFrame) -> np.ndarray:
    """Which bars are Heikin-Ashi candles, each of which opens at the middle of the last one's body."""
    opens, close = bars["open"].to_numpy(), bars["close"].to_numpy()
    body = np.abs(opens - close)[:-1]
    marks = (np.abs(opens[1:] - (opens + close)[:-1] / 2) < body / 5) & (body > _ROUNDING * close[:-1])
    return _stretch(np.r_[False, marks], 40, 0.8)


def _stretch(marks: np.ndarray, window: int, share: float) -> np.ndarray:
    """From the first to the last window in which the marks reach this share, and one more on each side."""
    totals, bars = np.r_[0, np.cumsum(marks)], np.arange(len(marks))
    starts = np.flatnonzero(totals[window:] - totals[:-window] >= share * window)
    return (bars >= starts[0] - window) & (bars < starts[-1] + 2 * window) if starts.size else bars < 0
