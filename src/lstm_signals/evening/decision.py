"""What the backtest decides at its last close, and the orders that bring a real account to it."""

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

type Rows = dict[str, dict[str, Any]]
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
    together = custom if portfolio and next(iter(forecasts.values())).settings.pooled else None
    whole = run_account(pool, forecasts, True, together) if portfolio else None
    targets, rows = whole.targets if whole else None, {}
    for name, bars in pool.items():
        own = (
            whole if whole and together else run_account({name: bars}, {name: forecasts[name]}, False, custom)
        )
        row = rows[name] = {
            "as_of": _iso(bars.index[-1], bars),
            "close": bars["close"].iloc[-1].item(),
            **forecasts[name].lines.iloc[-1].to_dict(),
        }
        row["target_weight"], row["previous_weight"] = _last_two(own.targets[name])
        row["last_refit"] = _iso(forecasts[name].refits.index[-1], bars)
        if targets is not None:
            row["portfolio_weight"], row["previous_portfolio_weight"] = _last_two(targets[name])
        if custom:
            row["standing_orders"] = _standing(own, name, holdings)
    return _with_orders(rows, whole or own, holdings) if holdings else rows


def _iso(time: pd.Timestamp, bars: pd.DataFrame) -> str:
    return (time.date() if bars.index.is_normalized else time).isoformat()


def _last_two(weights: pd.Series) -> list[float]:
    """The latest first. Before its first decision, an account holds nothing."""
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
