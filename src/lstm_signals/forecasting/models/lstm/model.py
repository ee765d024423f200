"""The default forecaster: small LSTMs that carry on from refit to refit."""

from datetime import date

import numpy as np

from ....child import Arrays
from ....settings import NetworkSettings, Settings
from ...cache import digest
from ...combining import TrackRecords
from ..base import Model, Past
from . import process, saving, training
from .inference import Networks
from .layers import Architecture

ENGINE_VERSION = 3
"""Raise this with any change to training or to the network, or old caches would answer for the new code."""
_CHOOSERS = {"preset", "pretrained", "model"}  # of other settings, or of other networks
_TRAINED_BY = {*NetworkSettings.model_fields, "seed", "horizon", "train_window"} - _CHOOSERS


class LSTM(Model):
    """Each network forecasts the mean and the log variance of the standardised residual."""

    joined_by_vintages = True

    def __init__(self, settings: Settings, inputs: tuple[str, ...]) -> None:
        super().__init__(settings, inputs)
        self.saved = saving.read(settings) if settings.model else None
        self.key = digest(ENGINE_VERSION, settings.model_dump_json(include=_TRAINED_BY), self.saved)
        self.members, self.learns = settings.networks, not self.saved
        self._latest: tuple[Arrays, Networks] | None = None
        if self.saved:  # it reads the features that there were when it was trained
            self.features = (*self.saved.features, *(name for name in self.features if ":" in name))

    @property
    def shape(self) -> Architecture:
        return Architecture(self.settings.layers, self.window, len(self.features), 2)

    def fit(self, state: Arrays | None, past: Past) -> Arrays:
        if self.saved:
            return saving.load_state(self.settings, self.shape, self.saved)
        return self.train(state, past)

    def train(self, state: Arrays | None, past: Past) -> Arrays:
        unscaled = np.array([[0.0], [1.0]]).repeat(len(self.features), axis=1)
        return training.refit(self.settings, self.shape, state, past) | {"scaling": unscaled}

    def predict(self, state: Arrays, windows: np.ndarray) -> np.ndarray:
        return self.networks(state)(windows)

    def networks(self, state: Arrays) -> Networks:
        if self._latest is None or self._latest[0] is not state:
            self._latest = state, Networks(self.shape, process.averaged_weights(state))
        return self._latest[1]

    def save(self, state: Arrays, trained_before: date, records: TrackRecords) -> None:
        features = [name for name in self.features if ":" not in name]
        saving.save(self.settings, self.shape, features, state, trained_before, records)

    def losses(self, state: Arrays) -> tuple[np.ndarray, float]:
        return state["losses"], state["scaling"][1, 0]
