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
from ..settings.saved import SavedModel
from .calibration import Calibration
from .ensemble import Ensemble, first_key
from .forecasts import LINES
from .history import Bars, History
from .linear import Linear
from .schedule import Schedule, resolve
from .streams import side_by_side
from .trust import Blend, Order, PoolDelay

Progress = Callable[[int, int], None]
"""Called with the work done and the work in all, first with nothing done."""


def forecast_key(settings: Settings) -> str:
    """Equal for settings that give equal forecasts from equal bars."""
    names = {*ForecastSettings.model_fields, "interval"} - {"forecaster"}
    return first_key(settings) + settings.model_dump_json(include=names)


class Rows(NamedTuple):
    """A row per bar. Those of `lines` and `outputs` are NaN where there is no forecast."""

    lines: np.ndarray  # in the order of LINES
    no_network: np.ndarray  # drift and volatility
    outputs: np.ndarray  # [bar, network, output]: see Ensemble.outputs


class WalkForward:
    """Forecasts a pool of series with one ensemble; a single ticker is a pool of one.

    Row t depends only on the settings, on its own series' bars up to t, and on other series' bars before
    t. How the bars are split between calls makes no difference, so long as the calls are in time order.
    """

    def __init__(self, settings: Settings, names: Sequence[str] = ("",)) -> None:
        self.settings = settings
        self.names = tuple(names)
        self.histories: list[History] = []
        self._waiting: list[Bars] | None = None

    def preview(self, bars: Mapping[str, Bars]) -> dict[str, Rows]:
        """What `extend` would return, leaving this engine as it is. For a bar that is still forming."""
        return copy.deepcopy(self, {id(self.settings): self.settings}).extend(bars)

    def extend(self, bars: Mapping[str, Bars], progress: Progress | None = None) -> dict[str, Rows]:
        """Take in the next bars of some of the series, and forecast from each."""
        width = next(iter(bars.values())).values.shape[1]
        new = [bars.get(name) or Bars(np.empty(0, np.int64), np.empty((0, width))) for name in self.names]
        if not self.histories:
            new = self._begin(new)
        rows = self._forecast(new, progress) if self.histories else [self._blank(len(b.times)) for b in new]
        return {
            name: Rows(*(column[len(column) - len(bars[name].times) :] for column in some))
            for name, some in zip(self.names, rows, strict=True)
            if name in bars
        }

    def member_returns(self, outputs: np.ndarray, close: np.ndarray, no_network: np.ndarray) -> np.ndarray:
        """Each network's own log return over the horizon, [bar, network]."""
        if self.settings.scaler == "trailing":
            return no_network[:, :1] + no_network[:, 1:] * outputs[:, :, 0]
        if self.settings.target == "return":
            return outputs.sum(axis=2)
        return np.log(np.maximum(outputs[:, :, -1] / close[:, None], 1e-6))

    def _begin(self, new: list[Bars]) -> list[Bars]:
        """Hold bars back until some series has enough of them to show the interval."""
        if self._waiting:
            new = [
                Bars(*map(np.concatenate, zip(*pair, strict=True)))
                for pair in zip(self._waiting, new, strict=True)
            ]
        samples = [bars.times[: intervals.SAMPLE] for bars in new if len(bars.times) >= intervals.SAMPLE]
        self._waiting = None if samples else new
        if samples:
            sample = min(samples, key=lambda times: times[-1])
            self.settings = settings = resolve(self.settings, sample)
            self.histories = [History(settings, bars.values.shape[1] - 5) for bars in new]
            self.ensemble, self._schedule = Ensemble(settings, self.histories), Schedule(settings, sample)
            shape = len(new), settings.horizon
            self._means, self._means_then = Blend(*shape, settings.networks), PoolDelay(*shape, 1)
            self._variances = Blend(*shape, settings.networks, noise=4)
            self._calibrations = [Calibration(settings.horizon) for _ in new]
            self.records = *self._means.records, *self._variances.records
            if settings.model:
                for record, earned in zip(self.records, SavedModel.read(settings.model).record, strict=False):
                    record.resume(*earned)
        return new

    def _forecast(self, new: list[Bars], progress: Progress | None) -> list[Rows]:
        assert self.settings.interval and self.settings.warm_up
        # Feeds stamp a daily bar with midnight or with the session's end; only its date matters.
        unit = 1 if intervals.is_intraday(self.settings.interval) else intervals.DAY
        counts = [len(bars.times) for bars in new]
        present = [number for number, count in enumerate(counts) if count]
        times = np.concatenate([bars.times // unit * unit for bars in new])
        close = np.concatenate([bars.values[:, 3] for bars in new])
        series = np.arange(len(new)).repeat(counts)
        spans = [slice(*ends) for ends in pairwise(accumulate(counts, initial=0))]
        rows = np.concatenate([len(self.histories[n].times) + np.arange(counts[n]) for n in present])
        parts = [self.histories[n].extend(Bars(times[spans[n]], new[n].values)) for n in present]
        linear = Linear(*map(np.concatenate, zip(*parts, strict=True)))

        result = self._blank(len(times))
        result.no_network[:] = side_by_side(linear.drift, linear.volatility)
        raw, trust, volatility = np.full((3, len(times)), np.nan)
        (due,) = ((rows >= self.settings.warm_up - 1) & (times >= self._schedule.start)).nonzero()
        if len(due):
            due = due[times[due].argsort(kind="stable")]
            times, series, plain = times[due], series[due], result.no_network[due]
            order = Order.of(times, series, len(new))
            outputs = result.outputs[due] = self._run_networks(order, times, series, rows[due], progress)
            members = self.member_returns(outputs, close[due], plain)
            raw[due], trust[due], volatility[due] = self._blend(
                order, members, outputs, plain, linear.surprise[due]
            )

        expected = trust * raw + (1 - trust) * linear.drift
        lower, upper, prob_up = np.empty((3, len(close)))
        for n in present:
            own = spans[n]
            lower[own], upper[own], prob_up[own] = self._calibrations[n](
                expected[own], linear.drift[own], volatility[own], linear.realised[own]
            )
        forecast, lower, upper = close * np.exp([expected, lower, upper])
        result.lines[:] = side_by_side(forecast, expected, raw, trust, volatility, lower, upper, prob_up)
        return [Rows(*(column[span] for column in result)) for span in spans]

    def _run_networks(
        self, order: Order, times: np.ndarray, series: np.ndarray, rows: np.ndarray, progress: Progress | None
    ) -> np.ndarray:
        """Walk through time: refit at each boundary, then forecast the bars up to the next."""
        refits = self._schedule.refits(times[order.firsts])
        epochs = self.settings.epochs or 1
        edges = [0, *(int(times.searchsorted(time)) for time, _ in refits), len(times)]
        outputs = []

        def report(fits: int, epoch: int = 0) -> None:
            if progress:
                progress(fits * epochs + epoch, len(refits) * epochs)

        with self.ensemble.session():
            for number in range(len(refits) + 1):
                if number:
                    self.ensemble.begin(*refits[number - 1])
                own = slice(edges[number], edges[number + 1])
                if own.start < own.stop:
                    on_epoch = functools.partial(report, max(number - 1, 0))
                    windows = self._windows(series[own], rows[own])
                    outputs.append(self.ensemble.outputs(windows, on_epoch))
                report(number)
        return np.concatenate(outputs)

    def _windows(self, series: np.ndarray, rows: np.ndarray) -> np.ndarray:
        windows = np.empty((len(rows), self.settings.window, self.ensemble.shape.inputs), np.float32)
        for number in set(series.tolist()):
            own = series == number
            windows[own] = self.histories[number].windows(rows[own], self.settings.window)
        return windows

    def _blend(
        self,
        order: Order,
        members: np.ndarray,
        outputs: np.ndarray,
        no_network: np.ndarray,
        surprise: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray | float, np.ndarray]:
        """The raw return, the trust in it, and the volatility."""
        drift, volatility = no_network.T
        log_variances = outputs[:, :, 1].clip(-3, 3) if self.settings.scaler == "trailing" else 0 * members
        if not self.settings.temper:
            return members.mean(axis=1), 1.0, volatility * np.exp(log_variances.mean(axis=1) / 2)
        mean, trust = self._means(order, (members - drift[:, None]) / volatility[:, None], surprise)
        error = surprise - self._means_then(order, (trust * mean)[:, None])[:, 0]
        log_variance, variance_trust = self._variances(order, log_variances, error**2 - 1)
        return drift + volatility * mean, trust, volatility * np.exp(variance_trust * log_variance / 2)

    def _blank(self, count: int) -> Rows:
        outputs = 2 if self.settings.scaler == "trailing" else self.settings.horizon
        shapes = (count, len(LINES)), (count, 2), (count, self.settings.networks, outputs)
        return Rows(*(np.full(shape, np.nan) for shape in shapes))
