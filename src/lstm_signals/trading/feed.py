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
        bars = self.p.dataname
        self._rows = np.column_stack(
            [to_days(bars.index), bars["open"].fillna(bars["close"]), bars.iloc[:, :5]]
        )
        self._next_row = 0

    def _load(self) -> bool:
        if self._next_row == len(self._rows):
            return False
        lines, row = self.lines, self._rows[self._next_row].tolist()
        lines.datetime[0], lines.open[0], lines.quoted_open[0] = row[:3]
        lines.high[0], lines.low[0], lines.close[0], lines.volume[0] = row[3:]
        self._next_row += 1
        return True


def feed_with_columns(bars: pd.DataFrame, name: str, known: Known | None) -> BarFeed:
    """A `BarFeed` on which each further column of `bars` is a line."""
    columns = {str(column): bars[column].tolist() for column in bars.columns[5:]}
    if not columns:
        return BarFeed(dataname=bars, name=name, known=known)

    class WithColumns(BarFeed):
        lines = tuple(columns)

        def _load(self) -> bool:
            row = self._next_row
            if loaded := super()._load():
                for column, values in columns.items():
                    getattr(self.lines, column)[0] = values[row]
            return loaded

    return WithColumns(dataname=bars, name=name, known=known)
