"""One series' past, in the form that a model trains on."""

from typing import NamedTuple

import numpy as np

from .features import Encoder
from .features.base import Observed
from .models.base import Model, TrainingRows
from .online import Buffer


class Bars(NamedTuple):
    """Ascending times in seconds, and rows of open, high, low, close, volume and any extra inputs."""

    times: np.ndarray
    values: np.ndarray


class History:
    """A row per bar: its time, its features, and the label that it realises, of the bar `lead` earlier."""

    def __init__(self, model: Model, inputs: tuple[str, ...]) -> None:
        settings = model.settings
        self._window, self._limit = model.window, settings.train_window
        self._label = model.features.index(model.label) if model.label else None
        self._encode = Encoder(model.features, settings.horizon, inputs)
        self.lead = 1 if model.label else settings.horizon
        self.times = Buffer(dtype=np.int64)
        self.inputs = Buffer(len(model.features), dtype=np.float32)
        self.realised = Buffer(dtype=np.float32)

    def extend(self, new: Observed) -> None:
        inputs = self._encode(new)
        self.times.append(new.times)
        self.inputs.append(inputs)
        self.realised.append(new.baseline.residual if self._label is None else inputs[:, self._label])

    def count_before(self, time: int) -> int:
        return int(self.times[:].searchsorted(time))

    def training_rows(self, count: int) -> TrainingRows:
        """The first `count` bars, or with a rolling history the last of them."""
        first = max(0, count - (self._limit or count))
        return TrainingRows(self.inputs[first:count], self.realised[first + self.lead : count])

    def windows(self, rows: np.ndarray) -> np.ndarray:
        return self.inputs[rows[:, None] + np.arange(1 - self._window, 1)]
