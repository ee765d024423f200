"""The file of what was forecast each evening. Rows are only ever added."""

import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from filelock import FileLock

from .. import storage
from ..errors import InputError
from ..prices import yahoo
from ..prices.numbers import decimal_mark, read_numbers
from ..reporting.csv_text import as_csv
from ..settings import Settings
from ..settings.scopes import ENGINE, PRICES, SOURCES
from .sheets import read_sheet

SCORED = ("horizon", "close", "expected_return", "volatility", "lower", "upper")
NEEDED = ("ticker", "as_of", "logged_at", "interval", "settings", *SCORED)
_UNSCORED = (
    "forecast",
    "raw_return",
    "trust",
    "prob_up",
    "open_return",
    "holding_return",
    "target_weight",
    "portfolio_weight",
)
COLUMNS = (*NEEDED[:4], *SCORED, *_UNSCORED, "settings")
_LONGEST_CELL = 30_000  # a spreadsheet holds no more
_RECORDED = (PRICES | ENGINE | {"pooled"}) - {"end", "offline", "cache", "save_model"}


def append(path: Path, rows: Iterable[Mapping[str, Any]], settings: Settings, interval: str) -> int:
    """Add the rows whose ticker and bar are not there yet, and say how many. The file changes in one step.

    The first new row also holds the settings that the forecasts depend on, unless they are as last recorded.
    """
    path = path.resolve()
    new = pd.DataFrame(rows).assign(interval=interval, horizon=settings.horizon, settings="")
    new = new.assign(logged_at=f"{yahoo.now():%Y-%m-%dT%H:%M:%SZ}").reindex(columns=COLUMNS)
    header, recorded = ",".join(COLUMNS).encode(), ""
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_name(f".{path.name}.lock")):
        if old := path.read_bytes() if path.exists() else b"":
            if old.splitlines()[0].removeprefix(b"\xef\xbb\xbf") != header:
                raise InputError(f"{path.name} does not start as a log does. Give --log another file.")
            log = read(path)
            _refuse_mixed(path, log, new)
            keys = pd.MultiIndex.from_arrays([new["ticker"], pd.to_datetime(new["as_of"], format="ISO8601")])
            new = new[~keys.isin(pd.MultiIndex.from_frame(log[["ticker", "as_of"]]))]
            recorded = _latest(log)
        if len(new):
            if (text := _as_text(settings)) != recorded:
                new = new.assign(settings=[text, *[""] * (len(new) - 1)])
            start = old if old.endswith(b"\n") else (old or header) + b"\n"
            storage.write_atomically(path, start + as_csv(new.set_index("ticker")).partition(b"\n")[2])
    return len(new)


def read(path: Path) -> pd.DataFrame:
    """The columns that a score needs, oldest first. Of two rows for one ticker and bar, the first counts."""
    table = read_sheet(path, NEEDED)
    log = table.cells.set_axis(NEEDED, axis=1)
    numbers = [NEEDED.index(name) for name in SCORED]
    decimal = decimal_mark(table, numbers, numbers)
    for column, name in enumerate(NEEDED):
        if name in ("as_of", "logged_at"):
            times = pd.to_datetime(log[name], format="ISO8601", errors="coerce", utc=True)
            log[name] = times.dt.tz_localize(None)
            table.refuse(log[name].isna(), column, "is not a date such as 2024-01-31. Restore it as it was.")
        elif name in SCORED:
            log[name] = read_numbers(table, column, decimal)
            least = -np.inf if name == "expected_return" else 0
            table.refuse(
                ~(log[name] > least), column, "is not what was logged. Restore it, or delete the row."
            )
    log["ticker"] = log["ticker"].str.replace(r"^'(?= *[=+@-])", "", regex=True)  # see `as_csv`
    _refuse_mixed(path, log)
    return log.drop_duplicates(["ticker", "as_of"])


def logged_settings(log: pd.DataFrame, given: Settings) -> Settings:
    """The settings last recorded, with those `given` on top."""
    try:
        logged = {
            name: value for name, value in json.loads(_latest(log) or "{}").items() if name in _RECORDED
        }
    except (ValueError, AttributeError):
        raise InputError("The log's last `settings` cell is damaged. Empty it, and give the flags.") from None
    changes = {name: getattr(given, name) for name in given.model_fields_set}
    if logged.get("forecaster") and not given.forecaster:  # a file of data never makes us run code
        raise InputError(f"The log's forecasts came from {logged['forecaster'][0]}. Give it as --forecaster.")
    if given.csv or given.demo or given.ticker:
        logged = {name: value for name, value in logged.items() if name not in {*SOURCES, "ticker"}}
    settings = Settings(**logged).replace(**changes)
    interval, horizon = log["interval"].iloc[0], int(log["horizon"].iloc[0])
    if changes.get("horizon", horizon) != horizon or (given.interval or interval) != interval:
        raise InputError(f"The log has --horizon {horizon} and --interval {interval}. Leave those flags out.")
    return settings.replace(interval=interval, horizon=horizon)


def _as_text(settings: Settings) -> str:
    values = settings.with_absolute_paths().model_dump(
        mode="json", include=settings.model_fields_set & _RECORDED
    )
    if settings.csv:
        values["csv"] = [os.path.abspath(path) for path in settings.csv]  # noqa: PTH100 - links stay links
    if len(json.dumps(values)) > _LONGEST_CELL:  # then `score` asks for the prices
        values = {name: value for name, value in values.items() if name not in ("csv", "ticker")}
    return json.dumps(values, sort_keys=True)


def _latest(log: pd.DataFrame) -> str:
    return next((text for text in log["settings"][::-1] if text), "")


def _refuse_mixed(path: Path, *logs: pd.DataFrame) -> None:
    for name in ("interval", "horizon"):
        if len(values := list(dict.fromkeys(value for log in logs for value in log[name]))) > 1:
            first, other = (f"{value:g}" if name == "horizon" else value for value in values[:2])
            raise InputError(f"{path.name} is a log for --{name} {first}. Keep another for --{name} {other}.")
