"""Many tickers' own backtests in one table, ranked by a p-value that allows for how many were tried."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import pandas as pd

from .run import Run
from .scores import Scores
from .selection import holm
from .significance import LEVEL
from .verdict import Verdict
from .wording import moment


def screen_row(run: Run, scores: Scores, verdict: Verdict) -> dict[str, Any]:
    strategies, bars = scores.strategies, run.bars
    return {
        "status": "stale" if bars.attrs.get("stale") else "ok",
        "skill": verdict.skill,
        "p_value": verdict.p_value,
        "bars": len(bars),
        **scores.forecast.loc["lstm", ["rmse_vs_naive", "hit_rate"]],
        "qlike_vs_garch": scores.volatility.at["lstm", "qlike_vs_garch"],
        **strategies.loc["lstm", ["total_return", "sharpe", "max_drawdown"]],
        "buy_and_hold_sharpe": strategies.at["buy_and_hold", "sharpe"],
        "as_of": moment(bars.index[-1]),
        "close": bars["close"].iloc[-1],
        **run.forecasts.lines.iloc[-1],
    }


def screen(rows: Mapping[str, Mapping[str, Any]], failures: Mapping[str, str]) -> pd.DataFrame:
    """A row per ticker, the strongest evidence first and the failures last. A failure counts as tried."""
    failed = {name: {"status": "failed", "error": reason} for name, reason in failures.items()}
    columns = [*next(iter(rows.values())), "error"]
    table = pd.DataFrame([*rows.values(), *failed.values()], [*rows, *failed], columns).rename_axis("ticker")
    table.insert(2, "p_corrected", holm(table["p_value"], len(table)))
    table["skill"] = table["skill"].eq(True) & (table["p_corrected"] < LEVEL)
    return table.astype({"bars": "Int64"}).sort_values(["p_corrected", "p_value"], kind="stable")
