"""The walk-forward engine as a Backtrader indicator."""

import math
import warnings
from array import array
from typing import Any

import backtrader as bt
import numpy as np

from ..errors import InputError
from ..forecasting.engine import forecast_key
from ..forecasting.forecasts import LINES
from ..forecasting.history import Bars
from ..forecasting.models.external import only
from ..forecasting.table import to_arrays
from ..prices import as_bars
from ..settings import Settings, as_settings
from ..settings.scopes import ENGINE, OUR_NETWORKS, refuse_unused
from .feed import opens_of, origin
from .periods import NOT_YET, SetsOwnPeriod, set_period
from .sources import FeedJoin, Source, feed_of, preloaded_copy
from .stream import ForecastStream
from .sweeps import allow_parallel_sweeps

allow_parallel_sweeps()

APPLIED = ENGINE | {"stock_splits"}


class LSTMForecast(bt.Indicator, SetsOwnPeriod):
    """Forecasts the next close with LSTMs that are retrained as the bars go by.

    `LSTMForecast(data, *extra_inputs, **settings)`. `data` is a feed or any positive line. The value at a bar
    uses that bar and earlier ones, and is the same in every mode of Backtrader and in `walk_forward`.

    Parameters
    ----------
    settings
        A `Settings` or the path of a TOML file. Keyword arguments change single settings.
    forecaster
        A model in place of the LSTM, as in `walk_forward`.
    history
        Bars from before the feed starts, to train on. They may overlap the feed, if they agree with it.
    wait
        Hold back the strategy's `next` until the first forecast. If False, the lines are NaN until then.
    closes_first
        The other feeds whose bars close no later than those of `data`, or True for all. An extra input from
        any other feed lags by a bar.

    Attributes
    ----------
    forecast
        The next close. `forecast[-1]` was the forecast for this bar.
    expected_return, raw_return
        Its log return, and the same before it is tempered by `trust`, which runs from 0 to 1.
    volatility
        Standard deviation of that log return.
    lower, upper
        A band that holds the next close nine times in ten.
    prob_up
        The chance that the next close is higher.
    open_return, holding_return
        The expected log return from the next open, where an order fills: to that close, and over five bars.
    """

    lines: Any = LINES
    params: Any = (
        ("settings", None),
        ("forecaster", None),
        ("history", None),
        ("wait", True),
        ("closes_first", ()),
    )
    plotinfo = {"subplot": False, "plotname": "LSTM"}  # noqa: RUF012
    plotlines = {  # noqa: RUF012
        **{name: {"_plotskip": True} for name in LINES},
        "forecast": {"color": "tab:blue"},
        "lower": {"color": "tab:blue", "ls": ":"},
        "upper": {"color": "tab:blue", "ls": ":"},
    }

    def __init__(self, *datas: Any, **changes: Any) -> None:
        refuse_unused(changes, ENGINE if self.p.history is None else APPLIED, "LSTMForecast")
        self.feed = feed = feed_of(self.data)
        run: Any = None if feed._filters else getattr(feed.p, "precomputed", None)
        inherits = run and self.p.settings is None
        given = run.settings.replace(forecaster=()) if inherits else self.p.settings
        self.settings = as_settings(given, **changes)
        if (forecaster := only(self.p.forecaster, self.settings)) is not None:
            refuse_unused(changes, APPLIED - OUR_NETWORKS, "A forecaster of your own")
        if self.settings.train_fraction:
            raise InputError(
                "An indicator cannot know how long its feed will be. Give it holdout='YYYY-MM-DD'."
            )
        self._extras = self._extra_inputs(changes.get("inputs") if inherits else self.settings.inputs)
        self._joins = [extra for extra in self._extras if isinstance(extra, FeedJoin)]
        own = [extra for extra in self._extras if not isinstance(extra, FeedJoin)]
        prices = _prices(feed) if self.data is feed else [None, None, None, self.data.lines[0], None]
        self._source = Source(feed, prices + own)
        history = self._history()
        self._stream = ForecastStream(self.settings, forecaster, history, bool(feed.resampling))

        # Lines that other indicators compute are filled in as the run goes, except in `once`.
        self._all_from_feed = len(self.datas) == 1 and self.data is feed
        self._preloaded, self._ready, self.repeated = feed.buflen() > 0, False, False
        self._table: np.ndarray | None = None  # the lines of every bar, if they can be had in one batch
        self._expected: np.ndarray | None = None  # the bars that it was made from, if the feed may differ
        self._forming: np.ndarray | None = None
        if run and self._all_from_feed and not history and forecaster is None:
            ours, theirs = ((forecast_key(one), one.inputs) for one in (self.settings, run.settings))
            self._table = run.lines if ours == theirs else None

    def once(self, start: int, end: int) -> None:
        """Does nothing: `_once` fills every bar, since the minimum period is not known before it."""

    def _once(self) -> None:
        super()._once()
        for join in self._joins:
            join.offer_all()
        if self._table is None:
            self._table = self._stream.whole(self._reading(self._source.bars()))
        table = self._table[: self.feed.buflen()]
        for line, values in zip(self.lines, table.T, strict=False):
            line.array[: len(values)] = array("d", values.tobytes())
            line.oncebinding()
        if (ready := np.isfinite(table[:, 0])).any():
            self._begin_at(int(ready.argmax()) + 1)
        self._refuse_if_never_ready()

    def _next(self) -> None:
        # Other feeds tick before ours has a bar, when Backtrader calls neither `prenext` nor `next`.
        for join in self._joins:
            join.offer_latest()
        super()._next()

    def _clk_update(self) -> int:
        """Backtrader would add a bar when it holds back a replayed feed, too."""
        if (length := len(self._clock)) > len(self):
            self.forward()
        return length

    def next(self) -> None:
        moved = self._source.advanced()
        if moved < 0 or not (moved or self.feed.replaying):
            return
        if moved and len(self) == 1:
            set_period(self, NOT_YET, self.p.wait)
            if self._table is None and self._all_from_feed:
                self._read_ahead()
        values = (self._provisional(bool(moved)) if self.feed.replaying else self._final()).tolist()
        for line, value in zip(self.lines.lines, values, strict=False):
            line[0] = value
        if not self._ready and math.isfinite(values[0]):
            self._begin_at(len(self))

    prenext = next

    def _read_ahead(self) -> None:
        """Forecast recorded bars in one batch, which is far faster. No row depends on the rows after it."""
        if self._preloaded:
            self._table = self._stream.whole(self._reading(self._source.bars()))
        elif self.feed.getenvironment().p.exactbars < 1 and (copy := preloaded_copy(self.feed)) is not None:
            extras = [getattr(copy.lines, name) for name in self.settings.inputs]
            self._expected = Source(copy, _prices(copy) + extras).bars()
            self._table = self._stream.whole(self._reading(self._expected))

    def _final(self) -> np.ndarray:
        row = len(self) - 1
        if self._table is not None and self._expected is None:
            return self._table[row]
        bar = self._source.bar()
        if self._table is not None and self._expected is not None:
            if array("d", bar).tobytes() == self._expected[row : row + 1].tobytes():
                return self._table[row]
            self._stream.restart()
            self._stream.extend(self._reading(self._expected[:row]))
            self._table = self._expected = None
        reading = self._reading([bar])
        self.repeated = reading[0, 0] <= self._stream.last_stamp and self._may_repeat_bars()
        return (self._stream.latest if self.repeated else self._stream.extend(reading))[0]

    def _may_repeat_bars(self) -> bool:
        """A live feed may, after it reconnects. Ticks that share a second are no repeats."""
        return origin(self.feed).islive() and self.feed._timeframe >= bt.TimeFrame.Seconds

    def _provisional(self, is_new: bool) -> np.ndarray:
        """No tick of a replayed bar is marked as its last, so a bar is committed when the next begins."""
        if is_new and self._forming is not None:
            self._stream.extend(self._forming)
        self._forming = self._reading([self._source.bar()])
        return self._stream.extend(self._forming, forming=True)[0]

    def qbuffer(self, savemem: int = 0) -> None:
        """With `exactbars`, keep the previous bar's forecast, and ask nothing of a lone feed."""
        if savemem:
            for line in self.lines:
                line.qbuffer()
                line.minbuffer(2)
        # Backtrader rewinds a feed that is ahead of another. In a bounded buffer that shows the next bar
        # early and then skips it.
        if len(feeds := self.feed.getenvironment().datas) > 1:
            for line in (line for feed in feeds for line in feed.lines if line.mode == line.QBuffer):
                line.mode = line.UnBounded
                line.reset()

    def _stage1(self) -> None:
        """Backtrader's only call to an indicator when a run ends."""
        super()._stage1()
        if len(self):
            self._refuse_if_never_ready()

    def _plotlabel(self) -> list[Any]:
        return []

    def _reading(self, bars: Any) -> np.ndarray:
        reading = self._source.reading(bars)
        if not self._joins:
            return reading
        own = iter(reading[:, 7:].T)
        extras = [
            extra.values_at(reading) if isinstance(extra, FeedJoin) else next(own) for extra in self._extras
        ]
        return np.column_stack([reading[:, :7], *extras])

    def _extra_inputs(self, own_names: Any) -> list[Any]:
        """Lines on our own feed's clock, and a `FeedJoin` for each of the others."""
        if len(self.datas) == 1:
            if missing := [name for name in self.settings.inputs if not hasattr(self.feed.lines, name)]:
                raise InputError(
                    f"The feed has no line {missing[0]!r}. Pass that input to LSTMForecast as a line."
                )
            return [getattr(self.feed.lines, name) for name in self.settings.inputs]
        self.settings = self.settings.replace(inputs=own_names or ())
        if self.settings.inputs and len(self.settings.inputs) != len(self.datas) - 1:
            raise InputError("`inputs` names the history's columns; give one name for each extra line.")
        vouched = self.p.closes_first
        vouched = vouched if isinstance(vouched, bool | list | tuple) else [vouched]
        extras = []
        for data in self.datas[1:]:
            feed, line = feed_of(data), data.lines[0]
            first = vouched if isinstance(vouched, bool) else any(feed is feed_of(other) for other in vouched)
            extras.append(line if feed is self.feed else FeedJoin(Source(feed, [line]), self.feed, first))
        return extras

    def _history(self) -> Bars | None:
        if self.p.history is None:
            return None
        reading = Settings(inputs=self.settings.inputs, stock_splits=self.settings.stock_splits)
        times, values = to_arrays(as_bars(self.p.history, reading), self.settings)
        unnamed = 5 + len(self._extras) - values.shape[1]
        return Bars(times, np.pad(values, [(0, 0), (0, unnamed)], constant_values=np.nan))

    def _begin_at(self, bar: int) -> None:
        self._ready = True
        set_period(self, bar, self.p.wait)

    def _refuse_if_never_ready(self) -> None:
        if self._ready or not self.p.wait:
            return
        message = (
            f"LSTMForecast {self._stream.shortfall()}. "
            "Use a longer feed, pass history=bars, lower warm_up, or pass wait=False."
        )
        if not origin(self.feed).islive():
            raise InputError(message)
        warnings.warn(message, stacklevel=1)


def _prices(feed: bt.AbstractDataBase) -> list[Any]:
    return [opens_of(feed), feed.high, feed.low, feed.close, feed.volume]
