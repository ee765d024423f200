"""Score frames as text, for the page and the terminal alike."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import pandas as pd

from ..evaluation import wording
from ..evaluation.performance import DEAREST_BPS
from ..evaluation.run import Run
from ..evaluation.scores import Scores
from ..evaluation.wording import MISSING, amount, counted, label, moment, number


class Column(NamedTuple):
    """`brief` columns are the ones that fit a terminal."""

    title: str
    text: Callable[[pd.Series], str]
    meaning: str
    brief: bool = False


class Row(NamedTuple):
    name: str
    label: str
    cells: list[str]


class Table(NamedTuple):
    corner: str
    columns: Sequence[Column]
    rows: list[Row]


def tabulate(scores: pd.DataFrame, columns: Sequence[Column], label: Callable[[str], str] = label) -> Table:
    rows = [Row(name, label(name), [c.text(row) for c in columns]) for name, row in scores.iterrows()]
    return Table(str(scores.index.name).capitalize(), columns, rows)


def formatted(key: str, form: str) -> Callable[[pd.Series], str]:
    return lambda row: number(row[key], form)


def _amount(key: str) -> Callable[[pd.Series], str]:
    return lambda row: amount(row[key])


def _sharpe_interval(row: pd.Series) -> str:
    low, high = row["sharpe_low"], row["sharpe_high"]
    return MISSING if math.isnan(low) else f"{number(low)} to {number(high)}"


def _break_even(row: pd.Series) -> str:
    bps = row.get("break_even_sharpe_bps", math.nan)
    if math.isnan(bps) or not bps:
        return "no lead" if bps == 0 else MISSING
    return f"{bps:.{1 if bps < 10 else 0}f} bp" if math.isfinite(bps) else f"> {DEAREST_BPS:,} bp"


_VS_NAIVE = Column(
    "vs no-change",
    formatted("rmse_vs_naive", ".4f"),
    "RMSE of log returns over that of no-change. Below 1 is better.",
    brief=True,
)
_RMSE = Column("RMSE", _amount("rmse"), "Root mean squared error of the price.", brief=True)
_MAE = Column("MAE", _amount("mae"), "Mean absolute error of the price.", brief=True)
_MAPE = Column("MAPE", formatted("mape", ".2%"), "Mean of the absolute error over the price.", brief=True)
_HIT_RATE = Column(
    "Hit rate", formatted("hit_rate", ".1%"), "Share of moves whose direction was called.", brief=True
)
_ALWAYS_UP = Column("Always up", formatted("always_up", ".1%"), "The hit rate of always calling a rise.")

FORECAST = (
    _VS_NAIVE,
    _HIT_RATE,
    _ALWAYS_UP,
    Column("Correlation", formatted("correlation", ".3f"), "Of forecast log returns with actual ones."),
    Column("MSE", _amount("mse"), "Mean squared error of the price.", brief=True),
    _RMSE,
    _MAE,
    Column("MAE / price", formatted("mae_over_price", ".2%"), "MAE as a share of the mean price."),
    _MAPE._replace(brief=False),
    Column("R²", formatted("r2", ".4f"), "On prices, where even no-change scores close to 1.", brief=True),
)
SPANS = (
    Column("Bars", formatted("n", ".0f"), "Forecasts scored.", brief=True),
    _VS_NAIVE,
    _RMSE,
    Column("No-change RMSE", _amount("naive_rmse"), "RMSE of no-change on the same bars.", brief=True),
    *(column._replace(brief=False) for column in (_MAE, _MAPE, _HIT_RATE, _ALWAYS_UP)),
)
VOLATILITY = (
    Column("QLIKE", formatted("qlike", ".4f"), "Mean of log variance plus squared return over variance."),
    Column("vs GARCH", formatted("qlike_vs_garch", "+.4f"), "QLIKE less GARCH's. Below 0 is better."),
    Column("Inside 90% band", formatted("coverage", ".1%"), "Share of closes that fell inside the band."),
    Column("Band width", formatted("band_width", ".2%"), "Its mean width, as a log return."),
)
STRATEGIES = (
    Column("Return", formatted("total_return", "+.1%"), "Total return after costs.", brief=True),
    Column("CAGR", formatted("cagr", "+.1%"), "Compound growth a year.", brief=True),
    Column("Sharpe", formatted("sharpe", ".2f"), "Annualised, with no risk-free rate.", brief=True),
    Column("95% interval", _sharpe_interval, "Of the Sharpe ratio, from a block bootstrap."),
    Column("Sortino", formatted("sortino", ".2f"), "Like Sharpe, with only losses counted as risk."),
    Column("Drawdown", formatted("max_drawdown", ".1%"), "Deepest fall from a peak.", brief=True),
    Column("Exposure", formatted("exposure", ".0%"), "Mean share of equity in the market."),
    Column("Turnover", formatted("turnover", ".1f"), "Value traded a year, in multiples of equity."),
    Column("Trades", formatted("trades", ".0f"), "Round trips, counting one still open.", brief=True),
    Column("Costs paid", formatted("costs", ".0f"), "Commission and slippage, in money.", brief=True),
    Column("Break-even", _break_even, "Cost per side at which its Sharpe falls to buy-and-hold's."),
)

_VOLATILITY_LABELS = {"garch": "GJR-GARCH", "ewma": "EWMA"}
SPAN_LABELS = {"train": "Train (in-sample)", "validation": "Validation", "test": "Test"}
NOT_SKILL = (
    "Beating SMA or EMA on price error, or a high R² on prices, is not skill: repeating the last close does "
    "both. Compare with no-change."
)


def volatility_label(name: str) -> str:
    return _VOLATILITY_LABELS.get(name) or label(name)


def score_tables(run: Run, scores: Scores) -> dict[str, Table]:
    """`forecast`, `volatility`, `strategies`, and `spans` if the run has them."""
    periods = {"sma": f" ({run.settings.sma_window})", "ema": f" (decay {run.settings.ema_decay:g})"}
    models = scores.forecast if run.settings.temper else scores.forecast.drop("lstm_raw")
    tables = {
        "forecast": tabulate(models, FORECAST, lambda name: label(name) + periods.get(name, "")),
        "volatility": tabulate(scores.volatility, VOLATILITY, volatility_label),
        "strategies": tabulate(scores.strategies, STRATEGIES, run.label),
    }
    if scores.spans is not None:
        tables["spans"] = tabulate(scores.spans, SPANS, SPAN_LABELS.__getitem__)
    return tables


def captions(run: Run, scores: Scores) -> dict[str, str]:
    """A line each on the `data`, the `forecast` and `strategies` tables, and the `next` forecast."""
    bars, settings, traded = run.bars, run.settings, run.ledgers["lstm"].returns.index
    scored, last = bars.index[run.first_scored + settings.horizon :], run.forecasts.lines.iloc[-1]
    ahead = "the next close" if settings.horizon == 1 else f"the close {settings.horizon} bars ahead"
    close, forecast, lower, upper = (
        amount(price, 5) for price in (bars["close"].iloc[-1], *last[["forecast", "lower", "upper"]])
    )
    trust = f"trust in the network {number(last['trust'])}" if settings.temper else "untempered"
    return {
        "data": f"{counted(len(bars), wording.bar(settings.interval))}, {_span(bars.index)}",
        "forecast": f"{counted(len(scored), 'out-of-sample forecast')} of {ahead}, {_span(scored)}.",
        "strategies": (
            f"{_span(traded)}, from {amount(settings.cash)} in cash. Costs are {wording.costs(settings)}. "
            f"Orders fill {wording.fills(settings, bars['open'].notna().any())}."
        ),
        "next": (
            f"From {close} on {moment(bars.index[-1])}, the forecast of {ahead} is {forecast} "
            f"({number(math.expm1(last['expected_return']), '+.2%')}), with a 90% band of {lower} to "
            f"{upper}. Chance of a rise {number(last['prob_up'], '.0%')}, volatility "
            f"{number(last['volatility'], '.2%')}, {trust}."
        ),
    }


def rejections(scores: pd.DataFrame, label: Callable[[str], str]) -> str:
    """A sentence on the orders that the broker rejected, or nothing."""
    counts = [f"{n:,} for {label(name)}" for name, n in scores["rejected_orders"].items() if n]
    return f"The broker rejected orders: {', '.join(counts)}." if counts else ""


def _span(dates: pd.DatetimeIndex) -> str:
    return f"{moment(dates[0])} to {moment(dates[-1])}"
