"""The forecasters. `base` has the protocol that they share; a new one is a file here."""

from __future__ import annotations

from ...settings import Settings
from .base import Model
from .external import Choice, External
from .lstm.model import LSTM
from .recipes import Recipe


def choose(settings: Settings, inputs: tuple[str, ...], forecaster: Choice = None) -> Model:
    if forecaster is not None:
        return External(settings, inputs, forecaster)
    return (LSTM if settings.scaler == "trailing" else Recipe)(settings, inputs)
