"""The walk-forward engine as a Backtrader indicator."""

from __future__ import annotations

import warnings
from array import array
from typing import Any

import backtrader as bt
import numpy as np

from .. import intervals
from ..errors import InputError
from ..forecasting.engine import forecast_key
from ..forecasting.forecasts import LINES
from ..forecasting.history import Bars
from ..forecasting.schedule import resolve
from ..forecasting.table import to_arrays
from ..prices import as_bars
from ..settings import Settings, as_settings
from .feed import to_seconds
from .sources import Join, Source, feed_of
from .stream import Stream

_TIMEFRAMES = {bt.TimeFrame.Weeks: "1wk", bt.TimeFrame.Months: "1mo"}


class LSTMForecast(bt.Indicator):
    """Forecasts the next close with LSTMs that are retrained as the bars go by.

    `LSTMForecast(data, *extra_inputs, **settings)`. `data` is a feed or any positive line. The value at a bar
    uses that bar and earlier ones, and is the same in every mode of Backtrader and in `walk_forward`.

    Parameters
    ----------
    settings
        A `Settings` or the path of a TOML file. Keyword arguments change single settings.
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
    """

    lines: Any = LINES
    params = (("settings", None), ("history", None), ("wait", True), ("closes_first", ()))
    plotinfo = {"subplot": False, "plotname": "LSTM"}  # noqa: RUF012
    plotlines = {  # noqa: RUF012
        **{name: {"_plotskip": True} for name in LINES},
        "forecast": {"color": "tab:blue"},
        "lower": {"color": "tab:blue", "ls": ":"},
        "upper": {"color": "tab:blue", "ls": ":"},
    }

    def __init__(self, *datas: Any, **changes: Any) -> None:
        self._feed = feed = feed_of(self.data)
        known: Any = getattr(feed.p, "known", None)
        inherits = known and self.p.settings is None
        self.settings = settings = as_settings(known.settings if inherits else self.p.settings, **changes)
        if settings.train_fraction:
            raise InputError(
                "An indicator cannot know how long its feed will be. Give it holdout='YYYY-MM-DD'."
            )

        self._extras = self._extra_inputs(changes.get("inputs") if inherits else settings.inputs)
        own = [extra for extra in self._extras if not isinstance(extra, Join)]
        if self.data is feed:
            prices = [
                getattr(feed.lines, "quoted_open", feed.open),
                feed.high,
                feed.low,
                feed.close,
                feed.volume,
            ]
        else:
            prices = [None, None, None, self.data.lines[0], None]
        self._source = Source(feed, prices + own)
        history = self._history()
        self._stream = Stream(settings, history)

        # Lines that other indicators compute are filled in as the run goes, except in `once`.
        self._all_from_feeds = len(self.datas) == 1 and self.data is feed
        as_the_run = (
            known and self._all_from_feeds and not history and settings.inputs == known.settings.inputs
        )
        self._table = (
            known.lines if as_the_run and forecast_key(settings) == forecast_key(known.settings) else None
        )
        self._lengths: dict[int, int] = {}
        self._forming: np.ndarray | None = None
        self._ready = False
        self._set_minperiod(self._expected_minperiod(history))

    def once(self, start: int, end: int) -> None:
        """Does nothing: `_once` fills every bar, since the minimum period may not be known before it."""

    def _once(self) -> None:
        super()._once()
        table = self._whole()
        for line, values in zip(self.lines, table.T, strict=False):
            line.array[: len(values)] = array("d", values.tobytes())
            line.oncebinding()
        self._ready = bool(np.isfinite(table[:, 0]).any())
        self._refuse_if_never_ready()
        self._set_minperiod(int(np.isfinite(table[:, 0]).argmax()) + 1)

    def _next(self) -> None:
        # Other feeds tick before ours has a bar, when Backtrader calls neither `prenext` nor `next`.
        for extra in self._extras:
            if isinstance(extra, Join) and len(extra.source.feed):
                is_new = self._advanced(extra, extra.source.feed)
                if is_new or extra.source.feed.replaying:
                    extra.offer(extra.source.current(), replaces=not is_new)
        super()._next()

    def next(self) -> None:
        feed, is_new = self._feed, self._advanced(self, self._feed)
        if self._table is None and self._all_from_feeds and len(feed) == 1 < feed.buflen():
            self._table = self._whole()
        if self._table is not None:
            values = self._table[len(feed) - 1]
        elif feed.replaying:  # no tick is marked as a bar's last, so a bar is committed when the next begins
            if is_new and self._forming is not None:
                self._stream.extend(self._forming)
            self._forming = self._with_extras(self._source.current())
            values = self._stream.extend(self._forming, forming=True)[0]
        elif is_new:
            values = self._stream.extend(self._with_extras(self._source.current()))[0]
        else:
            return
        for line, value in zip(self.lines, values.tolist(), strict=False):
            line[0] = value
        if not self._ready:
            self._ready = bool(np.isfinite(values[0]))
            self._set_minperiod(len(feed) + (not self._ready))

    prenext = next

    def qbuffer(self, savemem: int = 0) -> None:
        """With `exactbars`, keep the previous bar's forecast, and ask nothing of a lone feed."""
        if savemem:
            for line in self.lines:
                line.qbuffer()
                line.minbuffer(max(2, self._minperiod))
        # Backtrader rewinds a feed that is ahead of another. In a bounded buffer that shows the next bar
        # early and then skips it.
        if len(feeds := self._feed.getenvironment().datas) > 1:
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

    def _whole(self) -> np.ndarray:
        if self._table is not None:
            return self._table[: self._feed.buflen()]
        for extra in self._extras:
            if isinstance(extra, Join):
                extra.offer(extra.source.whole())
        return self._stream.whole(self._with_extras(self._source.whole()))

    def _with_extras(self, reading: np.ndarray) -> np.ndarray:
        own = iter(reading[:, 7:].T)
        extras = [
            extra.values_at(reading) if isinstance(extra, Join) else next(own) for extra in self._extras
        ]
        return np.column_stack([reading[:, :7], *extras])

    def _advanced(self, reader: object, feed: bt.AbstractDataBase) -> bool:
        before, self._lengths[id(reader)] = self._lengths.get(id(reader), 0), len(feed)
        return len(feed) > before

    def _extra_inputs(self, own_names: Any) -> list[Any]:
        """Lines on our own feed's clock, and a `Join` for each of the others."""
        if len(self.datas) == 1:
            if missing := [name for name in self.settings.inputs if not hasattr(self._feed.lines, name)]:
                raise InputError(
                    f"The feed has no line {missing[0]!r}. Pass that input to LSTMForecast as a line."
                )
            return [getattr(self._feed.lines, name) for name in self.settings.inputs]
        self.settings = self.settings.replace(inputs=own_names or ())
        if self.settings.inputs and len(self.settings.inputs) != len(self.datas) - 1:
            raise InputError("`inputs` names the history's columns; give one name for each extra line.")
        vouched = self.p.closes_first
        vouched = vouched if isinstance(vouched, bool | list | tuple) else [vouched]
        extras = []
        for data in self.datas[1:]:
            feed, line = feed_of(data), data.lines[0]
            first = vouched if isinstance(vouched, bool) else any(feed is feed_of(other) for other in vouched)
            extras.append(line if feed is self._feed else Join(Source(feed, [line]), first))
        return extras

    def _history(self) -> Bars | None:
        if self.p.history is None:
            return None
        times, values = to_arrays(
            as_bars(self.p.history, Settings(inputs=self.settings.inputs)), self.settings
        )
        unnamed = 5 + len(self._extras) - values.shape[1]
        return Bars(times, np.pad(values, [(0, 0), (0, unnamed)], constant_values=np.nan))

    def _expected_minperiod(self, history: Bars | None) -> int:
        """A guess, for the indicators that are built on this one before any bar has been seen."""
        feed, settings = self._feed, self.settings
        times = to_seconds(feed.datetime.array[: feed.buflen()])
        if self._table is not None:
            return int(np.isfinite(self._table[:, 0]).argmax()) + 1
        sample = history.times if history else times
        if len(sample) < intervals.SAMPLE and not settings.interval:
            settings = settings.replace(interval=_TIMEFRAMES.get(feed._timeframe, "1d"))
        self._warm_up = needed = resolve(settings, sample).warm_up or 1
        if history:
            needed -= (
                int(np.searchsorted(history.times, times[0] - intervals.DAY)) if len(times) else len(sample)
            )
        if settings.holdout:
            needed = max(
                needed, 1 + int(np.searchsorted(times, np.datetime64(settings.holdout, "s").astype(int)))
            )
        return max(1, min(needed + self.data._minperiod - 1, len(times) or 2**31))

    def _set_minperiod(self, bars: int) -> None:
        """The first forecast can depend on dates, so the period is corrected as the bars arrive."""
        self._minperiod = bars if self.p.wait else 1
        for line in self.lines:
            line._minperiod = self._minperiod
        if isinstance(self._owner, bt.Strategy) and hasattr(self._owner, "_minperiods"):
            self._owner._periodset()

    def _refuse_if_never_ready(self) -> None:
        if self._ready or not self.p.wait:
            return
        count = max(self._stream.count, self._forming is not None and len(self._feed))
        rule = (
            f"needs {self._warm_up}"
            if count < self._warm_up
            else f"waits for holdout={self.settings.holdout}"
        )
        message = (
            f"LSTMForecast saw {count} bars; the first forecast {rule}. "
            "Use a longer feed, pass history=bars, lower warm_up, or pass wait=False."
        )
        if not self._feed.islive():
            raise InputError(message)
        warnings.warn(message, stacklevel=1)
