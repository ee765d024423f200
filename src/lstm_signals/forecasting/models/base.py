"""What the engine asks of a model. The engine owns time: a model sees no date, and no bar that it may not."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np

from ...settings import Settings
from ..features import Recent, names_of
from ..online import clipped


class TrainingRows(NamedTuple):
    """One series' features, a row per bar, and the labels that have been realised: `labels[t]` belongs to
    `inputs[t]`, and is NaN during a halt."""

    inputs: np.ndarray
    labels: np.ndarray


@dataclass(frozen=True, kw_only=True)
class Past:
    """All that a refit may learn from.

    Attributes
    ----------
    windows
        Features [example, bar, feature], series by series and oldest first. A window's last bar is its own.
    labels
        For each window, the standardised residual that followed: the log return over the horizon, less the
        drift, over the volatility that was forecast without a network.
    features
        The names along the windows' last axis.
    new_bars
        How many bars have arrived since the previous refit.
    rng
        Seeded by the run's `seed` and the number of the refit.
    """

    series: Sequence[TrainingRows]
    features: tuple[str, ...]
    window: int
    new_bars: int
    rng: np.random.Generator
    on_epoch: Callable[[int], None] | None = None

    @cached_property
    def windows(self) -> np.ndarray:
        lags = np.arange(1 - self.window, 1)
        return np.concatenate([one.inputs[self._ends(one)[:, None] + lags] for one in self.series])

    @cached_property
    def labels(self) -> np.ndarray:
        return np.concatenate([one.labels[self._ends(one)] for one in self.series])

    def sample(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Windows and their labels, drawn at random: a large pool's `windows` would fill the memory."""
        drawn = [(self.series[n], end) for n, end in self.rng.choice(self._examples, count).tolist()]
        windows = [one.inputs[end + 1 - self.window : end + 1] for one, end in drawn]
        return np.array(windows), np.array([one.labels[end] for one, end in drawn])

    @cached_property
    def _examples(self) -> np.ndarray:
        ends = [self._ends(one) for one in self.series]
        return np.column_stack([np.arange(len(ends)).repeat(list(map(len, ends))), np.concatenate(ends)])

    def _ends(self, series: TrainingRows) -> np.ndarray:
        return self.window - 1 + np.flatnonzero(np.isfinite(series.labels[self.window - 1 :]))


class Forecaster(Protocol):
    """A model that the engine refits walk-forward. docs/models.md describes its optional attributes."""

    def fit(self, state: Any, past: Past) -> Any:
        """Learn from the past, carrying on from the previous refit's `state`, which is None at first.

        Returns all that `predict` needs.
        """

    def predict(self, state: Any, windows: np.ndarray) -> np.ndarray:
        """The expected label of each of `windows` [example, bar, feature].

        An optional second column is the log of the label's variance.
        """


class Model(ABC):
    """A `Forecaster` with all else that the engine asks. `predict` returns [example, member, output].

    Attributes
    ----------
    key
        Names the code and the settings that a state depends on. None if its states must not be cached.
    label
        The feature whose next value is the label. None for the standardised residual.
    learns
        False if `fit` gives the same state whatever the past.
    joined_by_vintages
        Whether the pretrained networks forecast beside it.
    """

    key: str | None = None
    label: str | None = None
    learns, joined_by_vintages = True, False
    members, outputs = 1, 2

    def __init__(self, settings: Settings, inputs: tuple[str, ...]) -> None:
        self.settings, self.window, self.features = settings, settings.window, names_of(Recent, inputs)

    def __deepcopy__(self, memo: object) -> Model:
        return self  # what changes is in the states

    @abstractmethod
    def fit(self, state: Any, past: Past) -> Any: ...

    @abstractmethod
    def predict(self, state: Any, windows: np.ndarray) -> np.ndarray: ...

    def standardised(
        self, outputs: np.ndarray, close: np.ndarray, drift: np.ndarray, volatility: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each member's expected standardised residual, and the log of that residual's variance."""
        return outputs[:, :, 0], clipped(outputs[:, :, 1], -3, 3)

    def neutral(self, state: Any) -> np.ndarray:
        """The value of each feature that says nothing."""
        return np.zeros(len(self.features), np.float32)

    def losses(self, state: Any) -> tuple[np.ndarray, float]:
        """Training and validation loss after each epoch, and the size of their unit in the label's own."""
        return np.full((1, 2), np.nan), 1.0
