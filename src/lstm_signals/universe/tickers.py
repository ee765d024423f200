"""One ticker's backtest, as a task that needs nothing from the disk of the process that set it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import pandas as pd

from ..evaluation.run import CUSTOM, first_scored
from ..evaluation.screen import screen_row
from ..forecasting.forecasts import Forecasts
from ..forecasting.table import forecast
from ..reporting.result import Result
from ..settings import Settings
from ..study import trade_forecasts
from ..trading.accounts import account_keys
from ..trading.user_strategy import StrategyChoice, user_strategy


class TickerRun(NamedTuple):
    """`forecasts` has each model's. A ticker with no report has no `row` of the screen yet, and no files."""

    forecasts: dict[str, Forecasts]
    row: dict[str, Any] | None
    files: dict[str, bytes]


def run_ticker(
    bars: pd.DataFrame,
    settings: Settings,
    models: Mapping[str, Any],
    strategy: StrategyChoice,
    report: bool,
    share_charts: bool,
) -> TickerRun:
    """Make the ticker's forecasts, and with `report` trade and score them too.

    Each of the `models` is the ticker's pooled `Forecasts`, or a forecaster to refit on it alone.
    """
    custom = user_strategy(strategy, settings) if strategy else None
    forecasts = {
        key: one if isinstance(one, Forecasts) else forecast(bars, settings, None, one)
        for key, one in models.items()
    }
    ours = forecasts["lstm"]
    if not report:
        first_scored(ours.lines[["forecast"]], ours.settings)  # or the ticker fails
        return TickerRun(forecasts, None, {})
    # Any other tearsheet that was asked for is in the portfolio's report.
    keys = (*account_keys(False), *models, *[CUSTOM] * bool(custom))
    own = ours.settings.replace(
        tearsheets=[key for key in settings.tearsheets if key in keys], benchmark=None
    )
    name = bars.attrs["name"]
    alone = {key: {name: replace(one, settings=own)} for key, one in forecasts.items()}
    result = Result(trade_forecasts({name: bars}, alone, custom))
    files = result.files(settings.ticker_tearsheets, under_overview=True, share_charts=share_charts)
    return TickerRun(forecasts, screen_row(bars, ours, result.run.market.spreads[:, 0], result.scores), files)
