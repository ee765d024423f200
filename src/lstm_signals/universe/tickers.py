"""One ticker's backtest, as a task that needs nothing from the disk of the process that set it."""

from __future__ import annotations

import contextlib
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from ..evaluation.screen import screen_row
from ..forecasting.forecasts import Forecasts
from ..forecasting.table import forecast
from ..reporting.result import Result
from ..settings import Settings
from ..study import trade_forecasts
from ..trading.accounts import account_keys
from ..trading.user_strategy import UserStrategy, split_choice, user_strategy


class TickerRun(NamedTuple):
    forecasts: Forecasts
    row: dict[str, Any]
    files: dict[str, bytes]


class StrategyFile(NamedTuple):
    """A user's strategy with its text, for a worker that may not have the file."""

    path: Path
    name: str | None
    text: bytes

    @classmethod
    def read(cls, choice: str) -> StrategyFile:
        path, name = split_choice(choice)
        return cls(path.resolve(), name, path.read_bytes())

    def load(self, settings: Settings) -> UserStrategy | None:
        """From its own place if it is there, where it can import the modules beside it."""
        ending = f":{self.name}" if self.name else ""
        with contextlib.suppress(OSError):
            if self.path.read_bytes() == self.text:
                return user_strategy(f"{self.path}{ending}", settings)
        with tempfile.TemporaryDirectory() as folder:
            (copy := Path(folder, self.path.name)).write_bytes(self.text)
            return user_strategy(f"{copy}{ending}", settings)


def run_ticker(
    bars: pd.DataFrame,
    settings: Settings,
    forecasts: Forecasts | None,
    strategy: StrategyFile | UserStrategy | None,
    report: bool,
    share_charts: bool,
) -> TickerRun:
    """Score pooled `forecasts`, or without them the ticker's own. With `report`, trade them too."""
    custom = strategy.load(settings) if isinstance(strategy, StrategyFile) else strategy
    forecasts = forecasts or forecast(bars, settings)
    if not report:
        return TickerRun(forecasts, screen_row(bars, forecasts, None), {})
    accounts = (*account_keys(False), *["custom"] * bool(custom))  # the others are in the portfolio's report
    own = forecasts.settings.replace(
        tearsheets=[name for name in settings.tearsheets if name in accounts], benchmark=None
    )
    name = bars.attrs["name"]
    result = Result(trade_forecasts({name: bars}, {"lstm": {name: replace(forecasts, settings=own)}}, custom))
    files = result.files(settings.ticker_tearsheets, under_overview=True, share_charts=share_charts)
    return TickerRun(forecasts, screen_row(bars, forecasts, result.scores), files)
