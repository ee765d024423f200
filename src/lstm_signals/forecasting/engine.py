"""The walk-forward engine. It takes the next bars, any number of them, and returns their forecasts."""

import copy
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np

from .. import intervals
from ..progress import Progress
from ..settings import ForecastSettings, Settings
from ..workers import Workers, in_turn, succeeded
from . import models
from .cache import digest
from .combining import Combiner, Signals, untempered
from .forecasts import LINES
from .history import Bars, History
from .models.external import ModelChoice
from .models.lstm.model import LSTM
from .models.pretrained.vintages import vintages_for
from .online import side_by_side
from .panel import PanelIndex, rows_by_series
from .refits import Refits
from .schedule import Schedule, resolve
from .series import Prepared, Series

MOST_WINDOWS, MOST_COMBINED = 20_000, 200_000
"""Windows that a model is handed at once, and rows that are combined at once. They bound the memory."""
FEWEST_TO_SHARE = 50_000
"""Bars. Fewer are done here sooner than workers could start."""


def forecast_key(settings: Settings) -> str:
    """Equal for settings under which our own networks give equal forecasts from equal bars."""
    names = {*ForecastSettings.model_fields, "interval"} - {"forecaster"}
    vintages = vintages_for(settings.replace(interval=None))
    return digest(
        models.choose(settings, ()).key, vintages and vintages.key, settings.model_dump_json(include=names)
    )


class Rows(NamedTuple):
    """A row per bar. Those of `lines` and `outputs` are NaN where there is no forecast."""

    lines: np.ndarray  # in the order of LINES
    no_network: np.ndarray  # drift and volatility
    outputs: np.ndarray  # the model's [bar, view, member, output]: as it is, then with each input withheld


class WalkForward:
    """Forecasts a pool of series with one model; a single ticker is a pool of one.

    Row t depends only on the settings, on its own series' bars up to t, and on other series' bars before
    t. How the bars are split between calls makes no difference, so long as the calls are in time order.

    With `withhold`, the model is also asked what it would have said without each of the extra inputs.
    """

    def __init__(
        self,
        settings: Settings,
        names: Sequence[str] = ("",),
        forecaster: ModelChoice = None,
        withhold: bool = False,
    ) -> None:
        self.settings, self.names = settings, tuple(names)
        self.histories: list[History] = []
        self._forecaster, self._withhold = forecaster, withhold
        self._waiting: list[Bars] | None = None

    def preview(self, bars: Mapping[str, Bars]) -> dict[str, Rows]:
        """What `extend` would return, leaving this engine as it is. For a bar that is still forming."""
        shared = {id(kept): kept for kept in (self.settings, self._forecaster)}
        return copy.deepcopy(self, shared).extend(bars)

    def extend(
        self, bars: Mapping[str, Bars], progress: Progress | None = None, workers: Workers | None = None
    ) -> dict[str, Rows]:
        """Take in the next bars of some of the series, and forecast from each."""
        width = next(iter(bars.values())).values.shape[1]
        new = [bars.get(name) or Bars(np.empty(0, np.int64), np.empty((0, width))) for name in self.names]
        if not self.histories:
            new = self._begin(new)
        rows = (
            self._forecast(new, progress, workers)
            if self.histories
            else [_blank(len(one.times)) for one in new]
        )
        return {
            name: Rows(*(column[len(column) - len(bars[name].times) :] for column in some))
            for name, some in zip(self.names, rows, strict=True)
            if name in bars
        }

    def _begin(self, new: list[Bars]) -> list[Bars]:
        """Hold bars back until some series has enough of them to show the interval."""
        if self._waiting:
            pairs = zip(self._waiting, new, strict=True)
            new = [Bars(*map(np.concatenate, zip(*pair, strict=True))) for pair in pairs]
        samples = [bars.times[: intervals.SAMPLE] for bars in new if len(bars.times) >= intervals.SAMPLE]
        self._waiting = None if samples else new
        if not samples:
            return new
        sample, count = min(samples, key=lambda times: times[-1]), new[0].values.shape[1] - 5
        self.settings = settings = resolve(self.settings, sample)
        inputs = settings.inputs
        if len(set(inputs)) != count:  # an indicator's lines have no names
            inputs = tuple(f"input_{number + 1}" for number in range(count))
        self.model = model = models.choose(settings, inputs, self._forecaster)
        self.vintages = vintages_for(settings) if model.joined_by_vintages else None
        self._series = [Series(model, inputs, self.vintages) for _ in new]
        self.histories = [series.history for series in self._series]
        self.refits, self._schedule = Refits(model, self.histories), Schedule(settings, sample)
        self.combiner = Combiner(len(new), settings.horizon, model.members, bool(self.vintages))
        if isinstance(model, LSTM) and model.saved:
            self.combiner.resume(model.saved.record)
        self._withheld = [[name.rpartition(":")[0] == one for name in model.features] for one in inputs]
        self._withheld *= self._withhold
        return new

    def _forecast(self, new: list[Bars], progress: Progress | None, workers: Workers | None) -> list[Rows]:
        settings, model = self.settings, self.model
        assert settings.interval and settings.warm_up
        # Feeds stamp a daily bar with midnight or with the session's end; only its date matters.
        unit = 1 if intervals.is_intraday(settings.interval) else intervals.DAY
        new = [Bars(times // unit * unit, values) for times, values in new]
        counts = [len(bars.times) for bars in new]
        times = np.concatenate([bars.times for bars in new])
        series = np.arange(len(new)).repeat(counts)
        rows = np.concatenate(
            [len(h.times) + np.arange(n) for h, n in zip(self.histories, counts, strict=True)]
        )
        own = [slice(*ends) for ends in pairwise(accumulate(counts, initial=0))]
        large = len(times) >= FEWEST_TO_SHARE
        known = self._prepare(new, own, workers if large and len(new) > 1 else None)

        is_due = (rows >= settings.warm_up - 1) & (times >= self._schedule.start)
        known.means[~is_due] = known.trust[~is_due] = known.log_variance[~is_due] = np.nan
        outputs = np.full((len(times), 1 + len(self._withheld), model.members, model.outputs), np.nan)

        def predict(state: Any, some: np.ndarray) -> None:
            outputs[some] = self._views(state, series[some], rows[some])

        if len(due := np.flatnonzero(is_due)):
            due = due[times[due].argsort(kind="stable")]
            due_times = times[due]
            # A state that can be cached never changes, so it can serve while the next one is trained.
            with self.refits.session(), in_turn(aside=large and bool(model.key)) as run:
                for served in self._walk(due_times, progress):
                    run(partial(predict, self.refits.state, due[served]))
            starts = sorted({*due_times.searchsorted(due_times[::MOST_COMBINED]).tolist()})
            for some in (due[start:end] for start, end in pairwise([*starts, None])):
                index = PanelIndex.of(times[some], series[some], len(new))
                signals = self._combine(index, known.at(some), outputs[some, 0])
                known.means[some], known.trust[some], known.log_variance[some] = signals

        found = []
        for one, its in zip(self._series, own, strict=True):
            bars = known.at(its)
            no_network = side_by_side(bars.drift, bars.volatility)
            found.append(Rows(one.lines(bars), no_network, outputs[its]) if len(no_network) else _blank(0))
        return found

    def _prepare(self, new: list[Bars], own: list[slice], workers: Workers | None) -> Prepared:
        """Each series' new bars, in its `own` rows."""
        tasks = {n: partial(self._series[n].extend, bars) for n, bars in enumerate(new) if len(bars.times)}
        known = Prepared.empty(own[-1].stop)
        for number, outcome in (workers or Workers()).run(tasks):
            self._series[number], prepared = succeeded(outcome)
            self.histories[number] = self._series[number].history
            known.put(own[number], prepared)
        return known

    def _walk(self, times: np.ndarray, progress: Progress | None) -> Iterator[slice]:
        """Through ascending `times`: refit at each boundary, then yield the rows up to the next."""
        distinct = times[np.concatenate([[True], times[1:] != times[:-1]])]
        refits, epochs = self._schedule.refits(distinct), self.settings.epochs or 1
        edges = [0, *(int(times.searchsorted(time)) for time, _ in refits), len(times)]

        def report(fits: int, epoch: int = 0) -> None:
            if progress:
                progress(fits * epochs + epoch, len(refits) * epochs)

        for number, (first, last) in enumerate(pairwise(edges)):
            if number:
                self.refits.add(*refits[number - 1], partial(report, number - 1))
            yield from (slice(row, min(row + MOST_WINDOWS, last)) for row in range(first, last, MOST_WINDOWS))
            report(number)

    def _combine(self, index: PanelIndex, bars: Prepared, outputs: np.ndarray) -> Signals:
        members = self.model.standardised(outputs, bars.close, bars.drift, bars.volatility)
        if self.settings.temper:
            return self.combiner(index, members, bars.signals, bars.outcomes)
        return untempered(members, bars.signals, self.settings.horizon)

    def _views(self, state: Any, series: np.ndarray, rows: np.ndarray) -> np.ndarray:
        model = self.model
        windows = np.empty((len(rows), model.window, len(model.features)), np.float32)
        for history, own in zip(self.histories, rows_by_series(series, len(self.histories)), strict=True):
            if len(own):
                windows[own] = history.windows(rows[own])
        withheld = [np.where(columns, model.neutral(state), windows) for columns in self._withheld]
        return np.stack([model.predict(state, view) for view in (windows, *withheld)], axis=1)


def _blank(count: int) -> Rows:
    return Rows(*(np.full((count, *shape), np.nan) for shape in ((len(LINES),), (2,), ())))
