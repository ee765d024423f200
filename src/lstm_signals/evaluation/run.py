"""Everything that happened in one backtest, before it is scored."""

from __future__ import annotations

from dataclasses import dataclass

import pandas as pd

from ..forecasting.forecasts import Forecasts
from ..settings import Settings
from ..trading.ledger import Ledger

STRATEGIES = ("lstm", "raw_sign", "no_network", "sma_cross", "ema_cross", "buy_and_hold")


@dataclass(frozen=True, kw_only=True)
class Run:
    """One series' bars, forecasts and trades. Frames of forecasts are indexed like `bars`.

    Attributes
    ----------
    baselines
        Forecast closes: `naive`, `drift`, `sma` and `ema`.
    outside
        Forecast closes of the user's own models, a column each.
    first_scored
        Position of the first bar whose forecast is scored. The last is `settings.horizon` before the end.
    ledgers
        The `STRATEGIES`; then `custom`, if the user gave a strategy, and one named after each outside model.
        All have the same dates and costs.
    custom_name
        The class name of the user's strategy.
    """

    bars: pd.DataFrame
    settings: Settings
    forecasts: Forecasts
    baselines: pd.DataFrame
    outside: pd.DataFrame
    first_scored: int
    ledgers: dict[str, Ledger]
    custom_name: str | None = None
