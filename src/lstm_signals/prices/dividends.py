"""Listed dividends, and whether the prices already allow for them."""

import numpy as np
import pandas as pd

from ..errors import InputError
from ..settings.prices import PriceSettings
from .bars import around, falls

_SURE = np.log(100)
"""Odds of a hundred to one settle it."""
_FELT = 0.7
"""The share of a dividend by which a price falls, at least. Taxes keep it below one."""
_LAYOUT = 12
"""What a layout that implies the answer adds to the log odds. Only clear prices overrule it."""


def yields(frame: pd.DataFrame) -> np.ndarray:
    """Each dividend as a share of the close before it, on its ex-dividend bar."""
    return np.nan_to_num((frame["dividend"] / frame["close"].shift()).to_numpy())


def left_out(frame: pd.DataFrame, paid: np.ndarray, factor: np.ndarray) -> np.ndarray:
    """The yields for which an adjustment factor has no step, on their bar or near it."""
    at = np.flatnonzero(paid > 0)
    steps = np.abs(np.diff(np.log(factor), prepend=np.log(factor[0])))
    missed = np.nanmax(around(steps, at, -2, 3), axis=1, initial=0) < paid[at] / 10
    # A large one that the prices do not show either is a misprint, such as pence for pounds.
    missed &= (paid[at] < 0.05) | ((falls(frame)[0][at] > paid[at] / 2) & (paid[at] < 1))
    return np.where(np.isin(np.arange(len(paid)), at[missed]), paid, 0)


def still_to_add(
    frame: pd.DataFrame, paid: np.ndarray, as_traded: bool | None, settings: PriceSettings, origin: str
) -> bool:
    """Whether the prices fall by these yields. `as_traded` is what the layout implies, if anything."""
    if settings.dividends:
        return settings.dividends == "add"
    gap, move = falls(frame)
    fall = np.where(np.abs(gap) > 1e-5, gap, move)
    # The log likelihood ratio of falling to not falling, under Laplace noise. A stale price says nothing.
    drop = -_FELT * np.log1p(-paid.clip(0, 0.99)) * (np.abs(fall) > 1e-5)
    noise = max(np.abs(fall[paid == 0]).mean(), 0.03 / len(fall), 1e-4)
    odds = (np.abs(fall) - np.abs(fall - drop)).sum() / noise
    odds += 0 if as_traded is None else _LAYOUT if as_traded else -_LAYOUT
    if abs(odds) < _SURE and as_traded is None:
        raise InputError(
            f"{origin} lists dividends, and its prices do not show whether they allow for them. Give"
            " --dividends add if the closes are as traded, or --dividends ignore if they are adjusted."
        )
    return bool(odds > 0)
