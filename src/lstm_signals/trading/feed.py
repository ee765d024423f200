"""Bars as a Backtrader feed, and Backtrader's dates as seconds."""

from __future__ import annotations

from typing import Any, NamedTuple

import backtrader as bt
import numpy as np
import pandas as pd

from .. import intervals
from ..forecasting.table import seconds
from ..settings import Settings

_EPOCH = 719_163  # 1970-01-01, as Backtrader counts days


def to_days(index: pd.Index) -> np.ndarray:
    return seconds(index) / intervals.DAY + _EPOCH


def to_seconds(days: Any) -> np.ndarray:
    """The end of a session, a moment before midnight, stays in its own day."""
    whole, fraction = np.divmod(np.asarray(days, float), 1)
    within = np.minimum(np.rint(fraction * intervals.DAY), intervals.DAY - 1)
    return ((whole - _EPOCH) * intervals.DAY + within).astype(np.int64)


class Known(NamedTuple):
    """A run's settings and forecasts, which an indicator on its feed takes up instead of training again."""

    settings: Settings
    lines: np.ndarray


class BarFeed(bt.feed.DataBase):
    """A feed of the bars that `load_prices` returns, about twice as fast as `bt.feeds.PandasData`.

    A bar with no open opens at its close, so that an order can fill; `quoted_open` keeps the NaN.
    """

    lines: Any = ("quoted_open",)
    params = (("known", None),)

    def __init__(self, **parameters: Any) -> None:
        length = intervals.seconds(intervals.infer_interval(seconds(self.p.dataname.index[:99]).tolist()))
        units = {
            30 * intervals.DAY: "Months",
            7 * intervals.DAY: "Weeks",
            intervals.DAY: "Days",
            60: "Minutes",
        }
        unit = next((unit for unit in units if length % unit == 0), 1)
        self.p.timeframe, self.p.compression = (
            getattr(bt.TimeFrame, units.get(unit, "Seconds")),
            length // unit,
        )

    def start(self) -> None:
        super().start()
        self._tick_nullify()
        bars = self.p.dataname
        opens = {"quoted_open": bars["open"], "open": bars["open"].fillna(bars["close"])}
        columns = bars.assign(datetime=to_days(bars.index), **opens)
        self._rows, self._next_row = columns.reindex(columns=self.getlinealiases()).to_numpy(float), 0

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


def feed_with_columns(bars: pd.DataFrame, name: str, known: Known | None) -> BarFeed:
    """A `BarFeed` on which each further column of `bars` is a line."""

    class WithColumns(BarFeed):
        lines = tuple(map(str, bars.columns[5:]))

    return WithColumns(dataname=bars, name=name, known=known)
