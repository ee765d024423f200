"""Splits and dividends. Each is taken out once, and a split that nothing marks is never taken for a crash."""

from __future__ import annotations

import numpy as np
import pandas as pd

from ..errors import InputError
from ..settings.prices import PriceSettings, named_splits
from .bars import PRICES
from .table import counted

_WHOLE = np.array([2, 3, 4, 5, 6, 7, 8, 10, 12, 15, 20, 25, 30, 40, 50, 100], float)
# Distances in logs from a ratio. They told splits from crashes on 116 real series.
_GAP_TOLERANCE, _MOVE_TOLERANCE = 0.03, 0.14
_SMALL = 0.15
"""A split smaller than this, in logs, cannot be told from an ordinary move."""


def adjust(frame: pd.DataFrame, settings: PriceSettings, origin: str) -> tuple[pd.DataFrame, list[str]]:
    """Scale earlier bars to the shares of the last. Whether a bar is a split depends on no later bar.

    Throughout, a ratio is new shares per old one, on the first bar that trades in the new shares.
    """
    frame, repairs = frame.copy(deep=False), []
    marked = frame["split"].replace(0, 1).to_numpy() if "split" in frame else np.ones(len(frame))
    done = np.ones(len(frame))
    if "adj_close" in frame:
        adjusted = frame["adj_close"].where(frame["adj_close"] > 0)
        factor = (adjusted / frame["close"]).ffill().bfill().fillna(1)
        done = _splits_in(factor.to_numpy(), marked, _falls(frame)[1])
        if settings.adjust == "splits":
            _take_out(frame, done)
        elif changed := (factor != 1).sum():
            frame[PRICES] = frame[PRICES].mul(factor, axis=0)
            frame["close"] = adjusted.fillna(frame["close"])
            frame["volume"] *= _later(done)
            repairs.append(f"Scaled {counted(changed, 'bar')} to the adjusted close.")

    ratios = np.ones(len(frame))
    gap = _falls(frame)[0]
    # Columns of factors, with 1 for no split, come with prices as traded; lists of events seldom do.
    as_traded = "split" in frame and frame["split"].iloc[0] == 1 and "adj_close" not in frame
    for bar in np.flatnonzero((marked != 1) & (done == 1)):
        if abs(np.log(marked[bar])) >= _SMALL and bar:
            as_traded = _shows(gap[bar], marked[bar])
        ratios[bar] = marked[bar] if as_traded and bar else 1
    answered = np.zeros(len(frame), bool)
    for day, ratio in named_splits(settings.stock_splits).items():
        if 0 < (bar := frame.index.searchsorted(pd.Timestamp(day))) < len(frame):
            if abs(np.log(ratio)) >= _SMALL and not _shows(gap[bar], ratio):
                repairs.append(f"Left out the split given for {day}, which the prices do not show.")
            elif done[bar] == 1:
                ratios[bar], answered[bar] = ratio, True
    _take_out(frame, ratios)
    for bar in np.flatnonzero(ratios * done != 1):
        repairs.append(
            f"Adjusted for a {_spelled(ratios[bar] * done[bar])} split on {frame.index[bar].date()}."
        )
    if "none" not in settings.stock_splits:
        _ask_about_splits(frame, answered, origin)
    return frame, repairs


def _falls(frame: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """The log of the previous close over the open (or else the close), and over the close."""
    before = np.log(frame["close"].shift().to_numpy())
    move = before - np.log(frame["close"].to_numpy())
    gap = before - np.log(frame["open"].to_numpy())
    return np.nan_to_num(np.where(np.isnan(gap), move, gap)), np.nan_to_num(move)


def _shows(fall: np.ndarray, ratio: np.ndarray | float) -> np.ndarray:
    """Whether a fall is nearer to a split of this ratio than to none."""
    return np.abs(fall - np.log(ratio)) < np.abs(fall)


def _nearest(falls: np.ndarray, usual: np.ndarray) -> np.ndarray:
    ratios = np.sort(np.r_[usual, 1, 1 / usual])
    return ratios[np.searchsorted(np.log(ratios[:-1] * ratios[1:]) / 2, falls)]


def _splits_in(factor: np.ndarray, marked: np.ndarray, move: np.ndarray) -> np.ndarray:
    """The splits among the steps of an adjustment factor. The other steps are dividends."""
    step = np.diff(np.log(factor), prepend=np.log(factor[0]))
    usual = _nearest(step, np.r_[_WHOLE, 1.5])
    unmarked = (np.abs(step - np.log(usual)) < _GAP_TOLERANCE) & _shows(move, usual)
    return np.select([_shows(step, marked), unmarked], [marked, usual], 1.0)


def _later(ratios: np.ndarray) -> np.ndarray:
    """For each bar, the product of the ratios after it."""
    return np.r_[np.cumprod(ratios[:0:-1])[::-1], 1]


def _take_out(frame: pd.DataFrame, ratios: np.ndarray) -> None:
    if (ratios != 1).any():
        frame[PRICES] = frame[PRICES].div(_later(ratios), axis=0)
        frame["volume"] *= _later(ratios)


def _spelled(ratio: float, to: str = "-for-") -> str:
    return f"{ratio:g}{to}1" if ratio >= 1 else f"1{to}{1 / ratio:g}"


def _ask_about_splits(frame: pd.DataFrame, answered: np.ndarray, origin: str) -> None:
    gap, move = _falls(frame)
    ratios = _nearest(gap, _WHOLE)
    size = np.log(ratios)
    # Without an open, the day's own move blurs the gap. Allow for that at sizes that crashes seldom reach.
    blurred = frame["open"].isna().to_numpy() & (np.abs(size) > 1)
    sharp = (np.abs(gap - size) <= _GAP_TOLERANCE) | blurred
    suspects = np.flatnonzero((ratios != 1) & sharp & (np.abs(move - size) <= _MOVE_TOLERANCE) & ~answered)
    if suspects.size:
        bar = suspects[0]
        answers = [
            f"{frame.index[i].date()}={_spelled(ratios[i], ':').removesuffix(':1')}" for i in suspects[:8]
        ]
        raise InputError(
            f"{origin}: the close goes from {frame['close'].iloc[bar - 1]:g} to {frame['close'].iloc[bar]:g}"
            f" on {frame.index[bar].date()}, like a {_spelled(ratios[bar])} split that nothing marks."
            f" If it is one, give --stock-splits {' '.join(answers)};"
            " if the move is real, --stock-splits none."
        )
