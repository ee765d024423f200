"""The shape of bars, and what is written from them."""

import hashlib
from datetime import date

import numpy as np
import pandas as pd

from ..errors import InputError
from ..settings.prices import PriceSettings

PRICES = ["open", "high", "low", "close"]
FIELDS = [*PRICES, "volume"]
YEARS = range(1700, 2200)


def is_bars(frame: object) -> bool:
    """Whether a frame has the columns, the index and the possible values of bars."""
    if not isinstance(frame, pd.DataFrame) or frame.empty or not isinstance(frame.index, pd.DatetimeIndex):
        return False
    index = frame.index
    return bool(
        list(frame.columns[:5]) == FIELDS
        and frame.columns.is_unique
        and (frame.dtypes == np.float64).all()
        and (index.name, index.tz) == ("date", None)
        and index.is_monotonic_increasing
        and index.is_unique
        and index[0].year in YEARS
        and index[-1].year in YEARS
        and frame["close"].notna().all()
        and not (frame[PRICES].to_numpy() <= 0).any()
        and not (frame["volume"] < 0).any()
        and not np.isinf(frame.to_numpy()).any()
    )


def in_range(dates: pd.DatetimeIndex, settings: PriceSettings, origin: str) -> np.ndarray:
    """Which dates lie from `start` to the end of the day `end`. At least one must."""
    days = dates.to_numpy("datetime64[D]")
    first, last = (
        np.datetime64(day, "D") for day in (settings.start or days.min(), settings.end or days.max())
    )
    wanted = (days >= first) & (days <= last)
    if not wanted.any():
        raise InputError(
            f"{origin} runs from {days.min()} to {days.max()}, so --start and --end leave no bars."
        )
    return wanted


def first_on(dates: pd.DatetimeIndex, day: date) -> int:
    """The position of the first bar on or after a day, which may be too far off to count in nanoseconds."""
    return int(dates.to_numpy("datetime64[D]").searchsorted(np.datetime64(day, "D")))


def times_of(index: pd.Index) -> np.ndarray:
    """Seconds since 1970: on the index's own clock, or in UTC if it has a zone."""
    return index.to_numpy("datetime64[s]").astype(np.int64)


def quotes(bars: pd.DataFrame) -> pd.Series:
    """Where a market order from the bar before fills: the open, or failing that the close."""
    return bars["open"].fillna(bars["close"])


def forward_returns(close: pd.Series, horizon: int) -> pd.Series:
    """The log return that followed each close. It is for scoring alone, since it looks ahead."""
    return np.log(close.shift(-horizon) / close)


def log_prices(bars: pd.DataFrame) -> np.ndarray:
    """A row for each of the `PRICES`."""
    return np.log([bars[name].to_numpy() for name in PRICES])


def falls(bars: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """The log of the previous close over the open (or else the close), and over the close."""
    opens, close = np.log([bars["open"].to_numpy(), bars["close"].to_numpy()])
    before = np.r_[np.nan, close[:-1]]
    return np.nan_to_num(before - np.where(np.isnan(opens), close, opens)), np.nan_to_num(before - close)


def around(values: np.ndarray, at: np.ndarray, start: int, stop: int) -> np.ndarray:
    """For each position, a row of the values from `start` after it to before `stop`. NaN beyond the ends."""
    rows = at[:, None] + np.arange(start, stop)
    return np.where((rows >= 0) & (rows < len(values)), values.take(rows, mode="clip"), np.nan)


def digest(bars: pd.DataFrame) -> str:
    """SHA-256 of the dates and values, in hexadecimal."""
    values = bars.to_numpy(float) + 0.0  # adding zero makes one zero of two
    canonical = np.where(np.isnan(values), np.nan, values).astype("<f8")
    return hashlib.sha256(
        bars.index.as_unit("us").asi8.astype("<i8").tobytes() + canonical.tobytes()
    ).hexdigest()


def largest_moves(bars: pd.DataFrame, count: int = 5) -> pd.Series:
    """The largest close-to-close returns, by their size in logs: where a missed split would show."""
    ratios = (bars["close"] / bars["close"].shift()).dropna()
    return ratios[np.log(ratios).abs().nlargest(count).index].rename("return") - 1
