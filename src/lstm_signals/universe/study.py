"""A backtest of many tickers from top to bottom."""

import ctypes
import platform
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow

from ..errors import InputError
from ..evaluation.screen import screen, screen_row
from ..forecasting.models.lstm.process import WORKER
from ..forecasting.table import settings_in_force
from ..progress import Stages, unreported_stage
from ..reporting.result import Result, refuse_unknown_tearsheets
from ..reporting.ticker_folders import SHARE_CHARTS_ABOVE, TickerFolders
from ..settings import Settings, SettingsLike, as_settings
from ..settings.scopes import EVERYTHING, refuse_unused
from ..settings.universe import TIMING_ONLY
from ..study import Forecasters, model_choices, trade_forecasts
from ..trading.benchmark import load_benchmark
from ..trading.market import Market
from ..trading.user_strategy import StrategyChoice, UserStrategy, user_strategy
from ..user_code import UserCode
from ..workers import Workers, open_workers, portable
from .pool import (
    Failures,
    Prices,
    forecast_tickers,
    load_pool,
    refuse_if_none,
    refuse_sources,
    refuse_unpooled_model,
)
from .tickers import TickerRun, run_ticker

MOST_REPORTS = 50
"""With more tickers, each gets its own accounts and folder only on request."""


def run_universe(
    prices: Prices = None,
    settings: SettingsLike = None,
    *,
    strategy: StrategyChoice = None,
    forecasters: Forecasters = None,
    stages: Stages = unreported_stage,
    **changes: Any,
) -> Result:
    """Backtest each ticker, rank them, and trade them together as a portfolio.

    A ticker that fails is listed in the result's `failures`, and does not stop the rest.

    Parameters
    ----------
    prices
        Frames by name, one frame of several tickers, or a list of Yahoo symbols. Default: those that the
        settings name.
    settings
        A `Settings` or the path of a TOML file. Further keyword arguments change single settings.
    strategy
        A `bt.Strategy` of your own, or `"FILE.py:Class"`. With `pooled` it gets all the tickers as named
        feeds. Otherwise it runs on each in turn; as a class, in this process alone.
    forecasters
        Further models by name, such as `{"ridge": Ridge()}`, to refit as the LSTM is and set beside it.
    stages
        Called with the name of each stage, for a context that yields a function of work done and work in all.
    """
    if isinstance(strategy, str | Path):
        changes["strategy"], strategy = strategy, None
    chosen = as_settings(settings, **changes)
    custom = user_strategy(strategy, chosen, changes)
    choices = model_choices(forecasters, chosen)
    _refuse_conflicts(chosen, custom, bool(forecasters))
    refuse_sources(prices, changes, "run_universe")
    pool, failures = load_pool(prices, chosen)
    refuse_if_none(pool, failures)
    settings = portable(settings_in_force(pool, chosen))

    benchmark = load_benchmark(settings)
    own: StrategyChoice = None
    if not settings.pooled and strategy:  # Backtrader's classes do not survive a trip to another process
        own, chosen = strategy, portable(chosen).replace(workers=1)
    elif not settings.pooled and settings.strategy:
        own = UserCode.read(settings.strategy, "--strategy")

    reports = len(pool) <= MOST_REPORTS or settings.ticker_reports or settings.ticker_tearsheets or bool(own)
    if not reports:
        refuse_unused(
            changes, EVERYTHING - TIMING_ONLY, f"Without --ticker-reports, a run of {len(pool)} tickers"
        )

    with open_workers(chosen, len(pool)) as workers:
        given = {name: dict(choices) for name in pool}
        for key, forecaster in choices.items() if settings.pooled else ():
            with stages("Training") as progress:
                pooled, too_short = forecast_tickers(pool, settings, workers, progress, forecaster)
            failures |= too_short
            for name, forecasts in pooled.items():
                given[name][key] = forecasts
        folders = TickerFolders(pool, share_charts=len(pool) > SHARE_CHARTS_ABOVE)
        tasks = {
            name: partial(run_ticker, bars, settings, given[name], own, reports, folders.share_charts)
            for name, bars in pool.items()
            if name not in failures
        }
        place = workers if reports or not settings.pooled else Workers()  # or nothing is worth the trip
        with stages("Tickers") as progress:
            runs, failed = place.collect(tasks, progress, lambda name, run: folders.take(name, run.files))
        refuse_if_none(runs, failures := failures | failed)
        if len(pool) > MOST_REPORTS:
            _release_memory()
        traded = {name: pool[name] for name in runs}
        models = {key: {name: run.forecasts[key] for name, run in runs.items()} for key in choices}
        with stages("Portfolio"):
            run = trade_forecasts(
                traded,
                models,
                custom if settings.pooled else None,
                benchmark,
                screen=partial(_screen, runs, failures),
                workers=workers,
            )
    return Result(run, folders)


def _screen(runs: Mapping[str, TickerRun], failures: Failures, market: Market) -> pd.DataFrame:
    rows = {}
    for name, bars in market.pool.items():
        spreads, _ = market.liquidity(name, len(bars))
        rows[name] = runs[name].row or screen_row(bars, runs[name].forecasts["lstm"], spreads)
    return screen(rows, {name: str(failures[name]) for name in sorted(failures)})


def _refuse_conflicts(settings: Settings, custom: UserStrategy | None, forecasters: bool) -> None:
    if settings.forecasts:
        raise InputError("--forecasts describes one series. Run that ticker alone, or leave it out.")
    if not settings.pooled:
        refuse_unpooled_model(settings)
    if not forecasters:
        refuse_unknown_tearsheets(settings, True, bool(custom))


def _release_memory() -> None:
    """For the accounts: that of TensorFlow, of the files' text, and of the arrays that training has freed."""
    WORKER.stop()
    pyarrow.default_memory_pool().release_unused()
    if platform.libc_ver()[0] == "glibc":  # which keeps small blocks for reuse by the thread that made them
        ctypes.CDLL(None).malloc_trim(0)
