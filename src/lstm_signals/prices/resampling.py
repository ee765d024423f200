"""Longer bars from shorter ones."""

import statistics
from datetime import date

import numpy as np
import pandas as pd

from .. import intervals
from ..errors import InputError
from ..settings.prices import PriceSettings
from .bars import times_of

_DAY = pd.Timedelta(days=1)


def _first_times(dates: pd.DatetimeIndex) -> np.ndarray:
    return np.unique(times_of(dates[: 50 * intervals.SAMPLE]))[: intervals.SAMPLE]


def first_interval(dates: pd.DatetimeIndex) -> str:
    """The interval of the first of these ascending dates, which may repeat."""
    times = _first_times(dates)
    gaps = np.diff(times)
    short = gaps[gaps <= intervals.DAY // 2]
    # With two bars a session, the night is as common a gap as the interval itself.
    times = np.r_[0, np.cumsum(short)] if 3 * len(short) > len(gaps) else times
    return intervals.infer_interval(times)


def own_interval(dates: pd.DatetimeIndex) -> str:
    """The interval that is most usual in stretches all along these ascending dates."""
    starts = np.linspace(0, max(0, len(dates) - intervals.SAMPLE), 7).astype(int)
    return statistics.mode(first_interval(dates[start:]) for start in starts)


def is_unfinished(date: pd.Timestamp, interval: str, now: pd.Timestamp) -> bool:
    """Whether the period of this bar has begun, and has trading time left."""
    if interval not in ("1wk", "1mo"):
        return bool(date <= now < date + pd.Timedelta(seconds=intervals.seconds(interval)))
    _, (end,) = _periods(pd.DatetimeIndex([date]), interval)
    return bool(date <= now and pd.offsets.BDay().rollforward(now) < end)


def resample(
    bars: pd.DataFrame, own: str, settings: PriceSettings, cut_short: bool
) -> tuple[pd.DataFrame, list[str]]:
    """From bars of the interval `own`, those of the interval asked for, without an unfinished last one.

    `cut_short` says that the source goes on after `settings.end`, so that no bar up to that day is missing.
    """
    interval, dates = settings.interval, bars.index
    if interval is None or intervals.seconds(own) == intervals.seconds(interval):
        return bars, []
    have, want = intervals.seconds(own), intervals.seconds(interval)
    starts, ends = _periods(dates, interval)
    if starts.is_unique and (
        len(dates) < 3 or np.diff(_first_times(dates)).min(initial=2**62) < 1.4 * want or have < want
    ):
        return bars, []
    if want % have:
        raise InputError(
            f"{interval} bars cannot be built from {own} bars. Use shorter bars, or leave out --interval."
        )

    groups = bars.groupby(starts.to_numpy())
    longer = groups.last().assign(
        open=bars["open"].to_numpy()[~starts.duplicated()],
        high=groups["high"].max(),
        low=groups["low"].min(),
        volume=groups["volume"].sum(min_count=1),
    )
    labels = starts.unique() if want < intervals.DAY else dates[~starts.duplicated("last")].normalize()
    longer.index = pd.DatetimeIndex(labels.to_numpy(), name="date")
    if _next_bar(dates, have, settings.end if cut_short else None) >= ends[-1]:
        return longer, []
    if len(longer) == 1:
        raise InputError(f"The prices do not cover one whole {interval} bar. Use a shorter --interval.")
    return longer.iloc[:-1], [f"Dropped the last {interval} bar, which was unfinished on {dates[-1].date()}."]


def _periods(dates: pd.DatetimeIndex, interval: str) -> tuple[pd.DatetimeIndex, pd.DatetimeIndex]:
    """When the period of each date starts, and when the next does."""
    days = dates.normalize()
    if interval == "1mo":
        months = days.to_numpy("datetime64[M]")
        return pd.DatetimeIndex(months), pd.DatetimeIndex(months + np.timedelta64(1, "M"))
    if interval == "1wk":
        # A market that trades on Sundays but not on Saturdays opens its week with them.
        weekdays = set(days.unique()[: intervals.SAMPLE].day_of_week)
        starts = days - pd.to_timedelta((days.day_of_week + (6 in weekdays and 5 not in weekdays)) % 7, "D")
        return starts, starts + 7 * _DAY
    length = pd.Timedelta(seconds=intervals.seconds(interval))
    starts = days + (dates - days).floor(length)
    return starts, starts + length


def _next_bar(dates: pd.DatetimeIndex, length: int, after: date | None) -> pd.Timestamp:
    """When a further bar is due, going by the weekdays and the closing times of the latest ones."""
    days = dates.normalize()
    closes = (dates - days)[~days.duplicated("last")][-6:-1]
    if not after and length < intervals.DAY and (closes.empty or dates[-1] - days[-1] < closes.median()):
        return dates[-1] + pd.Timedelta(seconds=length)
    latest = days.unique()[-intervals.SAMPLE :]
    weekdays = set(latest.day_of_week) | (set(range(5)) if len(latest) < 10 else set())
    following = pd.date_range(pd.Timestamp(after or days[-1]) + _DAY, periods=7)
    return next(day for day in following if day.weekday() in weekdays)
