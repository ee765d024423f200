"""One backtest from top to bottom: prices, forecasts, trades, and a result that can save itself."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .errors import InputError
from .evaluation.run import Run
from .forecasting.baseline.averages import baseline_forecasts
from .forecasting.engine import Progress
from .forecasting.forecasts import Forecasts
from .forecasting.outside import Outside, outside_forecasts
from .forecasting.table import forecast, settings_in_force
from .prices import as_bars
from .reporting.result import Result
from .settings import Settings, SettingsLike, as_settings
from .trading.feed import Known
from .trading.rule import baseline_weights, rule_weights, sign_weights
from .trading.simulation import trade, trade_weights
from .trading.user_strategy import Choice, UserStrategy, blamed, user_strategy


def run_backtest(
    bars: pd.DataFrame,
    settings: SettingsLike = None,
    *,
    strategy: Choice = None,
    forecasts: Outside = None,
    progress: Progress | None = None,
    **changes: Any,
) -> Result:
    """Forecast walk-forward, trade the forecasts and the baselines in Backtrader, and score them all.

    Parameters
    ----------
    bars
        From `load_prices`, or any frame of prices, such as one from yfinance.
    settings
        A `Settings` or the path of a TOML file. Further keyword arguments change single settings.
    strategy
        A `bt.Strategy` of your own, or `"FILE.py:Class"`, to run on the same dates and costs, as `custom`.
    forecasts
        Your own models' forecasts of the next close, by name, each dated by the bar that it was made on.
    progress
        Called with the work done and the work in all, as the networks train.
    """
    files = {"strategy": strategy, "forecasts": forecasts}
    settings = as_settings(
        settings, **changes, **{n: str(f) for n, f in files.items() if isinstance(f, str | Path)}
    )
    bars = as_bars(bars, settings)
    settings = settings_in_force({"": bars}, settings)
    custom = user_strategy(strategy, settings)
    outside = outside_forecasts(None if isinstance(forecasts, str | Path) else forecasts, bars, settings)
    if settings.test_start and bars.index[-1] < pd.Timestamp(settings.test_start):
        raise InputError(
            f"--test-start is {settings.test_start}, but the bars end on {bars.index[-1]:%Y-%m-%d}."
        )
    return Result(trade_forecasts(bars, forecast(bars, settings, progress), outside, custom))


def trade_forecasts(
    bars: pd.DataFrame, forecasts: Forecasts, outside: pd.DataFrame, custom: UserStrategy | None
) -> Run:
    settings, lines, plain, close = forecasts.settings, forecasts.lines, forecasts.no_network, bars["close"]
    first_scored, first_decided = first_bars(pd.concat([lines["forecast"], outside], axis=1), settings)
    opens, name = bars.index[first_decided], bars.attrs.get("name", "prices")

    weights = {
        "lstm": rule_weights(lines["expected_return"], lines["volatility"], settings),
        "raw_sign": sign_weights(lines["raw_return"], settings),
        "no_network": rule_weights(plain["expected_return"], plain["volatility"], settings),
        **baseline_weights(close, settings),
    }
    for model, closes in outside.items():
        returns = np.log(closes / close).where(plain["volatility"].notna())
        weights[str(model)] = rule_weights(returns, plain["volatility"], settings)
    ledgers = {
        key: trade_weights({name: bars}, {name: some}, opens, settings) for key, some in weights.items()
    }
    if custom:
        known = {name: Known(settings, lines.to_numpy())}
        with blamed(settings.strategy):
            ledgers["custom"] = trade({name: bars}, *custom, opens, settings, known)

    return Run(
        bars=bars,
        settings=settings,
        forecasts=forecasts,
        baselines=baseline_forecasts(close, plain["expected_return"], settings),
        outside=outside,
        first_scored=first_scored,
        ledgers=ledgers,
        custom_name=custom.kind.__name__ if custom else None,
    )


def first_bars(models: pd.DataFrame, settings: Settings) -> tuple[int, int]:
    """Positions of the first bar whose forecasts are scored, and of the first that decides an order."""
    ready = np.append(models.notna().all(axis=1), True).argmax()
    tested = models.index.searchsorted(pd.Timestamp(settings.test_start)) if settings.test_start else 0
    first_scored = int(max(ready, tested - settings.horizon))
    if (count := len(models) - settings.horizon - first_scored) < 1:
        raise InputError(
            f"There are {len(models)} bars, which is {1 - count} too few to score a forecast. "
            "Use a longer history, a lower --warm-up, or an earlier --holdout."
        )
    return first_scored, int(max(ready, tested - 1))
