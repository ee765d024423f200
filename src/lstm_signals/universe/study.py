"""A backtest of many tickers from top to bottom."""

from __future__ import annotations

import contextlib
import gc
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..evaluation.performance import periods_per_year, strategy_scores
from ..evaluation.portfolio import ACCOUNTS, Portfolio
from ..evaluation.screen import screen
from ..forecasting.engine import Progress
from ..forecasting.forecasts import Forecasts
from ..forecasting.models.lstm.process import WORKER
from ..forecasting.table import settings_in_force
from ..reporting import tearsheet
from ..reporting.overview import SHARE_CHARTS_ABOVE
from ..reporting.universe import Spool, UniverseResult
from ..settings import Settings, SettingsLike, as_settings
from ..trading.ledger import Ledger
from ..trading.simulation import Pool
from ..trading.user_strategy import Choice, UserStrategy, user_strategy
from ..workers import Workers, open_workers, portable
from .accounts import Signals, at_next_open, rank_signals, trade_account, trade_custom
from .pool import Prices, collect, forecast_tickers, load_pool, refuse_if_none, refuse_unpooled_model
from .tickers import StrategyFile, run_ticker

Stages = Callable[[str], contextlib.AbstractContextManager[Progress | None]]
LARGE_POOL_BARS = 300_000


def run_universe(
    prices: Prices = None,
    settings: SettingsLike = None,
    *,
    strategy: Choice = None,
    stages: Stages = lambda stage: contextlib.nullcontext(),
    **changes: Any,
) -> UniverseResult:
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
    stages
        Called with the name of each stage, for a context that yields a function of work done and work in all.
    """
    if isinstance(strategy, str | Path):
        changes["strategy"], strategy = strategy, None
    chosen = as_settings(settings, **changes)
    custom = user_strategy(strategy, chosen)
    _refuse_conflicts(chosen, custom)
    pool, failures = load_pool(prices, chosen)
    refuse_if_none(pool, failures)
    settings = portable(settings_in_force(pool, chosen))

    own: StrategyFile | UserStrategy | None = None
    if not settings.pooled and strategy:  # Backtrader's classes do not survive a trip to another process
        own, chosen = custom, portable(chosen).replace(workers=1)
    elif not settings.pooled and settings.strategy:
        own = StrategyFile.read(settings.strategy)

    with open_workers(chosen, len(pool)) as workers:
        pooled: Mapping[str, Forecasts] = {}
        if settings.pooled:
            with stages("Training") as progress:
                pooled, too_short = forecast_tickers(pool, settings, workers, progress)
            failures |= too_short
        spool, share_charts = Spool(), len(pool) > SHARE_CHARTS_ABOVE
        tasks = {
            name: partial(run_ticker, bars, settings, pooled.get(name), own, share_charts)
            for name, bars in pool.items()
            if name not in failures
        }
        with stages("Tickers") as progress:
            runs, failed = collect(workers, tasks, progress, lambda name, run: spool.take(name, run.files))
        failures |= failed
        refuse_if_none(runs, failures)
        forecasts = {name: run.forecasts for name, run in runs.items()}
        with stages("Portfolio") as progress:
            traded = {name: pool[name] for name in runs}
            portfolio = _portfolio(traded, forecasts, custom if settings.pooled else None, workers, progress)

    reasons = {name: str(failures[name]) for name in sorted(failures)}
    table = screen({name: run.row for name, run in runs.items()}, reasons)
    return UniverseResult(settings, pool, forecasts, table, portfolio, spool, share_charts)


def _portfolio(
    pool: Pool,
    forecasts: Mapping[str, Forecasts],
    custom: UserStrategy | None,
    workers: Workers,
    progress: Progress | None,
) -> Portfolio:
    signals, settings = Signals.of(forecasts), next(iter(forecasts.values())).settings
    _make_room(pool)
    own = {"custom": trade_custom(custom, pool, forecasts, signals, settings)} if custom else {}
    tasks: dict[str, Callable[[], Any]] = {
        name: partial(_account, name, pool, signals, settings) for name in ACCOUNTS
    }
    tasks["ranking"] = partial(rank_signals, pool, signals, settings)
    results, failures = collect(workers, tasks, progress)
    if failures:
        raise next(iter(failures.values()))
    ranking, ledgers = results.pop("ranking"), results | own
    periods = periods_per_year(ledgers["lstm"].returns.index, settings.interval)
    return Portfolio(
        settings=at_next_open(settings),
        ledgers=ledgers,
        strategies=workers.call(partial(strategy_scores, ledgers, settings.cash, periods)),
        periods_per_year=periods,
        ranking=ranking,
        all_ready=signals.expected_return.notna().idxmax().max(),
        custom_name=custom.kind.__name__ if custom else None,
    )


def _account(name: str, pool: Pool, signals: Signals, settings: Settings) -> Ledger:
    _make_room(pool)
    return trade_account(name, pool, signals, settings)


def _make_room(pool: Pool) -> None:
    """A large account needs the memory that TensorFlow, and the cycles of the account before it, hold."""
    if sum(map(len, pool.values())) > LARGE_POOL_BARS:
        WORKER.stop()
        gc.collect()


def _refuse_conflicts(settings: Settings, custom: UserStrategy | None) -> None:
    if settings.forecasts:
        raise InputError("--forecasts describes one series. Run that ticker alone, or leave it out.")
    if not settings.pooled:
        refuse_unpooled_model(settings)
    tearsheet.file_names(settings, (*ACCOUNTS, *["custom"] * bool(custom)))
