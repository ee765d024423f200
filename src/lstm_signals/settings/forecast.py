"""What is forecast, when the networks are refitted, and the networks themselves."""

from datetime import date
from typing import Annotated, Literal, Self

from pydantic import Field, NaiveDatetime, model_validator

from .. import intervals
from .base import PATH_AS_TEXT, Group, Many, flag

SCHEDULES = ("refit", "holdout", "train_fraction")
"""Three ways to say when the networks are fitted. Choosing one clears the others."""


class ForecastSettings(Group):
    """Forecasts"""

    horizon: int = Field(1, ge=1, le=252)
    """Forecast the close this many bars ahead."""
    warm_up: int | None = Field(None, ge=intervals.SAMPLE + 4)
    """Bars needed for the first forecast. Default: 126 daily, 52 weekly, 36 monthly, 250 intraday."""
    refit: Literal["month", "week"] | Annotated[int, Field(ge=1)] | None = None
    """Refit each month, each week, or every N bars. Default: month, or week for intraday bars."""
    train_window: int | None = Field(None, ge=intervals.SAMPLE)
    """Train on this many latest bars (rolling history). Default: all earlier bars (expanding)."""
    holdout: date | NaiveDatetime | None = None
    """Fit once, on the bars before this date, and never refit."""
    train_fraction: float | None = Field(None, gt=0, lt=1)
    """Like --holdout, at the date that leaves this share of the bars for training."""
    seed: int = Field(0, ge=0, lt=2**63)
    """Seed of the networks' first weights and of their batches."""
    forecaster: Many[Annotated[str, PATH_AS_TEXT]] = ()
    """Your own models, each as FILE.py:NAME. A backtest sets them beside the LSTM; elsewhere one takes its
    place."""

    @model_validator(mode="after")
    def _one_schedule(self) -> Self:
        if len(given := [flag(name) for name in SCHEDULES if getattr(self, name)]) > 1:
            raise ValueError(f"Give {given[0]} or {given[1]}, not both")
        return self
