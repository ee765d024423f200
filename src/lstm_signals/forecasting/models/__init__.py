"""The forecasters. `base` has the protocol that they share; a new one is a file here."""

from ...settings import Settings
from .base import Model
from .external import External, ModelChoice
from .lstm.model import LSTM
from .recipes import Recipe


def choose(settings: Settings, inputs: tuple[str, ...], forecaster: ModelChoice = None) -> Model:
    if forecaster is not None:
        return External(settings, inputs, forecaster)
    return (LSTM if settings.scaler == "trailing" else Recipe)(settings, inputs)
