"""One backtest from top to bottom: prices, forecasts, accounts, and a result that can save itself."""

import copy
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from .errors import InputError
from .evaluation.run import BENCHMARK, CUSTOM, CUSTOM_MODEL, Run, first_scored
from .forecasting.external_forecasts import ExternalForecasts, own_name, read_external_forecasts
from .forecasting.models.external import named
from .forecasting.table import forecast, settings_in_force
from .prices import as_bars
from .progress import Progress
from .reporting.result import Result
from .settings import Settings, SettingsLike, as_settings
from .settings.scopes import EVERYTHING, SOURCES, refuse_unused
from .settings.universe import MANY_ONLY
from .trading.accounts import Models, accounts, open_market
from .trading.benchmark import hold_benchmark, load_benchmark
from .trading.following import follow
from .trading.ledger import Ledger
from .trading.market import Market, Pool
from .trading.replay import replay
from .trading.simulation import trade
from .trading.user_strategy import StrategyChoice, UserStrategy, user_strategy
from .workers import Workers, succeeded

type Forecasters = Mapping[str, Any] | None


def run_backtest(
    bars: pd.DataFrame,
    settings: SettingsLike = None,
    *,
    strategy: StrategyChoice = None,
    forecasts: ExternalForecasts = None,
    forecasters: Forecasters = None,
    progress: Progress | None = None,
    **changes: Any,
) -> Result:
    """Forecast walk-forward, trade the forecasts and the baselines, and score them all.

    Parameters
    ----------
    bars
        From `load_prices`, or any frame of prices, such as one from yfinance.
    settings
        A `Settings` or the path of a TOML file. Further keyword arguments change single settings.
    strategy
        A `bt.Strategy` of your own, or `"FILE.py:Class"`, to run on the same dates and costs, as `custom`.
    forecasts
        Your own models' forecasts of the next close or return, by name, each dated by the bar it was made on.
    forecasters
        Further models by name, such as `{"ridge": Ridge()}`, to refit as the LSTM is and set beside it.
    progress
        Called with the work done and the work in all, as the networks train.
    """
    files = {"strategy": strategy, "forecasts": forecasts}
    settings = as_settings(
        settings, **changes, **{n: str(f) for n, f in files.items() if isinstance(f, str | Path)}
    )
    unused = MANY_ONLY | (SOURCES - {"offline"} if settings.benchmark else SOURCES)
    refuse_unused(changes, EVERYTHING - unused, "A backtest of one ticker's bars")
    bars = as_bars(bars, settings)
    name, settings = bars.attrs.get("name", "prices"), settings_in_force({"": bars}, settings)
    custom, benchmark = user_strategy(strategy, settings, changes), load_benchmark(settings)
    external = read_external_forecasts(
        None if isinstance(forecasts, str | Path) else forecasts, bars, settings
    )
    chosen = model_choices(forecasters, settings)
    if twice := chosen.keys() & external.columns:
        raise InputError(f"{min(twice)!r} names both a forecaster and given forecasts. Rename one.")
    models = {key: {name: forecast(bars, settings, progress, one)} for key, one in chosen.items()}
    return Result(trade_forecasts({name: bars}, models, custom, benchmark, external))


def model_choices(forecasters: Forecasters, settings: Settings) -> dict[str, Any]:
    """Each model by its key: None for the LSTM, and then the user's."""
    return {"lstm": None} | {own_name(name): one for name, one in named(forecasters, settings).items()}


def trade_forecasts(
    pool: Pool,
    models: Models,
    custom: UserStrategy | None = None,
    benchmark: pd.DataFrame | None = None,
    external: pd.DataFrame | None = None,
    screen: Callable[[Market], pd.DataFrame] | None = None,
    workers: Workers | None = None,
) -> Run:
    """Every account: of one ticker, or of a portfolio if there is a way to `screen` its tickers.

    The LSTM's runs in Backtrader, on one of any `workers`, and so does the user's, here. The rest are
    replayed meanwhile, which gives the same fills sooner.
    """
    external = pd.DataFrame() if external is None else external
    market = open_market(pool, models, screen is not None, external)
    if screen is None:
        (ours,) = models["lstm"].values()
        first_scored(external.reindex(market.dates).assign(lstm=ours.lines["forecast"]), market.settings)
    others = accounts(market, models, external)
    labels = {}
    weights, band = (lstm := others.pop("lstm")).weights(), lstm.band
    # A copy, since the market keeps what it computes, and must not change while it is being sent.
    followed = (workers or Workers()).run({"lstm": partial(follow, copy.copy(market), weights, band)})
    ledgers = {key: replay(market, account.weights(), account.band) for key, account in others.items()}
    if custom:
        ledgers[CUSTOM] = traded = trade(market, custom, models["lstm"])
        labels[CUSTOM] = custom.kind.__name__
        own = {**models["lstm"], **traded.own_forecasts}
        if traded.own_forecasts and len({one.settings.horizon for one in own.values()}) == 1:
            models = {**models, CUSTOM_MODEL: own}
    if benchmark is not None:
        ledgers[BENCHMARK], labels[BENCHMARK] = hold_benchmark(benchmark, market), benchmark.attrs["name"]
    table = screen(market) if screen else None
    ledgers = {key: Ledger(market, succeeded(books), weights, band) for key, books in followed} | ledgers
    return Run(market=market, models=models, external=external, ledgers=ledgers, labels=labels, screen=table)
