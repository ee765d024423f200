"""The columns of every table, and what each column and row means to a trader."""

import math
from collections.abc import Callable
from typing import Any

import pandas as pd

from ..evaluation.performance import DEAREST_BPS
from ..evaluation.run import BENCHMARK
from ..wording import MISSING, amount, moment, number
from .briefing import money, price, share_count
from .text_table import Column, yes_or_no


def _break_even(bps: float) -> str:
    if math.isnan(bps) or not bps:
        return "no lead" if bps == 0 else MISSING
    return f"{bps:.{1 if bps < 10 else 0}f} bp" if math.isfinite(bps) else f"> {DEAREST_BPS:,} bp"


def _interval(ends: tuple[float, float]) -> str:
    return MISSING if math.isnan(ends[0]) else " to ".join(map(number, ends))


def _gain(value: float) -> str:
    return money(value, "+")


def _order(size: float) -> str:
    return "" if math.isnan(size) else f"{'buy' if size > 0 else 'sell'} {share_count(abs(size))}"


def _or_blank(form: Callable[[Any], str]) -> Callable[[Any], str]:
    return lambda value: "" if pd.isna(value) else form(value)


RETURN = Column("total_return", "Return", "+.1%", "What the account gained in all, after costs.", True)
CAGR = Column("cagr", "Per year", "+.1%", "The same gain as a yearly rate, with compounding (CAGR).", True)
SHARPE = Column(
    "sharpe",
    "Sharpe",
    ".2f",
    "The return for the risk taken: the yearly return above interest on cash, over its volatility.",
    True,
)
FALL = Column(
    "max_drawdown", "Worst fall", ".1%", "The deepest fall from a peak in its value (drawdown).", True
)
STRATEGIES = (
    RETURN,
    CAGR,
    SHARPE,
    Column("interval", "Sharpe range", _interval, "Where the true Sharpe ratio lies, with 95% confidence."),
    Column("sortino", "Sortino", ".2f", "It is like the Sharpe ratio, but counts only losses as risk."),
    FALL,
    Column(
        "exposure",
        "In the market",
        ".0%",
        "The share of the account in positions, long or short, on average.",
    ),
    Column("turnover", "Turnover", ".1f", "How many times it traded its whole value in a year."),
    Column(
        "trades",
        "Trades",
        ".0f",
        "A trade runs from entering a position to leaving it. An open one counts.",
        True,
    ),
    Column(
        "orders", "Orders", ".0f", "The orders that filled, with those that only resized a position.", True
    ),
    Column("costs", "Costs", money, "The money that those orders and any borrowing of shares cost.", True),
    Column(
        "break_even_sharpe_bps",
        "Break-even",
        _break_even,
        "The cost of each order at which its Sharpe ratio would fall to that of simply holding.",
    ),
)
ERROR = Column(
    "rmse_vs_naive",
    "Error ratio",
    ".4f",
    "Its typical error on returns, over that of repeating the last close. Below 1 is better.",
    True,
)
CORRELATION = Column(
    "correlation",
    "Correlation",
    ".3f",
    "How closely returns followed the forecasts: 0 is not at all, 1 exactly.",
)
HITS = (
    Column("hit_rate", "Hit rate", ".1%", "The share of moves whose direction it called right.", True),
    Column(
        "always_up",
        "Always up",
        ".1%",
        "The hit rate of calling a rise every time, which is the one to beat.",
    ),
)
RMSE = Column("rmse", "RMSE", amount, "The root mean squared error: a typical miss, in units of price.", True)
MAE = Column("mae", "MAE", amount, "The mean absolute error: the average miss, in units of price.", True)
MAPE = Column("mape", "MAPE", ".2%", "The average of each miss as a share of its price.")
FORECAST = (
    ERROR,
    *HITS,
    CORRELATION,
    Column("mse", "MSE", amount, "The mean squared error: the average of each miss in price, squared.", True),
    RMSE,
    MAE,
    Column("mae_over_price", "MAE / price", ".2%", "The average miss as a share of the average price."),
    MAPE,
    Column(
        "r2",
        "R²",
        ".4f",
        "The share of the price's variance explained. Any lagging copy scores near 1.",
        True,
    ),
)
COUNT = Column("n", "Forecasts", ".0f", "The number of bars whose forecasts were scored.", True)
NAIVE_RMSE = Column("naive_rmse", "Last close's RMSE", amount, "The RMSE of repeating the last close.", True)
SPANS = (COUNT, ERROR, RMSE, NAIVE_RMSE, *(one._replace(brief=False) for one in (MAE, MAPE, *HITS)))
VOLATILITY = (
    Column("qlike", "Error (QLIKE)", ".4f", "The usual measure of error for volatility. Lower is better."),
    Column("qlike_vs_garch", "Less GARCH's", "+.4f", "Below 0 means that it did better than GARCH."),
    Column("coverage", "Inside its band", ".1%", "The share of closes inside its band. It should be 90%."),
    Column("band_width", "Band width", ".2%", "The band's average width, as a share of the price."),
)
RANK = Column(
    "rank_correlation",
    "Rank correlation",
    ".4f",
    "How well its order of the tickers matched that of their returns: 0 is not at all, and 1 exactly.",
    True,
)
FROM_OPEN = Column(
    "from_open", "From the open", ".4f", "The same with returns from the open, where orders fill.", True
)
RANKING = (
    RANK,
    Column(
        "t",
        "t",
        ".1f",
        "A t-statistic is a figure over its margin of error. Between -2 and 2, it could be luck.",
    ),
    FROM_OPEN,
    Column("t_from_open", "t from the open", ".1f", "The t-statistic of the correlation from the open."),
    Column(
        "t_vs_no_network",
        "t of lead",
        ".1f",
        "The t-statistic of its lead, from the open, over past averages.",
    ),
)
VINTAGE = Column(
    "vintage", "Vintage", _or_blank("{:.0f}".format), "The year of the pretrained networks then in use."
)
YEARLY_SKILL = (COUNT, ERROR, CORRELATION, RANK, FROM_OPEN, VINTAGE)
INPUTS = (
    Column(
        "matters",
        "Mattered",
        yes_or_no,
        "Whether it improved the forecasts by more than luck explains.",
        brief=True,
    ),
    Column(
        "gain",
        "Error saved",
        "+.3%",
        "The share of squared error that it saved, on bars not yet trained on.",
        True,
    ),
    Column(
        "t",
        "t",
        ".1f",
        "That saving over its margin of error. The more inputs are tried, the higher it must be.",
    ),
)
SCREEN = (
    Column(
        "skill",
        "Skill",
        yes_or_no,
        "Whether its forecasts beat luck, given how many tickers were tried.",
        True,
    ),
    Column(
        "p_corrected", "p, corrected", ".3f", "The chance that luck does this well for any of the tickers."
    ),
    Column(
        "p_value", "p alone", ".3f", "The chance that luck does this well, had only this ticker been tried."
    ),
    ERROR,
    Column(
        "sharpe",
        "Strategy Sharpe",
        ".2f",
        "The Sharpe ratio of the LSTM strategy on this ticker alone.",
        True,
    ),
    Column(
        "buy_and_hold_sharpe", "Buy-and-hold Sharpe", ".2f", "The Sharpe ratio of simply holding it.", True
    ),
    Column("as_of", "Last bar", meaning="Stale means that its prices could not be refreshed."),
    Column("close", "Close", price, "The price at that bar's close."),
    Column("expected_return", "Forecast", "+.3%", "The return that is forecast from that close.", True),
    Column("volatility", "Volatility", ".2%", "The size of a typical move over the same time, up or down."),
)
HOLDINGS = (
    Column("weight", "Weight now", ".1%", "Its share of the account at the last close. Below 0 is short."),
    Column("shares", "Shares", share_count, "The shares held at the last close."),
    Column("order", "Next order", _order, "The shares that it would trade next."),
    Column("profit", "Profit", _gain, "The money made on it in the whole run, after costs."),
    Column("trades", "Trades", ".0f", "How many times the account entered it."),
)
TRADES = (
    Column("ticker", "Ticker"),
    Column("side", "Side"),
    Column("profit", "Profit", _gain, "The money made after costs, or so far if it is still open."),
    Column("exit_date", "Left", lambda date: "still open" if pd.isna(date) else moment(date)),
    Column("bars", "Bars held", ".0f"),
    Column("entry_price", "Entry price", price, "The price of the order that opened the position."),
    Column("exit_price", "Exit price", _or_blank(price), "The price of the order that closed it."),
    Column("return", "Price move", "+.1%", "How far the price moved in its favour, from entry to exit."),
)
ORDERS = (
    Column("ticker", "Ticker"),
    Column("size", "Shares", _order),
    Column("price", "Price", price, "The price that it got, after slippage."),
    Column("cost", "Cost", money, "Its commission, fees and slippage."),
    Column("position", "Shares held after", share_count),
)

ROWS = {
    "lstm_raw": "The LSTM's own forecast, before it is pulled towards the long-run average (untempered).",
    "naive": "It forecasts that the price will not change (no-change).",
    "drift": "It adds the average return so far to the last close (drift).",
    "sma": "It forecasts the simple moving average of recent closes.",
    "ema": "It forecasts the exponential moving average, which counts the latest closes most.",
    "garch": "The standard statistical model of volatility.",
    "ewma": "A moving average of recent moves, which counts the latest most.",
    "raw_sign": "It buys whenever the LSTM alone expects a rise, with no regard to trust, risk or costs.",
    "no_network": "The same system with the LSTM taken out. The LSTM gets credit only for the difference.",
    "sma_cross": "It holds while a fast simple moving average of the price is above a slow one.",
    "ema_cross": "The same with exponential moving averages.",
    "buy_and_hold": "It buys on the first day, and never sells.",
    "equal_weight": "It holds every ticker in equal shares, and rebalances as they move apart.",
    BENCHMARK: "The benchmark, bought on the first day and held.",
}
SPAN_LABELS = {"train": "Train (in-sample)", "validation": "Validation", "test": "Test"}
