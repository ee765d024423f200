"""`lstm-signals forecast`: the latest forecast, for a job that runs each evening."""

from __future__ import annotations

import argparse
import json
from typing import Any

import pandas as pd
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ..errors import DownloadError, LSTMSignalsError
from ..forecasting.record import Forecasts
from ..forecasting.table import forecast
from ..prices import sources
from ..settings import Settings
from ..trading.rule import rule_weights
from .progress import progress_bar, say


def run(settings: Settings, options: argparse.Namespace) -> int:
    loaders, rows, failures = sources(settings), [], []
    with progress_bar("Training", settings.epochs) as progress:
        for name, load in loaders.items():
            try:
                bars = load()
                rows.append(latest(bars, forecast(bars, settings, progress)))
            except LSTMSignalsError as error:
                if len(loaders) == 1 and not isinstance(error, DownloadError):
                    raise
                failures.append(f"{name}: {error}")
    failures += [
        f"{row['ticker']}: no fresh prices; these end on {row['as_of']}. --allow-stale accepts them."
        for row in rows
        if row["stale"] and not options.allow_stale
    ]
    if options.json:
        print(json.dumps(rows, indent=2))
    elif rows:
        _print_table(rows)
    for failure in failures:
        say(f"Error: {failure}")
    return 3 if failures else 0


def latest(bars: pd.DataFrame, forecasts: Forecasts) -> dict[str, Any]:
    """The last bar's lines, and the weights that the backtest decides on at that bar and the one before."""
    lines = forecasts.lines
    weights = rule_weights(lines["expected_return"], lines["volatility"], forecasts.settings)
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
