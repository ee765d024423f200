"""`lstm-signals forecast`: the backtest's last decision, for a job that runs each evening."""

import argparse
import contextlib
import math
from collections.abc import Collection, Mapping
from typing import Any

import pandas as pd
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ..errors import DownloadError, InputError
from ..evening import log
from ..evening.decision import decide
from ..evening.freshness import stale_prices
from ..evening.holdings import Holdings, read_shares
from ..forecasting.forecasts import Forecasts
from ..forecasting.models.external import only
from ..forecasting.table import settings_in_force
from ..prices.loading import Loader
from ..reporting.records import as_json
from ..settings import Settings
from ..settings.scopes import EVERYTHING, OUR_NETWORKS, refuse_unused
from ..settings.universe import MANY_ONLY
from ..trading.user_strategy import user_strategy
from ..universe.pool import Failures, forecast_tickers, load_pool, refuse_if_none, refuse_unpooled_model
from ..wording import counted, legible
from ..workers import Workers, open_workers
from .printing import Printer
from .progress import progress_bar, report_failures, say
from .repairs import noted_sources

_ORDER_KEYS = ("shares", "order", "order_cost", "standing_orders")


def run(settings: Settings, options: argparse.Namespace) -> int:
    loaders, custom = noted_sources(settings), user_strategy(None, settings, vars(options))
    if len(loaders) == 1:
        refuse_unused(vars(options), EVERYTHING - MANY_ONLY, "A forecast of one ticker")
    holdings = _holdings(settings, options, loaders)
    pool, found, errors = load_and_forecast(loaders, settings, options)
    failures = {name: str(errors[name]) for name in loaders if name in errors}
    stale = stale_prices({name: pool[name] for name in found}, settings) if found else {}
    for name, reason in stale.items():
        if not options.allow_stale and (holdings or pool[name].attrs["stale"]):
            failures[name] = f"{reason} --allow-stale accepts them."
        else:
            say(legible(f"Warning: {name}: {reason}"))
    # The other tickers' weights would make up for one that is missing. One that is too new has none anyway.
    if holdings and any(name not in pool or name in {*stale, *holdings.shares.index} for name in failures):
        say("No orders are given, because of the errors below.")
        holdings = None

    decided = decide(pool, found, len(loaders) > 1, custom, holdings) if found else {}
    rows = [
        {"ticker": name, "as_of": None, "stale": name in stale} | decided[name]
        for name in (decided if holdings else loaders)
        if name in decided
    ]
    if options.log and rows:
        added = log.append(options.log, rows, settings, str(next(iter(found.values())).settings.interval))
        say(legible(f"Added {counted(added, 'row')} to {options.log}."))
    if options.json:
        print(as_json(rows).decode(), end="")
    elif rows:
        _print_forecasts(Console(), rows)
        _print_orders(Printer(), rows)
    return report_failures(failures)


def load_and_forecast(
    loaders: Mapping[str, Loader], settings: Settings, options: argparse.Namespace
) -> tuple[dict[str, pd.DataFrame], dict[str, Forecasts], Failures]:
    """The bars that loaded, the forecasts of those that are long enough, and why the rest have none."""
    if (forecaster := only(None, settings)) is not None:
        refuse_unused(vars(options), EVERYTHING - OUR_NETWORKS, "A forecaster of your own")
    pool, errors = load_pool(loaders, settings)
    if len(loaders) == 1 and not any(isinstance(error, DownloadError) for error in errors.values()):
        refuse_if_none(pool, errors)
    if not pool:
        return pool, {}, errors
    separate = len(pool) > 1 and not settings.pooled
    if separate:
        refuse_unpooled_model(settings)
    with (
        open_workers(settings, len(pool)) if separate else contextlib.nullcontext(Workers()) as workers,
        progress_bar("Training", None if separate else settings.epochs) as progress,
    ):
        found, untrained = forecast_tickers(
            pool, settings_in_force(pool, settings), workers, progress, forecaster
        )
    return pool, found, errors | untrained


def _holdings(settings: Settings, options: argparse.Namespace, tickers: Collection[str]) -> Holdings | None:
    if not options.holdings:
        return None
    try:
        cash = float(options.cash)
    except (AttributeError, ValueError):
        cash = math.nan
    if not math.isfinite(cash):
        raise InputError("--holdings needs the account's cash on the command line, as in --cash 2500.50.")
    if settings.strategy and len(tickers) > 1 and not settings.pooled:
        raise InputError(
            "--strategy trades each ticker in an account of its own. For one account, add --pooled."
        )
    return Holdings(read_shares(options.holdings, tickers, settings), cash)


def _print_forecasts(console: Console, rows: list[dict[str, Any]]) -> None:
    """A column per ticker, and as many tables as the terminal's width calls for."""
    keys = [key for key in rows[0] if key not in _ORDER_KEYS]
    abreast = max(1, (console.width - max(map(len, keys))) // 21)
    for first in range(0, len(rows), abreast):
        table = Table(box=None, show_header=False, pad_edge=False)
        for key in keys:
            cells = (legible(_shown(key, row[key])) for row in rows[first:][:abreast])
            table.add_row(key, *(Text(cell, justify="right") for cell in cells))
        console.print(table, "")


def _print_orders(printer: Printer, rows: list[dict[str, Any]]) -> None:
    if orders := [row for row in rows if row.get("order")]:
        printer.paragraph("Orders.", "Place them for the next open, in this order:")
    elif "order" in rows[0]:
        printer.paragraph("No orders.", "The account is close enough to its target.")
    for row in orders:
        trade = f"{_trade(row['order'])} {row['ticker']}"
        value = abs(row["order"]) * row["close"]
        price = _shown("close", row["close"])
        printer.line(f"  {trade} at about {price}, for {value:,.2f} and costs of {row['order_cost']:,.2f}")
    for row in rows:
        for order in row.get("standing_orders", ()):
            size = _trade(order["order"]) if "order" in order else f"{order['weight']:+.1%} of the equity in"
            price = _shown("close", order["price"])
            printer.line(f"  Keep a {order['kind']} order at {price}: {size} {row['ticker']}")


def _trade(shares: float) -> str:
    return f"{'Buy' if shares > 0 else 'Sell'} {abs(shares):,.10g}"


def _shown(key: str, value: Any) -> str:
    if not isinstance(value, float):
        return {True: "yes", False: "no"}.get(value, value)
    if key in ("close", "forecast", "lower", "upper"):
        return f"{value:,.6g}" if value < 1e6 else f"{value:,.0f}"
    return f"{value:+.3%}" if key.endswith("return") else f"{value:.2%}"
