"""What each strategy earned, at what risk and cost. The risk-free rate is the interest on cash."""

import bisect
import math
from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd

from ..intervals import DAYS_A_YEAR
from ..trading.ledger import Ledger
from .significance import FEWEST_OUTCOMES, LEVEL, ROUNDING, sharpe_draws

DEAREST_BPS = 1000


def periods_per_year(dates: pd.DatetimeIndex, interval: str | None) -> int:
    """Bars in a year: the usual count if the dates bear it out, or else the count that they show.

    The usual one is 12 months, 52 weeks, or a usual day's bars times 252, or 365 if the market never closes.
    """
    days, counts = np.unique(dates.to_numpy("datetime64[D]"), return_counts=True)
    span = int((days[-1] - days[0]).astype(int)) + 1
    if interval in ("1wk", "1mo"):
        usual, slack = 52 if interval == "1wk" else 12, 1.5
    else:
        every_day = len(days) > 0.9 * span and (~np.is_busday(days)).sum() >= 2
        a_day = float(np.median(counts[1:-1] if len(counts) > 2 else counts.max()))
        usual, slack = round((365 if every_day else 252) * a_day), 4 * a_day
    expected = usual * span / DAYS_A_YEAR
    if abs(len(dates) - expected) <= 0.04 * expected + slack:  # exchanges differ that much in their holidays
        return usual
    return max(1, round((len(dates) - 1) * DAYS_A_YEAR / span))


def sharpe(returns: np.ndarray, periods: float = 1) -> float:
    spread = returns.std(ddof=1) if len(returns) > 1 else 0
    return float(returns.mean() / spread * math.sqrt(periods)) if spread > ROUNDING else math.nan


def drawdown(returns: pd.Series) -> pd.Series:
    """The fall from the highest close so far, or from the starting cash: 0 to -1."""
    growth = (1 + returns).cumprod()
    return growth / growth.cummax().clip(lower=1) - 1


def excess_returns(ledger: Ledger, periods: float) -> np.ndarray:
    """Over the risk-free rate. All zero for an account that never traded, which has no Sharpe ratio."""
    return (ledger.returns.to_numpy() - ledger.market.costs.risk_free(periods)) * (not ledger.fills.empty)


def performance(ledger: Ledger, periods: float) -> dict[str, float]:
    """One account's statistics. Shares are fractions; what is undefined is NaN."""
    returns, excess, fills = ledger.returns.to_numpy(), excess_returns(ledger, periods), ledger.fills
    growth, years = np.prod(1 + returns), len(returns) / periods
    downside = math.sqrt(np.mean(np.minimum(excess, 0) ** 2))
    with np.errstate(over="ignore"):
        cagr = growth ** (1 / years) - 1
    return {
        "total_return": growth - 1,
        "cagr": cagr,
        "sharpe": sharpe(excess, periods),
        "sortino": excess.mean() / downside * math.sqrt(periods) if downside else math.nan,
        "max_drawdown": drawdown(ledger.returns).min(),
        "exposure": ledger.exposure.mean(),
        "turnover": _per_bar(ledger)[0].sum() / years,
        "trades": len(ledger.trades),
        "orders": len(fills),
        "costs": fills["commission"].sum() + fills["slippage"].sum() + ledger.carry["borrowing"].sum(),
        "interest": ledger.carry["interest"].sum(),
        "rejected_orders": sum(ledger.rejections.values()),
        "beyond_volume": ledger.beyond_volume,
    }


def yearly_returns(ledgers: Mapping[str, Ledger]) -> pd.DataFrame:
    returns = pd.DataFrame({name: ledger.returns for name, ledger in ledgers.items()})
    return (1 + returns).groupby(pd.DatetimeIndex(returns.index).year.rename("year")).prod() - 1


def strategy_scores(ledgers: Mapping[str, Ledger], periods: float, held: str) -> pd.DataFrame:
    """A row per ledger: `performance`, 95% intervals, and leads over `held` and `no_network`."""
    rows = {name: performance(ledger, periods) for name, ledger in ledgers.items()}
    scores = pd.DataFrame.from_dict(rows, orient="index").rename_axis("strategy")
    returns = np.column_stack([excess_returns(ledger, periods) for ledger in ledgers.values()])
    draws = pd.DataFrame(sharpe_draws(returns) * math.sqrt(periods), columns=scores.index)
    enough = len(returns) >= FEWEST_OUTCOMES

    def add(key: str, estimate: pd.Series, resampled: pd.DataFrame) -> None:
        scores[key] = estimate
        for edge, share in (("low", LEVEL / 2), ("high", 1 - LEVEL / 2)):
            scores[f"{key}_{edge}"] = resampled.quantile(share).where(estimate.notna() & enough)

    add("sharpe", scores["sharpe"], draws)
    for rival in (name for name in (held, "no_network") if name in ledgers):
        lead = scores["sharpe"] - scores.at[rival, "sharpe"]
        add(f"sharpe_vs_{rival}", lead.drop(rival).reindex(scores.index), draws.sub(draws[rival], axis=0))
    risk_free = ledgers[held].market.costs.risk_free(periods)
    measures = {"sharpe": lambda net: sharpe(net - risk_free), "return": lambda net: np.prod(1 + net)}
    for key, measure in measures.items():
        others = (name for name in ledgers if name != held)
        scores[f"break_even_{key}_bps"] = {
            n: break_even_bps(ledgers[n], ledgers[held], measure) for n in others
        }
    return scores


def break_even_bps(ledger: Ledger, benchmark: Ledger, measure: Callable[[np.ndarray], float]) -> float:
    """The cost per side at which the same trades stop leading the benchmark by `measure` of their returns.

    0 if they do not lead even when trading is free, and infinite if they still lead at `DEAREST_BPS`.
    """
    accounts = [(one.returns.to_numpy(), *_per_bar(one)) for one in (ledger, benchmark)]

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


def _per_bar(ledger: Ledger) -> tuple[np.ndarray, np.ndarray]:
    """The value traded and the costs paid on each bar, as shares of the equity before it."""
    fills, before = ledger.fills, ledger.equity.shift(fill_value=ledger.cash).to_numpy()
    places = ledger.equity.index.searchsorted(fills["date"]).clip(max=len(before) - 1)
    traded, paid = (
        np.bincount(places, money, len(before)) / np.where(before > 0, before, np.inf)
        for money in (fills["size"].abs() * fills["price"], fills["commission"] + fills["slippage"])
    )
    return traded, paid
