"""The engine's work on one series alone: before the model is asked, and after."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .calibration import Calibration
from .combining import Signals
from .features import Observer
from .history import Bars, History
from .models.base import Model
from .models.pretrained.serving import Pretrained
from .models.pretrained.vintages import Vintages
from .online import side_by_side
from .outcomes import Outcomes, spans

MOST_BARS = 2048
"""Features are computed for this many bars at once, which bounds the memory."""


class Prepared(NamedTuple):
    """A row per bar. The last three are `Signals`: the pretrained networks' until the model's are added."""

    close: np.ndarray
    drift: np.ndarray
    volatility: np.ndarray
    realised: np.ndarray
    outcomes: np.ndarray
    means: np.ndarray
    trust: np.ndarray
    log_variance: np.ndarray

    @property
    def signals(self) -> Signals:
        return Signals(self.means, self.trust, self.log_variance)

    def at(self, rows: np.ndarray | slice) -> Prepared:
        return Prepared(*(column[rows] for column in self))

    def put(self, rows: slice, values: Prepared) -> None:
        for column, new in zip(self, values, strict=True):
            column[rows] = new

    @classmethod
    def empty(cls, count: int) -> Prepared:
        by_span = ("outcomes", "means", "trust")
        return cls(*(np.empty((count, 3) if name in by_span else count) for name in cls._fields))


class Series:
    def __init__(self, model: Model, inputs: tuple[str, ...], vintages: Vintages | None) -> None:
        interval, horizon = str(model.settings.interval), model.settings.horizon
        self._observe, self._outcomes = Observer(interval, horizon, inputs), Outcomes(horizon)
        self._pretrained, self._calibrate = Pretrained(vintages, horizon), Calibration(horizon)
        self._shares = spans(horizon) / horizon
        self.history = History(model, inputs)

    def extend(self, bars: Bars) -> tuple[Series, Prepared]:
        """Take in the next bars. Returns itself too, since on a worker it is a copy that has moved on."""
        known = Prepared.empty(len(bars.times))
        for start in range(0, len(bars.times), MOST_BARS):
            rows = slice(start, start + MOST_BARS)
            new = self._observe(bars.times[rows], bars.values[rows])
            self.history.extend(new)
            outcomes = self._outcomes(new)
            baseline = new.baseline.drift, new.baseline.volatility, new.baseline.realised
            known.put(rows, Prepared(new.close, *baseline, outcomes, *self._pretrained(new, outcomes)))
        return self, known

    def lines(self, bars: Prepared) -> np.ndarray:
        """In the order of LINES."""
        drift = bars.drift[:, None] * self._shares
        scale = bars.volatility[:, None] * np.sqrt(self._shares)
        expected, *reachable = (drift + scale * bars.trust * bars.means).T
        raw = bars.drift + bars.volatility * bars.means[:, 0]
        volatility = bars.volatility * np.exp(bars.log_variance / 2)
        lower, upper, prob_up = self._calibrate(expected, bars.drift, volatility, bars.realised)
        forecast, *band = bars.close * np.exp([expected, lower, upper])
        return side_by_side(forecast, expected, raw, bars.trust[:, 0], volatility, *band, prob_up, *reachable)
