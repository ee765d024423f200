"""What a run saves for programs to read: its frames, its summary and its settings, and their text."""

import functools
import json
import math
from collections.abc import Mapping
from dataclasses import asdict
from importlib import metadata
from typing import Any

import numpy as np
import pandas as pd

from ..evaluation.findings import Verdict
from ..evaluation.run import BENCHMARK, Run
from ..evaluation.scores import Scores
from ..evaluation.significance import detectable_correlation
from ..prices import digest, largest_moves
from ..settings import Settings
from ..settings.prices import AS_WRITTEN
from ..storage import folder_name
from ..trading.benchmark import SAVED_AS
from ..trading.costs import COST_SETTINGS
from ..trading.ledger import Ledger
from ..trading.market import Pool
from ..wording import moment
from .csv_text import as_csv, inert
from .folder import SETTINGS_HEADER

FORMAT = 1
EXTERNAL_FILE = "outside.csv"
PACKAGES = (
    "lstm-signals",
    "backtrader",
    "tensorflow",
    "numpy",
    "pandas",
    "scikit-learn",
    "arch",
    "quantstats",
)


def forecast_rows(run: Run) -> pd.DataFrame:
    """A row per bar that has a forecast, with the close that it turned out to describe."""
    close, horizon = run.bars["close"], run.settings.horizon
    outcome = pd.DataFrame({"target_date": close.index, "actual": close}).shift(-horizon)
    rows = pd.concat(
        [close, run.forecasts.lines, run.baselines, outcome, run.other_closes], axis=1, sort=False
    )
    return rows[rows["forecast"].notna()].rename_axis("date")


def return_rows(ledgers: Mapping[str, Ledger]) -> pd.DataFrame:
    return pd.DataFrame({name: ledger.returns for name, ledger in ledgers.items()}).rename_axis("date")


def fill_rows(ledgers: Mapping[str, Ledger]) -> pd.DataFrame:
    rows = pd.concat([ledger.fills.assign(strategy=name) for name, ledger in ledgers.items()])
    return rows.set_index("date")[["strategy", "size", "price", "commission", "slippage", "ticker"]]


def trade_rows(ledgers: Mapping[str, Ledger]) -> pd.DataFrame:
    trades = {name: ledger.trades for name, ledger in ledgers.items()}
    return pd.concat(
        {n: rows for n, rows in trades.items() if len(rows)} or trades, names=["strategy"]
    ).droplevel(1)


def vintages(run: Run) -> pd.Series:
    """The year of the pretrained networks on each date that they served, the latest over the tickers."""
    served = [one.vintages.dropna() for one in run.models["lstm"].values() if one.vintages is not None]
    return (
        pd.concat(served).groupby(level=0).max()
        if served
        else pd.Series(index=run.market.dates[:0], dtype=float)
    )


def vintage_in_use(run: Run) -> int | None:
    year = vintages(run).get(run.market.dates[-1])
    return None if year is None else int(year)


def summary(
    run: Run, scores: Scores, verdict: Verdict, folders: Mapping[str, str] | None = None
) -> dict[str, Any]:
    """`folders` names that of each ticker that has one."""
    settings, dates = run.settings, run.market.scored
    own = _portfolio_summary(run, scores, folders or {}) if run.portfolio else _ticker_summary(run, scores)
    judged = verdict.summary | {"outside": {name: one.summary for name, one in verdict.outside.items()}}
    strategies = scores.strategies.to_dict("index")
    return jsonable(
        {
            "format": FORMAT,
            **own,
            "verdict": judged | own.get("verdict", {}),
            "inputs": {} if run.importance is None else run.importance.to_dict("index"),
            "vintage": vintage_in_use(run),
            "skill_by_year": scores.yearly_skill.to_dict("index"),
            "trading": {
                "start": dates[0],
                "end": dates[-1],
                "periods_per_year": scores.periods_per_year,
                **settings.model_dump(include={"cash", "fill", *COST_SETTINGS}),
                "benchmark": run.labels.get(BENCHMARK),
                "optimistic": settings.fill == "close",
            },
            "strategies": {
                key: row | {"rejections": run.ledgers[key].rejections} for key, row in strategies.items()
            },
            "returns_by_year": scores.yearly_returns.to_dict(),
            "versions": versions(),
        }
    )


def _ticker_summary(run: Run, scores: Scores) -> dict[str, Any]:
    bars, forecast = run.bars, scores.forecast.to_dict("index")
    for name, skill in scores.skills.items():
        forecast[name] = asdict(skill) | forecast[name]
    return {
        "data": {
            "name": bars.attrs.get("name", "prices"),
            "source": bars.attrs.get("source", "a frame"),
            "start": bars.index[0],
            "end": bars.index[-1],
            "bars": len(bars),
            "interval": run.settings.interval,
            "digest": digest(bars),
            "read_with": run.settings.model_dump(mode="json", include=set(AS_WRITTEN), exclude_defaults=True),
            "repairs": bars.attrs.get("repairs", []),
            "stale": bars.attrs.get("stale", False),
            "largest_moves": {moment(date): move for date, move in largest_moves(bars).items()},
        },
        "verdict": {"detectable_correlation": detectable_correlation(scores.skills["lstm"].outcomes)},
        "forecast": forecast,
        "volatility": scores.volatility.to_dict("index"),
        "spans": {} if scores.spans is None else scores.spans.to_dict("index"),
        "next": {
            "date": bars.index[-1],
            "close": bars["close"].iloc[-1],
            "horizon": run.settings.horizon,
            **run.forecasts.lines.iloc[-1],
            "target_weight": run.ledgers["lstm"].targets.iat[-1, 0],
        },
    }


def _portfolio_summary(run: Run, scores: Scores, folders: Mapping[str, str]) -> dict[str, Any]:
    return {
        "tickers": {
            name: {"folder": folders.get(name), "digest": digest(bars)}
            for name, bars in run.market.pool.items()
        },
        "failures": run.failures,
        "pooled": run.settings.pooled,
        "ranking": scores.ranking.scores.to_dict("index"),
        "quantiles": scores.ranking.quantiles.to_dict("index"),
        "next": {
            "date": run.market.dates[-1],
            "target_weight": run.ledgers["lstm"].targets.iloc[-1].to_dict(),
        },
    }


@functools.cache
def versions() -> dict[str, str]:
    found = (next(iter(metadata.distributions(name=name)), None) for name in PACKAGES)
    return {name: one.version if one else "unknown" for name, one in zip(PACKAGES, found, strict=True)}


def inputs_to_repeat(run: Run, settings: Settings, pool: Pool) -> dict[str, bytes]:
    """The files from which `--config settings.toml` repeats the run, offline. `pool` is all it loaded."""
    files = {"settings.toml": settings_to_repeat(run, settings, pool)}
    if run.portfolio:
        files["bars.parquet"] = (
            pd.concat(pool, names=["ticker"]).reset_index().to_parquet(index=False, compression="zstd")
        )
    else:
        files["bars.csv"] = as_csv(run.bars.rename_axis("date"))
    if len(run.external.columns):
        files[EXTERNAL_FILE] = as_csv(run.external.dropna(how="all").rename_axis("date"))
    if BENCHMARK in run.ledgers:
        (bars,) = run.ledgers[BENCHMARK].market.pool.values()
        files[_benchmark_file(run)] = as_csv(bars)
    return files


def settings_to_repeat(run: Run, settings: Settings, pool: Pool, folder: str = "") -> bytes:
    """Tickers that could not be loaded are named, so that they still count as tried."""
    return as_toml(
        settings.replace(
            **AS_WRITTEN,
            csv=[folder + ("bars.parquet" if run.portfolio else "bars.csv")],
            ticker=sorted(run.screen.index) if run.screen is not None and len(pool) < len(run.screen) else (),
            demo=False,
            inputs=settings.inputs if run.portfolio else [inert(name) for name in settings.inputs],
            forecasts=EXTERNAL_FILE if len(run.external.columns) else None,
            benchmark=folder + _benchmark_file(run) if BENCHMARK in run.ledgers else None,
        )
    )


def _benchmark_file(run: Run) -> str:
    return f"{SAVED_AS}{folder_name(run.labels[BENCHMARK])}.csv"


def as_toml(settings: Settings) -> bytes:
    """Settings that can be run from any folder, and that do not save their model again."""
    return encoded(SETTINGS_HEADER + settings.replace(save_model=None).with_absolute_paths().to_toml())


def as_json(value: Any) -> bytes:
    return (json.dumps(jsonable(value), indent=2, allow_nan=False) + "\n").encode()


def encoded(text: str) -> bytes:
    return text.encode(errors="replace")  # a file's name can hold bytes that are not text


def jsonable(value: Any) -> Any:
    """`value` in JSON's own types, with None for a number that is undefined or infinite."""
    if isinstance(value, Mapping):
        return {str(key): jsonable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [jsonable(item) for item in value]
    if isinstance(value, pd.Timestamp):
        return moment(value)
    value = value.item() if isinstance(value, np.generic) else value
    return None if isinstance(value, float) and not math.isfinite(value) else value
