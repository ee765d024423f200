"""The settings that each command, function and class applies. It refuses any other that is named to it.

A whole `Settings` or TOML file describes a study and not one call, so it is accepted everywhere.
"""

from collections.abc import Collection, Iterable

from ..errors import InputError
from . import Settings
from .base import flag
from .forecast import ForecastSettings
from .network import NetworkSettings
from .prices import PriceSettings

EVERYTHING = frozenset(Settings.model_fields)
PRICES = frozenset(PriceSettings.model_fields)
SOURCES = frozenset({"csv", "demo", "offline"})
"""Where prices come from, which says nothing to a function that is handed them."""
FRAMES = PRICES - SOURCES
ENGINE = frozenset(
    {*ForecastSettings.model_fields, *NetworkSettings.model_fields, "inputs", "interval", "cache"}
)
"""All that turns bars into forecasts."""
OUR_NETWORKS = frozenset({*NetworkSettings.model_fields, "save_model"}) - {
    "window",
    "temper",
    "steps",
    "batch_size",
}
"""What means nothing to a forecaster of the user's own."""
PRETRAINING = (PRICES - {"ticker", "demo", "offline", "inputs"}) | {"seed", "most_traded", "workers"}
REPORT = frozenset(
    {"html", "tearsheets", "ticker_tearsheets", "ticker_reports", "sma_window", "ema_decay", "forecasts"}
)
"""What only a backtest's tables and pages use."""


def refuse_unused(given: Iterable[str], applied: Collection[str], user: str) -> None:
    """Raise if a setting among the keywords `given` is not one that `user` applies."""
    if unused := [name for name in given if name in EVERYTHING and name not in applied]:
        raise InputError(f"{user} does not use {flag(unused[0])}. Leave it out.")
