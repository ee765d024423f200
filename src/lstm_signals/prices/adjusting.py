"""Splits and dividends that a source or its user names. Each is taken out once."""

import json

import numpy as np
import pandas as pd

from ..errors import InputError
from ..settings.prices import PriceSettings, named_splits
from ..wording import counted
from . import dividends
from .bars import PRICES, falls, first_on
from .splits import nearest_ratio, spelled

_TOLERANCE = 0.03
"""How far a step of an adjustment factor may be from a usual ratio, in logs, and still be a split."""
_SMALL = 0.15
"""A split smaller than this, in logs, cannot be told from an ordinary move."""


def adjust(frame: pd.DataFrame, settings: PriceSettings, origin: str) -> tuple[pd.DataFrame, list[str]]:
    """Scale earlier bars to the shares of the last, by any columns `adj_close`, `split` and `dividend`.

    Throughout, a ratio is new shares per old one, on the first bar that trades in the new shares.
    """
    frame, repairs = frame.copy(), []
    marked = frame["split"].replace(0, 1).to_numpy() if "split" in frame else np.ones(len(frame))
    paid = dividends.yields(frame) if "dividend" in frame else np.zeros(len(frame))
    # Columns of factors, with 1 for no split, come with prices as traded; lists of events seldom do.
    as_traded = bool(frame["split"].iloc[0] == 1) if "split" in frame and "adj_close" not in frame else None
    done, omitted = np.ones(len(frame)), False
    if "adj_close" in frame:
        adjusted = frame["adj_close"].where(frame["adj_close"] > 0)
        factor = (adjusted / frame["close"]).ffill().bfill().fillna(1).to_numpy()
        done = _splits_in(factor, marked, falls(frame)[1])
        if settings.adjust == "splits":
            _take_out(frame, done)
        elif changed := (factor != 1).sum():
            paid, omitted = dividends.left_out(frame, paid, factor), True
            frame[PRICES] = frame[PRICES].to_numpy() * factor[:, None]
            frame["close"] = adjusted.fillna(frame["close"])
            frame["volume"] *= _later(done)
            repairs.append(f"Scaled {counted(changed, 'bar')} to the adjusted close.")

    ratios, gap, shown = np.ones(len(frame)), falls(frame)[0], as_traded
    for bar in np.flatnonzero((marked != 1) & (done == 1)):
        if abs(np.log(marked[bar])) >= _SMALL and bar:
            shown = bool(_shows(gap[bar], marked[bar]))
        ratios[bar] = marked[bar] if shown and bar else 1
    for day, ratio in named_splits(settings.stock_splits).items():
        if 0 < (first := first_on(frame.index, day)) < len(frame):
            if abs(np.log(ratio)) >= _SMALL and not _shows(gap[first], ratio):
                repairs.append(f"Left out the split given for {day}, which the prices do not show.")
            elif done[first] == 1:
                ratios[first] = ratio
    _take_out(frame, ratios)
    for bar in np.flatnonzero(ratios * done != 1):
        repairs.append(
            f"Adjusted for a {spelled(ratios[bar] * done[bar])} split on {frame.index[bar].date()}."
        )

    if settings.adjust == "all" and paid.any():
        paid = paid * ratios * done  # a dividend on the day of a split is per new share
        listed = counted((paid != 0).sum(), "dividend")
        if dividends.still_to_add(frame, paid, omitted or shown, settings, origin):
            _add_dividends(frame, paid, origin)
            repairs.append(f"Adjusted for {listed}.")
        else:
            repairs.append(f"Took the prices to allow for {listed} already. See --dividends.")
    return frame, repairs


def scale_record(close: pd.Series, own_close: pd.Series) -> str:
    """The days on which the ratio of the two steps, and its new values. As text, pandas copies it quickly."""
    scale = (close / own_close[own_close > 0].reindex(close.index)).dropna()
    steps = scale[np.abs(np.diff(np.log(scale.to_numpy()), prepend=np.inf)) > 1e-5]
    return json.dumps(dict(zip(steps.index.to_numpy("M8[D]").astype(str), steps.tolist(), strict=True)))


def unadjusted_close(bars: pd.DataFrame) -> pd.Series:
    """The closes that the source of loaded bars gave, before `adjust`. Without a record, the bars' own."""
    steps = json.loads(bars.attrs.get("scale", "{}")) or {"1700-01-01": 1.0}
    rows = np.searchsorted(np.array(list(steps), "M8[D]"), bars.index.to_numpy("M8[D]"), "right") - 1
    return bars["close"] / np.array(list(steps.values()))[rows.clip(0)]


def _shows(fall: np.ndarray, ratio: np.ndarray | float) -> np.ndarray:
    """Whether a fall is nearer to a split of this ratio than to none."""
    return np.abs(fall - np.log(ratio)) < np.abs(fall)


def _splits_in(factor: np.ndarray, marked: np.ndarray, move: np.ndarray) -> np.ndarray:
    """The splits among the steps of an adjustment factor. The other steps are dividends."""
    step = np.diff(np.log(factor), prepend=np.log(factor[0]))
    usual = nearest_ratio(step)
    unmarked = (np.abs(step - np.log(usual)) < _TOLERANCE) & _shows(move, usual)
    return np.select([_shows(step, marked), unmarked], [marked, usual], 1.0)


def _later(ratios: np.ndarray) -> np.ndarray:
    """For each bar, the product of the ratios after it."""
    return np.r_[np.cumprod(ratios[:0:-1])[::-1], 1]


def _take_out(frame: pd.DataFrame, ratios: np.ndarray) -> None:
    if (ratios != 1).any():
        frame[PRICES] = frame[PRICES].div(_later(ratios), axis=0)
        frame["volume"] *= _later(ratios)


def _add_dividends(frame: pd.DataFrame, paid: np.ndarray, origin: str) -> None:
    if (paid >= 1).any():
        raise InputError(
            f"{origin}: the dividend of {frame.index[paid.argmax()].date()} is more than the share's price."
            " Correct it, or give --dividends ignore."
        )
    frame[PRICES] = frame[PRICES].mul(_later(1 - paid), axis=0)
