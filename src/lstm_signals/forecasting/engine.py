"""The walk-forward engine. It takes the next bars, any number of them, and returns their forecasts."""

from __future__ import annotations

import copy
import functools
from collections.abc import Callable, Mapping, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from .. import intervals
from ..settings import ForecastSettings, Settings
from . import models
from .cache import digest
from .calibration import Calibration
from .combining import Combiner, Signals, untempered
from .features import Observer
from .forecasts import LINES
from .history import Bars, History
from .models.base import Model
from .models.external import Choice
from .models.lstm.model import LSTM
from .models.pretrained.serving import Pretrained
from .models.pretrained.vintages import Vintages, vintages_for
from .online import side_by_side
from .outcomes import Outcomes, spans
from .panel import PanelIndex, rows_by_series
from .refits import Refits
from .schedule import Schedule, resolve

Progress = Callable[[int, int], None]
"""Called with the work done and the work in all, first with nothing done."""
MOST_BARS, MOST_WINDOWS = 2048, 20_000
"""Features are computed for this many bars at once, and a model gets this many windows, to bound memory."""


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


class _Prepared(NamedTuple):
    """What follows from one series' own bars, before the model is asked."""

    close: np.ndarray
    drift: np.ndarray
    volatility: np.ndarray
    realised: np.ndarray
    outcomes: np.ndarray
    means: np.ndarray  # this and the rest are the pretrained networks' Signals
    trust: np.ndarray
    log_variance: np.ndarray


class _Series:
    def __init__(self, model: Model, inputs: tuple[str, ...], vintages: Vintages | None) -> None:
        interval, horizon = str(model.settings.interval), model.settings.horizon
        self._observe, self._outcomes = Observer(interval, horizon, inputs), Outcomes(horizon)
        self._pretrained = Pretrained(vintages, horizon)
        self.history, self.calibrate = History(model, inputs), Calibration(horizon)

    def extend(self, times: np.ndarray, values: np.ndarray) -> _Prepared:
        new = self._observe(times, values)
        self.history.extend(new)
        outcomes, (drift, volatility, realised, *_) = self._outcomes(new), new.baseline
        return _Prepared(new.close, drift, volatility, realised, outcomes, *self._pretrained(new, outcomes))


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
        forecaster: Choice = None,
        withhold: bool = False,
    ) -> None:
        self.settings, self.names = settings, tuple(names)
        self.histories: list[History] = []
        self._forecaster, self._withhold = forecaster, withhold
        self._waiting: list[Bars] | None = None

    def preview(self, bars: Mapping[str, Bars]) -> dict[str, Rows]:
        """What `extend` would return, leaving this engine as it is. For a bar that is still forming."""
        return copy.deepcopy(self, {id(kept): kept for kept in (self.settings, self._forecaster)}).extend(
            bars
        )

    def extend(self, bars: Mapping[str, Bars], progress: Progress | None = None) -> dict[str, Rows]:
        """Take in the next bars of some of the series, and forecast from each."""
        width = next(iter(bars.values())).values.shape[1]
        new = [bars.get(name) or Bars(np.empty(0, np.int64), np.empty((0, width))) for name in self.names]
        if not self.histories:
            new = self._begin(new)
        rows = self._forecast(new, progress) if self.histories else [_blank(len(one.times)) for one in new]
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
        self._series = [_Series(model, inputs, self.vintages) for _ in new]
        self.histories = [series.history for series in self._series]
        self.refits, self._schedule = Refits(model, self.histories), Schedule(settings, sample)
        self.combiner = Combiner(len(new), settings.horizon, model.members)
        if isinstance(model, LSTM) and model.saved:
            self.combiner.resume(model.saved.record)
        self._withheld = [[name.rpartition(":")[0] == one for name in model.features] for one in inputs]
        self._withheld *= self._withhold
        return new

    def _forecast(self, new: list[Bars], progress: Progress | None) -> list[Rows]:
        settings, model = self.settings, self.model
        assert settings.interval and settings.warm_up
        # Feeds stamp a daily bar with midnight or with the session's end; only its date matters.
        unit = 1 if intervals.is_intraday(settings.interval) else intervals.DAY
        counts = [len(bars.times) for bars in new]
        places = [slice(*ends) for ends in pairwise(accumulate(counts, initial=0))]
        present = [number for number, count in enumerate(counts) if count]
        times = np.concatenate([bars.times for bars in new]) // unit * unit
        rows = np.concatenate([len(self.histories[n].times) + np.arange(counts[n]) for n in present])
        parts = [
            self._series[n].extend(times[places[n]][start:][:MOST_BARS], new[n].values[start:][:MOST_BARS])
            for n in present
            for start in range(0, counts[n], MOST_BARS)
        ]
        known = _Prepared(*map(np.concatenate, zip(*parts, strict=True))) if parts[1:] else parts[0]
        del parts

        result = _blank(len(times), (1 + len(self._withheld), model.members, model.outputs))
        means, trust = np.full((2, *known.outcomes.shape), np.nan)
        log_variance = np.full(len(times), np.nan)
        (due,) = ((rows >= settings.warm_up - 1) & (times >= self._schedule.start)).nonzero()
        if len(due):
            due = due[times[due].argsort(kind="stable")]
            series = np.arange(len(new)).repeat(counts)[due]
            index = PanelIndex.of(times[due], series, len(new))
            outputs = result.outputs[due] = self._predict(index, times[due], series, rows[due], progress)
            members = model.standardised(
                outputs[:, 0], known.close[due], known.drift[due], known.volatility[due]
            )
            given = Signals(known.means[due], known.trust[due], known.log_variance[due])
            means[due], trust[due], log_variance[due] = (
                self.combiner(index, members, given, known.outcomes[due])
                if settings.temper
                else untempered(members, given, settings.horizon)
            )

        drift, scale, shares = known.drift, known.volatility, spans(settings.horizon) / settings.horizon
        expected, from_open, held = (
            drift[:, None] * shares + scale[:, None] * np.sqrt(shares) * trust * means
        ).T
        raw, volatility = drift + scale * means[:, 0], scale * np.exp(log_variance / 2)
        lower, upper, prob_up = np.empty((3, len(times)))
        for number in present:
            own = places[number]
            lower[own], upper[own], prob_up[own] = self._series[number].calibrate(
                expected[own], drift[own], volatility[own], known.realised[own]
            )
        forecast, lower, upper = known.close * np.exp([expected, lower, upper])
        result.lines.T[:] = (
            forecast,
            expected,
            raw,
            trust[:, 0],
            volatility,
            lower,
            upper,
            prob_up,
            from_open,
            held,
        )
        result.no_network[:] = side_by_side(drift, scale)
        return [Rows(*(column[own] for column in result)) for own in places]

    def _predict(
        self,
        index: PanelIndex,
        times: np.ndarray,
        series: np.ndarray,
        rows: np.ndarray,
        progress: Progress | None,
    ) -> np.ndarray:
        """Walk through time: refit at each boundary, then forecast the bars up to the next."""
        refits, epochs = self._schedule.refits(times[index.firsts]), self.settings.epochs or 1
        edges = [0, *(int(times.searchsorted(time)) for time, _ in refits), len(times)]
        outputs = []

        def report(fits: int, epoch: int = 0) -> None:
            if progress:
                progress(fits * epochs + epoch, len(refits) * epochs)

        with self.refits.session():
            for number, (first, last) in enumerate(pairwise(edges)):
                if number:
                    self.refits.add(*refits[number - 1], functools.partial(report, number - 1))
                for start in range(first, last, MOST_WINDOWS):
                    own = slice(start, min(start + MOST_WINDOWS, last))
                    outputs.append(self._views(series[own], rows[own]))
                report(number)
        return np.concatenate(outputs)

    def _views(self, series: np.ndarray, rows: np.ndarray) -> np.ndarray:
        model, state = self.model, self.refits.state
        windows = np.empty((len(rows), model.window, len(model.features)), np.float32)
        for history, own in zip(self.histories, rows_by_series(series, len(self.histories)), strict=True):
            if len(own):
                windows[own] = history.windows(rows[own])
        withheld = [np.where(columns, model.neutral(state), windows) for columns in self._withheld]
        return np.stack([model.predict(state, view) for view in (windows, *withheld)], axis=1)


def _blank(count: int, outputs: tuple[int, ...] = ()) -> Rows:
    return Rows(*(np.full((count, *shape), np.nan) for shape in ((len(LINES),), (2,), outputs)))
