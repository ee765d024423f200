"""Bars as a Backtrader feed, and Backtrader's dates as seconds."""

import math
from typing import Any, NamedTuple

import backtrader as bt
import numpy as np
import pandas as pd

from .. import intervals
from ..errors import InputError
from ..prices import as_bars, quotes, times_of
from ..settings import Settings
from ..wording import moment

_EPOCH = 719_163  # 1970-01-01, as Backtrader counts days


def to_days(index: pd.Index) -> np.ndarray:
    return times_of(index) / intervals.DAY + _EPOCH


def to_seconds(days: Any) -> np.ndarray:
    """The end of a session, a moment before midnight, stays in its own day."""
    whole, fraction = np.divmod(np.asarray(days, float), 1)
    within = np.minimum(np.rint(fraction * intervals.DAY), intervals.DAY - 1)
    return ((whole - _EPOCH) * intervals.DAY + within).astype(np.int64)


def show_time(time: float) -> str:
    """Seconds as a date for a message, with the time of day if there is one."""
    return moment(pd.Timestamp(int(time), unit="s")).removesuffix(" 23:59:59")


def origin(data: bt.AbstractDataBase) -> bt.AbstractDataBase:
    """The feed that `data` copies, if `resampledata` was given one that the Cerebro already had."""
    return origin(data.p.dataname) if data._clone else data


def quote_of(data: bt.AbstractDataBase) -> float:
    """As `quotes`, for a feed's current bar."""
    return data.close[0] if math.isnan(data.open[0]) else data.open[0]


class Precomputed(NamedTuple):
    """A run's settings and forecasts, which an indicator on its feed takes up instead of training again."""

    settings: Settings
    lines: np.ndarray


class BarFeed(bt.feed.DataBase):
    """A feed of the bars that `load_prices` returns, about twice as fast as `bt.feeds.PandasData`.

    A frame with other columns, such as one from yfinance, is read by `load_prices` first. A bar with no open
    opens at its close, so that an order can fill; `quoted_open` keeps the NaN.
    """

    lines: Any = ("quoted_open",)
    params = (("precomputed", None),)

    def __init__(self, **unknown: Any) -> None:
        if unknown:
            raise InputError(f"BarFeed takes no {min(unknown)}=. Name columns with load_prices(columns=...).")
        extras = self.getlinealiases()[len(BarFeed.lines.getlinealiases()) :]
        self.p.dataname = bars = _as_bars(self.p.dataname, extras)
        length = intervals.seconds(intervals.infer_interval(times_of(bars.index)))
        units = {
            30 * intervals.DAY: "Months",
            7 * intervals.DAY: "Weeks",
            intervals.DAY: "Days",
            60: "Minutes",
        }
        unit = next((unit for unit in units if length % unit == 0), 1)
        self.p.timeframe = getattr(bt.TimeFrame, units.get(unit, "Seconds"))
        self.p.compression = length // unit

    def start(self) -> None:
        super().start()
        self._tick_nullify()
        bars = self.p.dataname
        opens = {"quoted_open": bars["open"], "open": quotes(bars)}
        columns = bars.assign(datetime=to_days(bars.index), **opens)
        self._rows = columns.reindex(columns=self.getlinealiases()).to_numpy(float)
        self._next_row = 0

    def preload(self) -> None:
        if self._filters or self._tzinput or self.p.fromdate or self.p.todate or self.datetime.extension:
            return super().preload()
        for line, values in zip(self.lines, self._rows.T, strict=False):
            line.array.frombytes(values.tobytes())
        self._next_row = len(self._rows)
        return self.home()

    def advance(self, size: int = 1, datamaster: Any = None, ticks: bool = False) -> None:
        """Preloaded bars have no ticks, and copying each bar to them is a fifth of a backtest's time."""
        super().advance(size, datamaster, ticks)

    def _load(self) -> bool:
        if self._next_row == len(self._rows):
            return False
        for line, value in zip(self.lines, self._rows[self._next_row].tolist(), strict=False):
            line[0] = value
        self._next_row += 1
        return True


def opens_of(feed: bt.AbstractDataBase) -> Any:
    """The line of a feed's true opens, if it has any. Filters know nothing of a BarFeed's `quoted_open`."""
    if not isinstance(source := origin(feed), BarFeed):
        return feed.open
    if feed is source and not feed._filters:
        return feed.quoted_open
    return feed.open if source.p.dataname["open"].iloc[: intervals.SAMPLE].notna().any() else None


def _as_bars(frame: Any, extras: tuple[str, ...]) -> pd.DataFrame:
    if not isinstance(frame, pd.DataFrame | pd.Series):
        raise InputError(f"BarFeed got a {type(frame).__name__}. Give it dataname=load_prices(...).")
    if isinstance(frame.index, pd.DatetimeIndex) and {"open", "close"} <= set(getattr(frame, "columns", ())):
        return frame
    bars, zone = as_bars(frame, Settings(inputs=extras)), getattr(frame.index, "tz", None)
    if zone is None or bars.index.is_normalized:
        return bars
    # Backtrader lines up intraday feeds by UTC, so they get their zone back.
    return bars.tz_localize(zone, ambiguous=np.ones(len(bars), bool))


def feed_with_columns(bars: pd.DataFrame, name: str, precomputed: Precomputed | None) -> BarFeed:
    """A `BarFeed` on which each further column of `bars` is a line."""

    class WithColumns(BarFeed):
        lines = tuple(map(str, bars.columns[5:]))

    return WithColumns(dataname=bars, name=name, precomputed=precomputed)
