"""`lstm-signals forecast`: the latest forecast, for a job that runs each evening."""

from __future__ import annotations

import argparse
import contextlib
import json
from typing import Any

import pandas as pd
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ..errors import DownloadError
from ..forecasting.forecasts import Forecasts
from ..forecasting.table import settings_in_force
from ..prices import sources
from ..settings import Settings
from ..trading.simulation import run_account
from ..universe.pool import Failures, forecast_tickers, load_pool, refuse_if_none, refuse_unpooled_model
from ..workers import Workers, open_workers
from .progress import progress_bar, report_failures


def run(settings: Settings, options: argparse.Namespace) -> int:
    loaders, rows = sources(settings), []
    pool, errors = load_pool(loaders, settings)
    if len(loaders) == 1 and not any(isinstance(error, DownloadError) for error in errors.values()):
        refuse_if_none(pool, errors)
    if pool:
        found, untrained = _forecast(pool, settings)
        errors |= untrained
        shares = _portfolio_weights(pool, found) if found and len(loaders) > 1 else {}
        rows = [latest(pool[name], found[name]) | shares.get(name, {}) for name in loaders if name in found]
    failures = {name: str(errors[name]) for name in loaders if name in errors} | {
        str(row["ticker"]): f"no fresh prices; these end on {row['as_of']}. --allow-stale accepts them."
        for row in rows
        if row["stale"] and not options.allow_stale
    }
    if options.json:
        print(json.dumps(rows, indent=2))
    elif rows:
        _print_table(rows)
    return report_failures(failures)


def _forecast(pool: dict[str, pd.DataFrame], settings: Settings) -> tuple[dict[str, Forecasts], Failures]:
    separate = len(pool) > 1 and not settings.pooled
    if separate:
        refuse_unpooled_model(settings)
    with (
        open_workers(settings, len(pool)) if separate else contextlib.nullcontext(Workers()) as workers,
        progress_bar("Training", None if separate else settings.epochs) as progress,
    ):
        return forecast_tickers(pool, settings_in_force(pool, settings), workers, progress)


def _portfolio_weights(
    pool: dict[str, pd.DataFrame], found: dict[str, Forecasts]
) -> dict[str, dict[str, float]]:
    weights = run_account({name: pool[name] for name in found}, found, True).targets.iloc[-1]
    return {name: {"portfolio_weight": weight} for name, weight in weights.to_dict().items()}


def latest(bars: pd.DataFrame, forecasts: Forecasts) -> dict[str, Any]:
    """The last bar's lines, and the weights that the backtest decides on at that bar and the one before."""
    lines = forecasts.lines
    weights = run_account({"": bars}, {"": forecasts}, False).targets[""].reindex(bars.index, fill_value=0.0)
    as_of, last_refit = (
        (moment.date() if bars.index.is_normalized else moment).isoformat()
        for moment in (bars.index[-1], forecasts.refits.index[-1])
    )
    return {
        "ticker": bars.attrs["name"],
        "as_of": as_of,
        "stale": bars.attrs["stale"],
        "close": bars["close"].iloc[-1].item(),
        **lines.iloc[-1].to_dict(),
        "target_weight": weights.iloc[-1].item(),
        "previous_weight": weights.iloc[-2].item(),
        "last_refit": last_refit,
    }


def _print_table(rows: list[dict[str, Any]]) -> None:
    """A column per ticker, and as many tables as the terminal's width calls for."""
    console = Console()
    abreast = max(1, (console.width - 17) // 21)
    for first in range(0, len(rows), abreast):
        table = Table(box=None, show_header=False, pad_edge=False)
        for key in rows[0]:
            table.add_row(
                key, *(Text(_shown(key, row[key]), justify="right") for row in rows[first:][:abreast])
            )
        console.print(table, "")


def _shown(key: str, value: Any) -> str:
    if not isinstance(value, float):
        return {True: "yes", False: "no"}.get(value, value)
    if key in ("close", "forecast", "lower", "upper"):
        return f"{value:,.6g}" if value < 1e6 else f"{value:,.0f}"
    return f"{value:+.3%}" if key.endswith("return") else f"{value:.2%}"
