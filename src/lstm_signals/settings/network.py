"""The networks: their layers, what they read, and how they are trained."""

import re
from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from .base import Group, Many, Place

_LAYER = r"lstm:[1-9]\d{0,3}|dropout:0?\.\d+|dense:[1-9]\d{0,3}(:(linear|relu|tanh|sigmoid))?"
BUNDLED = "bundled"
MOST_CELLS = 500_000_000
"""Numbers that training may hold at once, which is about 2 GB."""


class NetworkSettings(Group):
    """Network"""

    preset: Literal["stacked-2x50", "deep-4x50", "wide-256", "dropout-3x50", "short-64"] | None = None
    """Start from the settings of a published recipe. It fits once unless --refit is given."""
    layers: Many[str] = ("lstm:8",)
    """Layers before the output, each lstm:UNITS, dropout:RATE or dense:UNITS[:relu|tanh|sigmoid]."""
    window: int = Field(8, ge=1, le=1000)
    """Bars that the network reads for one forecast."""
    target: Literal["return", "level"] = "return"
    """Learn the next log return, or the next close itself."""
    scaler: Literal["trailing", "minmax", "standard", "none"] = "trailing"
    """trailing: returns, ranges and volume, each against its own past, with a volatility output. The others
    read the target series alone, scaled by its training span."""
    networks: int = Field(4, ge=1, le=64)
    """Networks in the ensemble, each from its own seed."""
    temper: bool = True
    """Trust the networks only as far as their out-of-sample record has earned."""
    steps: int = Field(3, ge=1, le=100_000)
    """Training steps for a refit with 21 new bars. They grow with the square root of the new bars, and more
    slowly with the tickers of a pool."""
    epochs: int | None = Field(None, ge=1, le=100_000)
    """Train by whole passes over the windows, scoring the last bar of each, in place of --steps."""
    batch_size: int = Field(128, ge=1, le=65_536)
    """Windows in a training step."""
    shuffle: bool = True
    """With --epochs, visit the windows in random order."""
    learning_rate: float = Field(0.01, gt=0, le=1)
    """Adam's step size."""
    weight_decay: float = Field(1, ge=0, le=1000)
    """Strength of the penalty on weights, relative to the default. It weakens as the history grows."""
    validation_fraction: float = Field(0, ge=0, le=0.5)
    """With --epochs, the latest share of the training bars that is held back to measure loss."""
    patience: int | None = Field(None, ge=1)
    """Stop after this many epochs without a better validation loss, and keep the best epoch."""
    model: Place = None
    """Forecast from the networks that --save-model wrote to this folder, without training."""
    pretrained: Place = BUNDLED
    """LSTMs trained across many series, which join the default model: bundled (for daily bars), a folder that
    the pretrain command wrote, or none."""

    @field_validator("layers")
    @classmethod
    def _known_layers(cls, layers: tuple[str, ...]) -> tuple[str, ...]:
        if wrong := [layer for layer in layers if not re.fullmatch(_LAYER, layer)]:
            raise ValueError(f"{wrong[0]!r} is not a layer such as lstm:50, dropout:0.2 or dense:32:relu")
        if not re.fullmatch(
            r"lstm (lstm |dropout )*(dense |dropout )*", re.sub(r":\S*", "", " ".join(layers)) + " "
        ):
            raise ValueError("LSTM layers come first, then any dense ones")
        return layers

    @model_validator(mode="after")
    def _coherent_training(self) -> Self:
        if self.target == "level" and self.scaler == "trailing":
            raise ValueError("--target level needs --scaler minmax, standard or none")
        if self.pretrained not in (BUNDLED, None) and self.scaler != "trailing":
            raise ValueError("--pretrained joins the default model alone, and not a recipe")
        if (cells := self._cells()) > MOST_CELLS:
            raise ValueError(
                f"Training would take about {4 * cells / 1e9:,.0f} GB, and the limit is "
                f"{4 * MOST_CELLS / 1e9:g}. "
                "Lower --layers, --networks, --window or --batch-size"
            )
        if self.validation_fraction and not self.epochs:
            raise ValueError("--validation-fraction needs --epochs")
        if self.patience and not self.validation_fraction:
            raise ValueError("--patience needs --validation-fraction")
        return self

    def _cells(self) -> int:
        """About 20 copies of each weight, and 30 of each unit at each bar of a batch."""
        weights, activity, width = 0, 0, 32
        for kind, size, *_ in (layer.split(":") for layer in self.layers if "dropout" not in layer):
            units = int(size)
            weights += 4 * units * (width + units) if kind == "lstm" else units * width
            activity, width = activity + units * self.window * self.batch_size, units
        return 20 * weights * self.networks + 30 * activity * min(self.networks, 4)
