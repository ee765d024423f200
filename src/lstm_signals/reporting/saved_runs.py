"""A run folder of any format, read back as an experiment: what was tried, and what it returned."""

from __future__ import annotations

import contextlib
import json
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from ..errors import InputError
from ..evaluation.run import CUSTOM
from ..wording import legible
from . import folder as run_folder

NOT_TRIED = {
    *("html", "tearsheets", "ticker_tearsheets", "ticker_reports", "cache", "workers", "scheduler"),
    *("csv", "ticker", "offline"),
}
"""Settings that change no result, and those that say only where the prices came from."""
_DAMAGE = (ValueError, KeyError, TypeError, AttributeError)


@dataclass(frozen=True, kw_only=True)
class SavedRun:
    """`returns` has `lstm`, `custom` if the run had it, and as `held` buy-and-hold or equal weight."""

    folder: Path
    settings: dict[str, Any]
    returns: pd.DataFrame
    held: str
    cash_rate: float
    periods_per_year: int
    skill: bool

    @classmethod
    def read(cls, folder: Path) -> SavedRun:
        try:
            files = _settings_files(folder)
            summary = json.loads(files["summary.json"])
            returns = pd.read_csv(folder / "returns.csv", index_col="date").astype(float)
            returns = returns.set_axis(pd.to_datetime(returns.index, format="ISO8601")).dropna().sort_index()
            held = "equal_weight" if "tickers" in summary else "buy_and_hold"
            return cls(
                folder=folder,
                settings=experiment(files),
                returns=returns.filter([CUSTOM]).assign(lstm=returns["lstm"], held=returns[held]),
                held=held,
                cash_rate=float(summary["trading"].get("cash_rate", 0)),
                periods_per_year=int(summary["trading"]["periods_per_year"]),
                skill=bool(summary["verdict"]["skill"]),
            )
        except OSError as error:
            reason = f"cannot read {Path(str(error.filename)).name}: {error.strerror}"
        except _DAMAGE:
            reason = "its files are damaged"
        raise InputError(
            f"{legible(str(folder))} is not the folder of a backtest ({reason}). "
            "Name folders that lstm-signals backtest wrote."
        )


def keep_if_other(folder: Path, files: Mapping[str, bytes]) -> Path | None:
    """Before `files` replace the run in `folder`, copy it if it had other settings. Returns the copy."""
    if not (folder / run_folder.MANIFEST).is_file():
        return None
    with contextlib.suppress(OSError, *_DAMAGE):  # what cannot be read may differ
        if not differences([experiment(_settings_files(folder)), experiment(files)]):
            return None
    return run_folder.keep(folder)


def _settings_files(folder: Path) -> dict[str, bytes]:
    return {name: (folder / name).read_bytes() for name in ("summary.json", "settings.toml")}


def experiment(files: Mapping[str, bytes]) -> dict[str, Any]:
    """The settings that shaped a run's results, and its `prices`, from its files by name."""
    summary = json.loads(files["summary.json"])
    settings = tomllib.loads(files["settings.toml"].decode())
    data = summary.get("data", {})
    # A folder's settings name its own copies of the bars, the benchmark and the user's forecasts.
    given = {
        "prices": sorted(summary["tickers"]) if "tickers" in summary else [data["name"]],
        "benchmark": summary["trading"].get("benchmark"),
        "forecasts": list(summary["verdict"].get("outside", ())) if "forecasts" in settings else None,
    }
    tried = {name: value for name, value in settings.items() if name not in NOT_TRIED}
    return tried | given | data.get("read_with", {})


def differences(experiments: Sequence[Mapping[str, Any]]) -> list[str]:
    """The settings that differ. One that an earlier release did not have counts as off."""
    names = dict.fromkeys(name for settings in experiments for name in settings)
    values = {name: [settings.get(name) or None for settings in experiments] for name in names}
    return [name for name, (first, *rest) in values.items() if any(value != first for value in rest)]
