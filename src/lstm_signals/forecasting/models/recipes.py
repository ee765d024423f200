"""The tutorials' way: LSTMs on price levels or raw returns, with a scaler and recursive paths."""

from dataclasses import replace

import numpy as np

from ...child import Arrays
from ...settings import Settings
from .base import Past, TrainingRows
from .lstm import training
from .lstm.layers import Architecture
from .lstm.model import LSTM


class Recipe(LSTM):
    """Each network forecasts the next value of its first feature. Its outputs are a path over the horizon."""

    joined_by_vintages = False

    def __init__(self, settings: Settings, inputs: tuple[str, ...]) -> None:
        super().__init__(settings, inputs)
        self.label = "close" if settings.target == "level" else "log_return"
        self.features, self.outputs = (self.label, *(f"{name}:value" for name in inputs)), settings.horizon

    @property
    def shape(self) -> Architecture:
        return super().shape._replace(outputs=1)

    def train(self, state: Arrays | None, past: Past) -> Arrays:
        seen = [one.inputs[: len(one.inputs) - training.held_back(self.settings, one)] for one in past.series]
        offset, unit = scaling = _fit_scaler(self.settings.scaler, np.concatenate(seen))
        series = [TrainingRows((x - offset) / unit, (y - offset[0]) / unit[0]) for x, y in past.series]
        state = training.refit(self.settings, self.shape, state, replace(past, series=series))
        return state | {"scaling": scaling}

    def predict(self, state: Arrays, windows: np.ndarray) -> np.ndarray:
        offset, unit = state["scaling"]
        paths, ahead = np.stack([(windows - offset) / unit] * self.members), []
        for _ in range(self.outputs):
            ahead.append(self.networks(state)(paths)[:, :, 0])
            paths = np.concatenate([paths[:, :, 1:], paths[:, :, -1:]], axis=2)
            paths[:, :, -1, 0] = ahead[-1].T
        return np.stack(ahead, axis=2) * unit[0] + offset[0]

    def neutral(self, state: Arrays) -> np.ndarray:
        offset, unit = state["scaling"]
        return offset + unit / 2 * (self.settings.scaler == "minmax")

    def closes(self, outputs: np.ndarray, close: np.ndarray) -> np.ndarray:
        """The path of closes that `outputs` [bar, member, step] stand for."""
        return outputs if self.label == "close" else close[:, None, None] * np.exp(outputs.cumsum(axis=2))

    def standardised(
        self, outputs: np.ndarray, close: np.ndarray, drift: np.ndarray, volatility: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        returns = np.log(np.maximum(self.closes(outputs, close)[:, :, -1] / close[:, None], 1e-6))
        return (returns - drift[:, None]) / volatility[:, None], np.zeros(returns.shape)


def _fit_scaler(kind: str, rows: np.ndarray) -> np.ndarray:
    """The offset and the unit of each column."""
    if kind == "none" or not len(rows):
        return np.array([np.zeros(rows.shape[1]), np.ones(rows.shape[1])])
    from sklearn.preprocessing import MinMaxScaler, StandardScaler  # slow to import, and seldom needed

    if kind == "minmax":
        scaler = MinMaxScaler().fit(rows.astype(float))
        return np.array([scaler.data_min_, 1 / scaler.scale_])
    scaler = StandardScaler().fit(rows.astype(float))
    return np.array([scaler.mean_, scaler.scale_])
