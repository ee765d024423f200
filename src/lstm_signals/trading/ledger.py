"""What one strategy did with one account."""

from __future__ import annotations

from dataclasses import dataclass

import pandas as pd

FILL_COLUMNS = ("date", "size", "price", "commission", "slippage", "ticker")


@dataclass(frozen=True, kw_only=True)
class Ledger:
    """The record of a Backtrader run, from the first bar traded to the last bar.

    Attributes
    ----------
    equity
        Account value at each close. It can be negative after a short sale.
    returns
        Simple return of each bar after costs, the first from the starting cash. An account that is wiped
        out shows -1, and 0 from then on.
    weights
        Signed value of the positions over equity, at each close.
    fills
        A row per fill. `size` is in signed shares and `price` includes slippage; `commission` and
        `slippage` are money. `ticker` is the feed's name.
    orders
        A row per order, dated by the bar it was decided on: `date`, `ticker`, `size`, `kind`, `limit`.
    trades
        Round trips, counting one that is still open at the end.
    """

    equity: pd.Series
    returns: pd.Series
    weights: pd.Series
    fills: pd.DataFrame
    orders: pd.DataFrame
    trades: int
    rejected_orders: int
