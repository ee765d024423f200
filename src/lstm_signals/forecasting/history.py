"""One series' past, in the form that the networks train on."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..settings import Settings
from .inputs import PlainInputs, TrailingInputs
from .linear import Linear, LinearModel
from .moves import MoveReader
from .streams import Tape


class Bars(NamedTuple):
    """Ascending times in seconds, and rows of open, high, low, close, volume and any extra inputs."""

    times: np.ndarray
    values: np.ndarray


class Past(NamedTuple):
    """The bars that a refit may learn from, and no others. `labels[t]` belongs to `inputs[t]`."""

    inputs: np.ndarray
    labels: np.ndarray


class History:
    def __init__(self, settings: Settings, extras: int) -> None:
        assert settings.interval
        self._read_moves, self._linear = MoveReader(), LinearModel(settings.interval, settings.horizon)
        self.encoder = (TrailingInputs if settings.scaler == "trailing" else PlainInputs)(settings, extras)
        self.times = Tape(dtype=np.int64)
        self.inputs, self.settled = Tape(self.encoder.width, dtype=np.float32), Tape(dtype=np.float32)

    def extend(self, bars: Bars) -> Linear:
        """Take in the next bars. Returns the linear model's forecasts for them."""
        moves = self._read_moves(bars.values)
        linear = self._linear(bars.times, moves)
        inputs, settled = self.encoder(bars.values, moves, linear)
        self.times.append(bars.times)
        self.inputs.append(inputs)
        self.settled.append(settled)
        return linear

    def count_before(self, time: int) -> int:
        return int(np.searchsorted(self.times[:], time))

    def past(self, count: int, limit: int | None) -> Past:
        """The last `limit` of the first `count` bars."""
        first = max(0, count - (limit or count))
        return Past(self.inputs[first:count], self.settled[first + self.encoder.horizon : count])

    def windows(self, rows: np.ndarray, length: int) -> np.ndarray:
        return self.inputs[rows[:, None] + np.arange(1 - length, 1)]
