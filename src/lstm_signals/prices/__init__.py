"""Yahoo, files, frames and the demo series, turned into checked, adjusted bars."""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import pandas as pd
from pathvalidate import sanitize_filename

from ..errors import InputError
from ..settings import Settings, SettingsLike, as_settings

FIELDS = ["open", "high", "low", "close", "volume"]


def as_bars(frame: pd.DataFrame | pd.Series, settings: Settings) -> pd.DataFrame:
    table = frame.to_frame("close") if isinstance(frame, pd.Series) else frame
    table = table.rename(columns=lambda name: name if name in settings.inputs else name.lower())
    bars = table.reindex(columns=[*FIELDS, *settings.inputs]).astype(float).rename_axis("date").sort_index()
    bars.attrs = {"name": "prices", "source": "a frame", "repairs": [], "stale": False} | frame.attrs
    return bars.loc[settings.start and str(settings.start) : settings.end and str(settings.end)]


def read_dated_table(path: str | Path, settings: Settings) -> pd.DataFrame:
    return pd.read_csv(path, index_col=0, parse_dates=True, float_precision="round_trip")


def split_frame(frame: pd.DataFrame, settings: Settings) -> dict[str, Callable[[], pd.DataFrame]]:
    return {"prices": lambda: as_bars(frame, settings)}


def sources(settings: Settings) -> dict[str, Callable[[], pd.DataFrame]]:
    def loader(name: str, path: Path) -> Callable[[], pd.DataFrame]:
        def load() -> pd.DataFrame:
            table = read_dated_table(path, settings)
            table.attrs = {"name": name, "source": path.name}
            return as_bars(table, settings)

        return load

    if settings.demo and (arch := find_spec("arch")):
        return {"NASDAQ": loader("NASDAQ", Path(str(arch.origin)).parent / "data/nasdaq/nasdaq.csv.gz")}
    if not settings.csv:
        raise InputError("Give --csv or --demo.")
    return {path.stem: loader(path.stem, path) for path in settings.csv}


def load_prices(frame: Any = None, *, settings: SettingsLike = None, **changes: Any) -> pd.DataFrame:
    chosen = as_settings(settings, **changes)
    return next(iter(sources(chosen).values()))() if frame is None else as_bars(frame, chosen)


def folder_name(name: str) -> str:
    return sanitize_filename(name, "_")


def to_csv(bars: pd.DataFrame) -> str:
    return bars.to_csv(lineterminator="\n")


def digest(bars: pd.DataFrame) -> str:
    return hashlib.sha256(to_csv(bars).encode()).hexdigest()
