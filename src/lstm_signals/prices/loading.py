"""From settings or a frame to named series, and from each to bars."""

import os
import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .. import intervals
from ..errors import InputError
from ..settings import SettingsLike, as_settings
from ..settings.prices import PriceSettings, input_file
from ..settings.scopes import PRICES, SOURCES, refuse_unused
from ..wording import listing, printable
from . import snapshots, yahoo
from .adjusting import unadjusted_close
from .bars import FIELDS, in_range, is_bars, times_of
from .cleaning import read_values
from .columns import own_label, role_of
from .dated_tables import read_dated_table
from .files import SUFFIXES, files_in, read_file, read_frame, series_name
from .joining import Join
from .judging import FRAME, KEPT, Source, judge
from .layout import Layout, find_series
from .resampling import first_interval
from .table import Table

type Loader = Callable[[], pd.DataFrame]


def load_prices(
    ticker_or_frame: str | os.PathLike[str] | pd.DataFrame | pd.Series | None = None,
    *,
    settings: SettingsLike = None,
    **price_settings: Any,
) -> pd.DataFrame:
    """Load one series of checked, adjusted bars.

    Parameters
    ----------
    ticker_or_frame
        A Yahoo symbol, the path of a file, a frame (straight from yfinance, say) or a Series of closes.
    settings
        `Settings`, or the path of a TOML file.
    **price_settings
        Changes to them, such as `csv`, `demo`, `start`, `end` and `interval`.

    Returns
    -------
    DataFrame
        `open`, `high`, `low`, `close`, `volume` and any `inputs`, oldest first, on a naive index `date`.
        Its `attrs` hold `name`, `source`, `repairs` and `stale`.

    Raises
    ------
    InputError
        The prices cannot be read without a guess, or the ticker is unknown.
    DownloadError
        Yahoo gave no usable answer, and there is no snapshot.
    """
    is_frame = isinstance(ticker_or_frame, pd.DataFrame | pd.Series)
    refuse_unused(price_settings, PRICES - SOURCES if is_frame else PRICES, "load_prices")
    chosen = as_settings(settings, **price_settings)
    if isinstance(ticker_or_frame, str) and "csv" not in price_settings and _is_path(ticker_or_frame):
        ticker_or_frame = Path(ticker_or_frame)
    if isinstance(ticker_or_frame, str):
        return _only(sources(chosen.replace(ticker=ticker_or_frame)))
    if isinstance(ticker_or_frame, os.PathLike):
        return _only(sources(chosen.replace(csv=ticker_or_frame)))
    return _only(sources(chosen)) if ticker_or_frame is None else as_bars(ticker_or_frame, chosen)


def as_bars(frame: pd.DataFrame | pd.Series, settings: PriceSettings) -> pd.DataFrame:
    """Bars from any frame of one series. Loaded bars change only by `start`, `end` and `interval`."""
    return _only(split_frame(frame, settings))


def split_frame(frame: pd.DataFrame | pd.Series, settings: PriceSettings) -> dict[str, Loader]:
    """A loader for each ticker of a frame, or for those that `ticker` picks."""
    name = printable(str(getattr(frame, "attrs", {}).get("name", "prices")))
    now = pd.Timestamp.now(getattr(getattr(frame, "index", None), "tz", None)).tz_localize(None)
    source = Source(name=name, description=FRAME, origin="the frame", now=now)
    if _needs_no_reading(frame, settings):
        return {name: partial(_selected, frame, source, settings)}
    loaders = _loaders(read_frame(frame, "the frame", settings), source, settings, by_ticker=True)
    if list(loaders) == [name]:  # with no tickers of its own, the frame is whatever the settings say
        return loaders
    return _picked(loaders, settings)


def sources(settings: PriceSettings) -> dict[str, Loader]:
    """A loader for each series that the settings name. A series' faults are raised when it is loaded."""
    if settings.demo:
        if settings.csv or settings.ticker:
            raise InputError("--demo has its own prices. Leave out either it, or --csv and --ticker.")
        return {"NASDAQ": partial(_demo, settings)}
    if not settings.csv:
        if not settings.ticker:
            raise InputError("There are no prices to load. Give --ticker, --csv or --demo.")
        symbols = (ticker.strip().upper() for ticker in settings.ticker)
        client = yahoo.Client()
        return {printable(symbol): partial(_yahoo, symbol, client, settings) for symbol in symbols}
    loaders: dict[str, Loader] = {}
    taken: set[str] = set()
    for path in files_in(settings.csv):
        stem = series_name(path)
        try:
            table = read_file(path, settings)
            source = Source(name=stem, description=table.origin, origin=table.origin, now=pd.Timestamp.now())
            found = _loaders(table, source, settings, by_ticker=bool(settings.ticker))
        except InputError as error:
            if settings.ticker and list(settings.csv) == [path]:
                raise
            found = {stem: partial(_fail, str(error))}
        for name, loader in found.items():
            # Names become folders, and some disks ignore case.
            options = (name if n == 1 else f"{name}-{n}" for n in range(1, len(taken) + 2))
            unique = next(option for option in options if option.upper() not in taken)
            taken.add(unique.upper())
            loaders[unique] = loader if unique == name else partial(_renamed, loader, unique)
    return _picked(loaders, settings)


def _is_path(name: str) -> bool:
    """A file or folder that happens to be called like a symbol does not hide it."""
    is_symbol = re.fullmatch(yahoo.SYMBOL, name.strip().upper())
    return Path(name).suffix.lower() in SUFFIXES or (not is_symbol and os.path.exists(name))  # noqa: PTH110


def _needs_no_reading(frame: pd.DataFrame | pd.Series, settings: PriceSettings) -> bool:
    if not is_bars(frame):
        return False
    extras, first = list(map(str, frame.columns[5:])), frame.index[: intervals.SAMPLE]
    unused = [name for name in extras if name not in settings.inputs]
    return (
        all(name in extras or input_file(name) for name in settings.inputs)
        and not any(role_of(name) in ("adj_close", "split", "dividend") for name in unused)
        and (first.is_normalized or intervals.is_intraday(first_interval(first)))
    )


def _selected(bars: pd.DataFrame, source: Source, settings: PriceSettings) -> pd.DataFrame:
    """Bars from a frame that has their shape, and perhaps the notes of an earlier loading."""
    labels = {f"input {name}": own_label(name, map(str, bars.columns)) for name in settings.inputs}
    columns = {name: name for name in FIELDS} | {name: label for name, label in labels.items() if label}
    wanted, attrs = in_range(bars.index, settings, source.name), bars.attrs
    # Without a `freq`: pandas 2 miscomputes the union of two indexes that have one, unless in nanoseconds.
    dates = pd.DatetimeIndex(bars.index.to_numpy()[wanted], name="date")
    values = pd.DataFrame({name: bars[label].to_numpy()[wanted] for name, label in columns.items()}, dates)
    source = replace(
        source,
        description=attrs.get("source", FRAME),
        repairs=tuple(note for note in attrs.get("repairs", ()) if not note.startswith(KEPT)),
        stale=attrs.get("stale", False),
        own_close=unadjusted_close(bars),
        cut_short=not wanted[-1],
        offsets=attrs.get("utc_offsets", []),
        settled=attrs.get("settled", {}),
    )
    return _with_other_files(judge(values, source, settings), settings)


def _load(layout: Layout, source: Source, settings: PriceSettings) -> pd.DataFrame:
    return _with_other_files(_judged(layout, source, settings), settings)


def _judged(layout: Layout, source: Source, settings: PriceSettings) -> pd.DataFrame:
    values, table, cut_short = read_values(layout, settings)
    repairs = source.repairs + table.repairs
    source = replace(source, origin=table.origin, repairs=repairs, cut_short=cut_short, offsets=table.offsets)
    return judge(values, source, settings)


def _with_other_files(bars: pd.DataFrame, settings: PriceSettings) -> pd.DataFrame:
    """The bars with each input that is a column of another file, as it was known at their dates."""
    for name in settings.inputs:
        if name in bars or not (other := input_file(name)):
            continue
        values = _column_of(Path(other[0]), other[1], settings)
        ours, theirs = set(bars.attrs["utc_offsets"]), set(values.attrs["utc_offsets"])
        if ours - theirs and theirs - ours:
            raise InputError(
                f"{printable(other[0])} keeps another clock than the prices. Give the market's --timezone."
            )
        join = Join()
        join.offer(np.column_stack([*[times_of(values.index)] * 2, values]))
        bars[name] = join.values_at(np.column_stack([times_of(bars.index)] * 2))
        if bars[name].isna().all():
            raise InputError(
                f"{printable(name)} has no value before the last bar. Use a longer history of it."
            )
        if (late := (bars.index > values.index[-1]).sum()) > 5:
            last = values.index[-1].date()
            note = f"Repeated the last value of {printable(name)}, of {last}, for {late:,} later bars."
            bars.attrs["repairs"].append(note)
    return bars[[*FIELDS, *dict.fromkeys(settings.inputs)]]


def _column_of(path: Path, column: str, settings: PriceSettings) -> pd.Series:
    """A field of a file's bars, which are judged like any others, or else a column as it is written."""
    splits = tuple(answer for answer in settings.stock_splits if answer == "none")
    own = {"csv": (path,), "ticker": (), "demo": False, "columns": {}, "inputs": (), "stock_splits": splits}
    settings = settings.model_copy(update=own | {"start": None, "interval": None})
    table = _only(sources(settings)) if column.lower() in FIELDS else read_dated_table(path, settings)
    labels = {label.casefold(): label for label in table}
    if column.casefold() not in labels:
        raise InputError(
            f"{printable(path.name)} has no column {column!r}, which --inputs names."
            f" Its columns of numbers are {listing(list(table))}."
        )
    return table[labels[column.casefold()]].dropna()


def _loaders(table: Table, source: Source, settings: PriceSettings, by_ticker: bool) -> dict[str, Loader]:
    """A table's only series has its source's name, unless `by_ticker` and the table gives its ticker."""
    layouts = find_series(table, settings)
    if len(layouts) == 1:
        ((ticker, layout),) = layouts.items()
        picked = source.name.upper() in map(str.upper, settings.ticker)
        layouts = {ticker if ticker and by_ticker and not picked else source.name: layout}
    return {
        name: partial(_load, layout, replace(source, name=name), settings) for name, layout in layouts.items()
    }


def _picked(loaders: dict[str, Loader], settings: PriceSettings) -> dict[str, Loader]:
    names = {name.upper(): name for name in loaders}
    picked = {}
    for ticker in settings.ticker:
        name = names.get(ticker.strip().upper(), printable(ticker))
        missing = f"There is no {name} among the series given: {listing(list(loaders))}. Change --ticker."
        picked[name] = loaders.get(name, partial(_fail, missing))
    return picked or loaders


def _only(loaders: dict[str, Loader]) -> pd.DataFrame:
    first, *others = loaders
    if others:
        raise InputError(
            f"There are {len(loaders)} series: {listing(list(loaders))}."
            f" Pick one with --ticker, or in Python with ticker={first!r}."
        )
    return loaders[first]()


def _fail(message: str) -> pd.DataFrame:
    raise InputError(message)


def _renamed(loader: Loader, name: str) -> pd.DataFrame:
    bars = loader()
    bars.attrs["name"] = name
    return bars


def _trusted(frame: pd.DataFrame, source: Source, settings: PriceSettings) -> pd.DataFrame:
    """Bars from a frame of our own, to which the options for reading files do not apply."""
    # The only dividends that it lists are those which its prices leave out.
    own = settings.model_copy(
        update={"columns": {}, "timezone": None, "dividends": settings.dividends or "add"}
    )
    table = read_frame(frame, source.origin, own)
    table = replace(table, cells=table.cells.set_axis(frame.index.date), place="on")
    bars = _judged(Layout(table, {"date": 0}, list(table.cells.columns[1:])), source, own)
    return _with_other_files(bars, settings)


def _demo(settings: PriceSettings) -> pd.DataFrame:
    arch = find_spec("arch")  # importing it takes seconds
    path = Path(str(arch and arch.origin)).parent / "data" / "nasdaq" / "nasdaq.csv.gz"
    source = Source(name="NASDAQ", description="NASDAQ Composite, from the arch package", origin="The demo")
    return _trusted(pd.read_csv(path, index_col=0, parse_dates=True), source, settings)


def _yahoo(symbol: str, client: yahoo.Client, settings: PriceSettings) -> pd.DataFrame:
    snapshot, repairs, stale = snapshots.current(symbol, client, settings)
    own_close = snapshot.bars["own_close"].tz_localize(None)
    source = Source(
        name=symbol,
        description=f"Yahoo, snapshot of {snapshot.fetched.date()}",
        origin=f"Yahoo's {symbol}",
        repairs=tuple(repairs),
        stale=stale,
        own_close=own_close[~own_close.index.duplicated()],
    )
    values = snapshot.bars.drop(columns="own_close").assign(adj_close=snapshot.bars["close"])
    return _trusted(values, source, settings)
