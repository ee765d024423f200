"""Loading many series, and forecasting them, so that one bad series does not stop the rest."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

import pandas as pd

from .. import intervals
from ..errors import InputError, LSTMSignalsError
from ..forecasting.forecasts import Forecasts
from ..forecasting.table import forecast, forecast_pool
from ..prices import RateLimitError, as_bars, sources, split_frame, times_of
from ..prices.loading import Loader
from ..progress import Progress
from ..settings import Settings
from ..settings.scopes import EVERYTHING, refuse_unused
from ..wording import legible
from ..workers import Workers

type Prices = Mapping[str, pd.DataFrame | pd.Series | Loader] | pd.DataFrame | Iterable[str] | None
type Failures = dict[str, LSTMSignalsError]


def load_pool(prices: Prices, settings: Settings) -> tuple[dict[str, pd.DataFrame], Failures]:
    """The bars of each series, in order of name so that the order given changes nothing, and what failed."""
    loaders = _loaders(prices, settings)
    pool, failures = Workers().collect({name: loaders[name] for name in sorted(loaders)})
    for error in failures.values():
        if isinstance(error, RateLimitError):  # or the portfolio would be of the tickers that came first
            raise error
    spacing = {
        name: settings.interval or intervals.infer_interval(times_of(bars.index))
        for name, bars in pool.items()
    }
    for name, reason in intervals.odd_ones_out(spacing).items():
        del pool[name]
        failures[name] = InputError(f"{reason} Give the longer one as --interval.")
    return pool, failures


def forecast_tickers(
    pool: Mapping[str, pd.DataFrame],
    settings: Settings,
    workers: Workers,
    progress: Progress | None = None,
    forecaster: Any = None,
) -> tuple[dict[str, Forecasts], Failures]:
    """One model for the pool, trained in this process, or one for each series, on the workers."""
    if not (settings.pooled or len(pool) == 1):
        tasks = {name: partial(forecast, bars, settings, None, forecaster) for name, bars in pool.items()}
        return workers.collect(tasks, progress)
    found = forecast_pool(pool, settings, progress, forecaster, workers)
    short = [name for name, forecasts in found.items() if forecasts.lines["forecast"].isna().all()]
    message = "Its {} bars end before a first forecast. Use a longer history or lower --warm-up."
    return (
        {name: forecasts for name, forecasts in found.items() if name not in short},
        {name: InputError(message.format(len(pool[name]))) for name in short},
    )


def refuse_if_none(survivors: Mapping[str, object], failures: Failures) -> None:
    if survivors:
        return
    if not failures:
        raise InputError("There are no prices to load. Give at least one ticker.")
    first = failures[name := min(failures)]
    raise first if len(failures) == 1 else type(first)(f"All {len(failures)} tickers failed. {name}: {first}")


def refuse_sources(prices: Prices, given: Iterable[str], user: str) -> None:
    """Settings that say where prices come from, beside prices that are already there."""
    if isinstance(prices, pd.DataFrame | pd.Series | Mapping):
        refuse_unused(given, EVERYTHING - {"csv", "demo"}, f"Given its prices, {user}")


def refuse_unpooled_model(settings: Settings) -> None:
    if settings.save_model:
        raise InputError("--save-model writes one model, and each ticker has its own. Add --pooled.")
    if settings.model and settings.scheduler:
        raise InputError("--model names a folder that a cluster may not have. Leave out --scheduler.")


def _loaders(prices: Prices, settings: Settings) -> dict[str, Loader]:
    if isinstance(prices, pd.DataFrame | pd.Series):
        return split_frame(prices, settings)
    if not isinstance(prices, Mapping):
        return sources(settings if prices is None else settings.replace(ticker=prices))
    loaders = {
        legible(str(name)): partial(_named, legible(str(name)), one, settings) for name, one in prices.items()
    }
    if len({name.strip().upper() for name in loaders} - {""}) < len(prices):
        raise InputError("Each series needs a name of its own, and case does not tell two names apart.")
    return dict(loaders)


def _named(name: str, prices: pd.DataFrame | pd.Series | Loader, settings: Settings) -> pd.DataFrame:
    if not (callable(prices) or isinstance(prices, pd.DataFrame | pd.Series)):
        raise InputError(f"It is a {type(prices).__name__}; it must be a frame of prices.")
    bars = prices() if callable(prices) else as_bars(prices, settings)
    bars.attrs = bars.attrs | {"name": name}
    return bars
