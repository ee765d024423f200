"""What each strategy earned, at what risk and cost. The risk-free rate is zero."""

from __future__ import annotations

import bisect
import math
from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd

from .. import intervals
from ..trading.ledger import Ledger
from .significance import FEWEST_OUTCOMES, LEVEL, ROUNDING, sharpe_draws

BENCHMARK = "buy_and_hold"
DEAREST_BPS = 1000


def periods_per_year(dates: pd.DatetimeIndex, interval: str | None) -> int:
    """12 months, 52 weeks, and 252 days or 365 if the market never closes, times a usual day's bars."""
    if interval in ("1wk", "1mo"):
        return 52 if interval == "1wk" else 12
    days, counts = np.unique(dates.to_numpy("datetime64[D]"), return_counts=True)
    span = int((days[-1] - days[0]).astype(int)) + 1
    every_day = len(days) > 0.9 * span and (~np.is_busday(days)).sum() >= 2
    if not intervals.is_intraday(interval or "1d"):
        return 365 if every_day else 252
    whole_days = counts[1:-1] if len(counts) > 2 else counts.max()
    return round((365 if every_day else 252) * float(np.median(whole_days)))


def sharpe(returns: np.ndarray, periods: float = 1) -> float:
    spread = returns.std(ddof=1) if len(returns) > 1 else 0
    return float(returns.mean() / spread * math.sqrt(periods)) if spread > ROUNDING else math.nan


def drawdown(returns: pd.Series) -> pd.Series:
    """The fall from the highest close so far, or from the starting cash: 0 to -1."""
    growth = (1 + returns).cumprod()
    return growth / growth.cummax().clip(lower=1) - 1


def performance(ledger: Ledger, cash: float, periods: float) -> dict[str, float]:
    """One account's statistics. Shares are fractions; what is undefined is NaN."""
    returns = ledger.returns.to_numpy()
    growth, years = np.prod(1 + returns), len(returns) / periods
    downside = math.sqrt(np.mean(np.minimum(returns, 0) ** 2))
    with np.errstate(over="ignore"):
        cagr = growth ** (1 / years) - 1
    return {
        "total_return": growth - 1,
        "cagr": cagr,
        "sharpe": sharpe(returns, periods),
        "sortino": returns.mean() / downside * math.sqrt(periods) if downside else math.nan,
        "max_drawdown": drawdown(ledger.returns).min(),
        "exposure": ledger.weights.abs().mean(),
        "turnover": _per_bar(ledger, cash)[0].sum() / years,
        "trades": ledger.trades,
        "costs": ledger.fills["commission"].sum() + ledger.fills["slippage"].sum(),
        "rejected_orders": ledger.rejected_orders,
    }


def strategy_scores(ledgers: Mapping[str, Ledger], cash: float, periods: float) -> pd.DataFrame:
    """A row per ledger: `performance`, 95% intervals, and leads over `buy_and_hold` and `no_network`."""
    rows = {name: performance(ledger, cash, periods) for name, ledger in ledgers.items()}
    scores = pd.DataFrame.from_dict(rows, orient="index").rename_axis("strategy")
    returns = np.column_stack([ledger.returns for ledger in ledgers.values()])
    draws = pd.DataFrame(sharpe_draws(returns) * math.sqrt(periods), columns=scores.index)
    enough = len(returns) >= FEWEST_OUTCOMES

    def add(key: str, estimate: pd.Series, resampled: pd.DataFrame) -> None:
        scores[key] = estimate
        for edge, share in (("low", LEVEL / 2), ("high", 1 - LEVEL / 2)):
            scores[f"{key}_{edge}"] = resampled.quantile(share).where(estimate.notna() & enough)

    add("sharpe", scores["sharpe"], draws)
    for rival in (name for name in (BENCHMARK, "no_network") if name in ledgers):
        lead = scores["sharpe"] - scores.at[rival, "sharpe"]
        add(f"sharpe_vs_{rival}", lead.drop(rival).reindex(scores.index), draws.sub(draws[rival], axis=0))
    if BENCHMARK in ledgers:
        for key, measure in (("sharpe", sharpe), ("return", lambda returns: np.prod(1 + returns))):
            scores[f"break_even_{key}_bps"] = {
                name: break_even_bps(ledger, ledgers[BENCHMARK], cash, measure)
                for name, ledger in ledgers.items()
                if name != BENCHMARK
            }
    return scores


def break_even_bps(
    ledger: Ledger, benchmark: Ledger, cash: float, measure: Callable[[np.ndarray], float]
) -> float:
    """The cost per side at which the same trades stop leading the benchmark by `measure` of their returns.

    0 if they do not lead even when trading is free, and infinite if they still lead at `DEAREST_BPS`.
    """
    accounts = [(one.returns.to_numpy(), *_per_bar(one, cash)) for one in (ledger, benchmark)]

    def lead(bps: float) -> float:
        ours, theirs = (
            measure(np.where(net > -1, net + paid - traded * bps / 1e4, -1).clip(min=-1))
            for net, traded, paid in accounts
        )
        return float(np.nan_to_num(ours - theirs))

    if ledger.fills.empty:
        return math.nan
    if lead(0) <= 1e-9:
        return 0.0
    # Doubling finds the first crossing: at ruinous costs a Sharpe ratio can turn back up.
    above = next((bps for bps in DEAREST_BPS / 2 ** np.arange(8, -1, -1) if lead(bps) <= 0), None)
    if above is None:
        return math.inf
    costs = np.linspace(0, above, 4097)
    return costs[bisect.bisect_left(costs, True, key=lambda bps: lead(bps) <= 0)]


def _per_bar(ledger: Ledger, cash: float) -> tuple[np.ndarray, np.ndarray]:
    """The value traded and the costs paid on each bar, as shares of the equity before it."""
    fills, before = ledger.fills, ledger.equity.shift(fill_value=cash).to_numpy()
    places = ledger.equity.index.searchsorted(fills["date"]).clip(max=len(before) - 1)
    traded, paid = (
        np.bincount(places, money, len(before)) / np.where(before > 0, before, np.inf)
        for money in (fills["size"].abs() * fills["price"], fills["commission"] + fills["slippage"])
    )
    return traded, paid
