"""The tables of a run."""

from collections.abc import Mapping

import pandas as pd

from ..evaluation.run import BENCHMARK, CUSTOM, Run
from ..evaluation.scores import Scores
from ..trading.ledger import Ledger
from ..wording import moment
from . import columns
from .briefing import at_market
from .records import vintages
from .setting_texts import without_folders
from .text_table import Column, Table, tabulate

MOST_TRADES, MOST_ORDERS = 300, 100


def standings(run: Run, scores: Scores) -> Table:
    """The few figures for the first screen. A run of less than a year has no yearly rate."""
    keys = ("lstm", CUSTOM, run.held, BENCHMARK, "sma_cross", "ema_cross")
    yearly = (run.market.dates[-1] - run.market.opens).days >= 365
    rows = scores.strategies.loc[[key for key in keys if key in run.ledgers]]
    return tabulate(
        rows, "", (columns.RETURN, *[columns.CAGR] * yearly, columns.SHARPE, columns.FALL), run.label
    )


def strategies(run: Run, scores: Scores) -> Table:
    rows = scores.strategies
    intervals = list(zip(rows["sharpe_low"], rows["sharpe_high"], strict=True))
    return tabulate(rows.assign(interval=intervals), "Strategy", columns.STRATEGIES, run.label)


def yearly_returns(run: Run, scores: Scores) -> Table:
    return tabulate(
        scores.yearly_returns[::-1], "Year", [Column(key, run.label(key), "+.1%") for key in run.ledgers]
    )


def trades(run: Run, ledger: Ledger) -> Table:
    """The latest first."""
    rows = ledger.trades.tail(MOST_TRADES)[::-1].set_index("entry_date")
    return tabulate(rows if run.portfolio else rows.drop(columns="ticker"), "Entered", columns.TRADES, moment)


def orders(run: Run, ledger: Ledger) -> Table:
    """Those that filled, the latest first."""
    rows = ledger.fills.tail(MOST_ORDERS)[::-1].set_index("date")
    rows = rows.assign(cost=rows["commission"] + rows["slippage"])
    return tabulate(rows if run.portfolio else rows.drop(columns="ticker"), "Filled", columns.ORDERS, moment)


def holdings(ledger: Ledger, pages: Mapping[str, str]) -> Table:
    """Every ticker that the account has held or would order, the largest holding first."""
    rows = pd.DataFrame(
        {
            "weight": ledger.weights.iloc[-1],
            "shares": ledger.holdings,
            "order": at_market(ledger).groupby("ticker")["size"].sum(),
            "profit": ledger.profits,
            "trades": ledger.trades["ticker"].value_counts(),
        }
    ).dropna(subset=["order", "trades"], how="all")
    rows = rows.fillna({"trades": 0}).sort_values(["weight", "profit"], key=abs, ascending=False)
    return tabulate(rows, "Ticker", columns.HOLDINGS, link=pages.get)


def forecasts(run: Run, scores: Scores) -> Table:
    """The errors of one ticker's models, or how well each ranked many."""
    rows = scores.ranking.scores if run.portfolio else scores.forecast
    periods = {"sma": f" ({run.settings.sma_window})", "ema": f" (decay {run.settings.ema_decay:g})"}
    return tabulate(
        rows if run.settings.temper else rows.drop("lstm_raw"),
        "Model",
        columns.RANKING if run.portfolio else columns.FORECAST,
        lambda key: run.label(key) + periods.get(key, ""),
    )


def spans(scores: Scores) -> Table | None:
    return (
        None
        if scores.spans is None
        else tabulate(scores.spans, "Span", columns.SPANS, columns.SPAN_LABELS.__getitem__)
    )


def volatility(run: Run, scores: Scores) -> Table:
    return tabulate(scores.volatility, "Model", columns.VOLATILITY, run.label)


def yearly_skill(run: Run, scores: Scores) -> Table:
    served = vintages(run)
    rows = scores.yearly_skill.assign(vintage=served.groupby(pd.DatetimeIndex(served.index).year).max())
    return tabulate(rows[::-1].dropna(axis=1, how="all"), "Year", columns.YEARLY_SKILL)


def inputs(run: Run) -> Table | None:
    return (
        None if run.importance is None else tabulate(run.importance, "Input", columns.INPUTS, without_folders)
    )


def screen(rows: pd.DataFrame, pages: Mapping[str, str]) -> Table:
    """The tickers that ran, without the columns that need their own accounts if they had none."""
    rows = rows[rows["status"] != "failed"].dropna(axis=1, how="all")
    as_of = rows["as_of"].mask(rows["status"] == "stale", rows["as_of"] + " (stale)")
    return tabulate(rows.assign(as_of=as_of), "Ticker", columns.SCREEN, link=pages.get)
