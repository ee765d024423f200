"""Many tickers' own backtests in one table, ranked by a p-value that allows for how many were tried."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..forecasting.forecasts import Forecasts
from ..prices import forward_returns
from ..wording import moment
from .accuracy import hit_rate
from .run import first_scored
from .scores import Scores
from .selection import holm
from .significance import LEVEL
from .skill import measure_skill


def screen_row(
    bars: pd.DataFrame, forecasts: Forecasts, spreads: np.ndarray, scores: Scores | None = None
) -> dict[str, Any]:
    """`scores` are those of the ticker's own backtest. Without one, the columns that need it are NaN."""
    lines, horizon = forecasts.lines, forecasts.settings.horizon
    expected = lines["expected_return"].iloc[first_scored(lines[["forecast"]], forecasts.settings) : -horizon]
    actual = forward_returns(bars["close"], horizon)[expected.index]
    own = dict.fromkeys(
        ("qlike_vs_garch", "total_return", "sharpe", "max_drawdown", "buy_and_hold_sharpe"), math.nan
    )
    skill = measure_skill(
        bars, expected, forecasts.no_network["expected_return"], horizon, pd.Series(spreads, bars.index)
    )
    if scores:
        strategies = scores.strategies
        own |= strategies.loc["lstm", ["total_return", "sharpe", "max_drawdown"]].to_dict()
        own["qlike_vs_garch"] = scores.volatility.at["lstm", "qlike_vs_garch"]
        own["buy_and_hold_sharpe"] = strategies.at["buy_and_hold", "sharpe"]
    return {
        "status": "stale" if bars.attrs.get("stale") else "ok",
        "skill": skill.shown,
        "p_value": skill.p_value,
        "bars": len(bars),
        "rmse_vs_naive": skill.rmse_vs_naive,
        "hit_rate": hit_rate(actual.to_numpy(), expected.to_numpy()),
        **own,
        "as_of": moment(bars.index[-1]),
        "close": bars["close"].iloc[-1],
        **lines.iloc[-1],
    }


def screen(rows: Mapping[str, Mapping[str, Any]], failures: Mapping[str, str]) -> pd.DataFrame:
    """A row per ticker, the strongest evidence first and the failures last. A failure counts as tried."""
    failed = {name: {"status": "failed", "error": reason} for name, reason in failures.items()}
    columns = [*next(iter(rows.values())), "error"]
    table = pd.DataFrame([*rows.values(), *failed.values()], [*rows, *failed], columns).rename_axis("ticker")
    table.insert(2, "p_corrected", holm(table["p_value"], len(table)))
    table["skill"] = table["skill"].eq(True) & (table["p_corrected"] < LEVEL)
    return table.astype({"bars": "Int64"}).sort_values(["p_corrected", "p_value"], kind="stable")
