"""What the backtest decides at its last close, and the orders that bring a real account to it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import pandas as pd

from ..errors import InputError
from ..forecasting.forecasts import Forecasts
from ..trading.ledger import Ledger
from ..trading.market import Pool
from ..trading.simulation import run_account
from ..trading.sizing import in_lots
from ..trading.user_strategy import UserStrategy
from .holdings import Holdings

Rows = dict[str, dict[str, Any]]
"""By ticker."""


def decide(
    pool: Pool,
    forecasts: Mapping[str, Forecasts],
    portfolio: bool,
    custom: UserStrategy | None,
    holdings: Holdings | None,
) -> Rows:
    """Each ticker's last lines and weights; with `holdings` its order too, and then sales come first.

    As in a backtest, a `custom` strategy trades a pooled portfolio whole, and otherwise each ticker alone.
    """
    pool = {name: pool[name] for name in forecasts}
    together = portfolio and next(iter(forecasts.values())).settings.pooled
    whole = run_account(pool, forecasts, True, custom if together else None) if portfolio else None
    rows = {}
    for name, bars in pool.items():
        own = (
            whole
            if whole and custom and together
            else run_account({name: bars}, {name: forecasts[name]}, False, custom)
        )
        dates = bars.index[-1], forecasts[name].refits.index[-1]
        as_of, last_refit = (
            (date.date() if bars.index.is_normalized else date).isoformat() for date in dates
        )
        rows[name] = {
            "as_of": as_of,
            "close": bars["close"].iloc[-1].item(),
            **forecasts[name].lines.iloc[-1].to_dict(),
            **dict(zip(("target_weight", "previous_weight"), _last_two(own.targets[name]), strict=True)),
            "last_refit": last_refit,
        }
        if custom:
            rows[name]["standing_orders"] = _standing(own, name, holdings)
    for name, weights in whole.targets.items() if whole else ():
        rows[str(name)] |= zip(
            ("portfolio_weight", "previous_portfolio_weight"), _last_two(weights), strict=True
        )
    return _with_orders(rows, whole or own, holdings) if holdings else rows


def _last_two(weights: pd.Series) -> list[float]:
    return [*weights.iloc[:-3:-1].tolist(), 0.0][:2]


def _with_orders(rows: Rows, ledger: Ledger, holdings: Holdings) -> Rows:
    if (equity := _equity(ledger, holdings)) <= 0:
        raise InputError(
            f"The account is worth {equity:,.2f} at the last close. Check --holdings and --cash."
        )
    orders = ledger.orders_for(*holdings).set_index("ticker")
    return {
        name: rows[name]
        | {
            "shares": float(holdings.shares.get(name, 0)),
            "order": float(orders["size"].get(name, 0)),
            "order_cost": float(orders["cost"].get(name, 0)),
        }
        for name in dict.fromkeys([*orders.index, *rows])
    }


def _standing(ledger: Ledger, name: str, holdings: Holdings | None) -> list[dict[str, Any]]:
    """A strategy's limit and stop orders that are still open. One that exits is sized from the position."""
    pending, market, held = ledger.pending, ledger.market, ledger.holdings[name]
    waiting = pending[(pending["ticker"] == name) & ~pending["kind"].isin(["Market", "Close"])]
    equity = _equity(ledger, Holdings(ledger.holdings, ledger.balance))
    orders = []
    for kind, price, size in zip(waiting["kind"], waiting["limit"], waiting["size"], strict=True):
        orders.append(
            {"kind": kind, "price": price, "weight": size * market.pool[name]["close"].iloc[-1] / equity}
        )
        if holdings:
            ordered = ledger.orders_for(*holdings).set_index("ticker")["size"].get(name, 0)
            ours = holdings.shares.get(name, 0) + ordered
            scale = max(ours / held, 0) if size * held < 0 else _equity(ledger, holdings) / equity
            orders[-1]["order"] = in_lots(size * scale, market.costs.lot)
    return orders


def _equity(ledger: Ledger, holdings: Holdings) -> float:
    shares = holdings.shares.reindex(ledger.market.tickers, fill_value=0)
    return holdings.cash + float(shares.to_numpy(float) @ ledger.market.marks[-1])
