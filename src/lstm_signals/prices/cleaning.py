"""One series' cells, turned into checked values on ascending dates."""

from __future__ import annotations

import numpy as np
import pandas as pd

from .. import intervals
from ..errors import InputError
from ..settings.prices import PriceSettings, split_ratio
from .adjusting import adjust
from .bars import FIELDS, PRICES, in_range
from .columns import find_inputs, find_roles, known_labels
from .dates import read_times
from .layout import Layout
from .numbers import MISSING, decimal_mark, read_numbers
from .resampling import own_interval, resample
from .table import Table, counted, listing, matches, text


def make_bars(layout: Layout, settings: PriceSettings) -> tuple[pd.DataFrame, list[str]]:
    """Bars, and a sentence for each repair. Values outside the dates asked for are not looked at."""
    roles = _value_roles(layout, settings)
    inputs = find_inputs(layout.table, settings, layout.columns)
    prices = [column for role, column in roles.items() if role not in ("volume", "split")]
    numeric = [column for role, column in roles.items() if role != "split"] + list(inputs.values())
    decimal = decimal_of(layout.table, numeric, prices, settings)

    table, dates = read_dates(layout.table, layout.dates, settings)
    unread = [table.labels[column] for column in layout.columns if column not in numeric]
    absent = [role for role in FIELDS if role not in roles and role not in settings.columns]
    if absent and any(unread) and layout.close is None:
        table = table.noting(f"Found no {', '.join(absent)} among {listing(unread)}. See --columns.")
    wanted = in_range(dates, settings, table.origin)
    cut_short = bool(dates.max() > dates[wanted].max())
    if not wanted.all():
        table, dates = table.rows(wanted), dates[wanted]

    values = {role: read_numbers(table, column, decimal) for role, column in roles.items() if role != "split"}
    if "split" in roles:
        values["split"] = _split_ratios(table, roles["split"])
    extras = {f"input {name}": read_numbers(table, c, decimal, percent=True) for name, c in inputs.items()}
    frame = pd.DataFrame(dict.fromkeys(FIELDS, np.nan) | values | extras, dates)
    if (empty := np.isnan(values["close"])).all():
        raise InputError(
            f"{table.origin} has no closes. If another column has them, give --columns close=NAME."
        )
    if empty.any():
        table = table.rows(~empty).noting(f"Dropped {counted(empty.sum(), 'row')} without a close.")
        frame = frame[~empty]
    table = _check_prices(table, frame, roles, settings)
    table, frame = in_order(table, frame, settings.duplicates)

    frame, adjustments = adjust(frame, settings, table.origin)
    bars = frame[[*FIELDS, *extras]].set_axis([*FIELDS, *inputs], axis=1)
    bars, dropped = resample(bars, settings, cut_short)
    return bars, [*table.repairs, *adjustments, *dropped]


def decimal_of(table: Table, columns: list[int], prices: list[int], settings: PriceSettings) -> str:
    if settings.decimal:
        return "." if settings.decimal == "point" else ","
    return decimal_mark(table, columns, prices)


def read_dates(
    table: Table, roles: dict[str, int], settings: PriceSettings
) -> tuple[Table, pd.DatetimeIndex]:
    """Each row's local time; for daily and longer bars, its local date."""
    times = read_times(table, roles, settings)
    dates = times.clock
    interval = own_interval((dates if times.utc is None else times.utc).sort_values())
    if not intervals.is_intraday(interval):
        if interval == "1d" and not settings.timezone and times.utc is not None and dates.equals(times.utc):
            # East of Greenwich, Monday's bar begins on Sunday in UTC.
            early = (dates.day_of_week == 6) & (dates.hour >= 11) & ~(dates.day_of_week == 5).any()
            problem = "is a Sunday in UTC. Give the market's zone, as in --timezone Asia/Tokyo."
            table.refuse(early, roles["date"], problem)
        dates = dates.normalize()
    elif times.utc is not None and dates.nunique() < times.utc.nunique():
        table, dates = table.noting("Times are in UTC, because the local clock repeats an hour."), times.utc
    return table, pd.DatetimeIndex(dates.to_numpy(), name="date")


def in_order(table: Table, frame: pd.DataFrame, keep: str | None) -> tuple[Table, pd.DataFrame]:
    """Oldest first, with each date once."""
    if not frame.index.is_monotonic_increasing:
        if not frame.index.is_monotonic_decreasing:
            table = table.noting("Sorted the rows, which were not in order of date.")
        order = frame.index.argsort(kind="stable")
        table, frame = table.rows(order), frame.iloc[order]
    if frame.index.is_unique:
        return table, frame
    repeated = frame.index.duplicated()
    conflicts = np.flatnonzero(repeated & ~frame.reset_index().duplicated().to_numpy())
    if conflicts.size and not keep:
        first, second = table.cells.index[conflicts[0] - 1 : conflicts[0] + 1]
        when = str(frame.index[conflicts[0]]).removesuffix(" 00:00:00")
        raise InputError(
            f"{table.origin}, {table.place} {second}: {when} is also on {table.place} {first}, with other"
            " values. Give --duplicates first or last, or --columns ticker=NAME if there are several series."
        )
    differing = f", {conflicts.size:,} with other values; kept the {keep}" if conflicts.size else ""
    kept = ~frame.index.duplicated(keep or "first")
    table = table.rows(kept).noting(f"Dropped {counted(repeated.sum(), 'duplicate row')}{differing}.")
    return table, frame[kept]


def _value_roles(layout: Layout, settings: PriceSettings) -> dict[str, int]:
    if layout.close is not None:
        return {"close": layout.close}
    table = layout.table
    roles = find_roles(table, settings, layout.columns, (*FIELDS, "adj_close", "split"))
    if "close" not in roles and "adj_close" in roles:
        adjusted = find_roles(table, settings, layout.columns, [f"adj_{role}" for role in FIELDS])
        roles |= {role.removeprefix("adj_"): column for role, column in adjusted.items()}
        del roles["adj_close"]
    if "close" not in roles:
        raise InputError(
            f"{table.origin} has no close column. {known_labels(table)} Name it with --columns close=NAME,"
            " and likewise open, high, low and volume."
        )
    return roles


def _split_ratios(table: Table, column: int) -> np.ndarray:
    cells = text(table.cells[column]).to_pandas().mask(matches(text(table.cells[column]), MISSING), "0")
    ratios = cells.map({cell: split_ratio(cell) for cell in cells.unique()}).to_numpy(float)
    table.refuse(
        np.isnan(ratios), column, "is not a ratio such as 2 or 3:2. Correct it, or give --columns split=."
    )
    return ratios


def _check_prices(table: Table, frame: pd.DataFrame, roles: dict[str, int], settings: PriceSettings) -> Table:
    """Refuse impossible values, and blank the zeros that stand for a missing open."""
    if (unopened := frame["open"] == 0).any():
        for role in ("open", "high", "low"):
            frame[role] = frame[role].mask(unopened & (frame[role] == 0))
        table = table.noting(f"Took {counted(unopened.sum(), 'open')} of zero as missing.")
    for role in (*PRICES, "adj_close") if settings.adjust == "all" else PRICES:
        if role in roles:
            problem = "is not above zero. Correct it, or leave it out with --start or --end."
            table.refuse(frame[role] <= 0, roles[role], problem)
    if "volume" in roles:
        table.refuse(frame["volume"] < 0, roles["volume"], "is negative. Correct or empty the cell.")

    high, low = frame["high"] * (1 + 1e-6), frame["low"] * (1 - 1e-6)
    outside = (frame["close"] > high) | (frame["close"] < low)
    if outside.sum() > max(2, len(frame) / 2):
        problem = "is outside its bar's low and high, as most closes are. Name the right ones with --columns."
        table.refuse(outside, roles["close"], problem)
    if count := (outside | (frame["open"] > high) | (frame["open"] < low)).sum():
        table = table.noting(f"Kept {counted(count, 'bar')} whose open or close is outside the low and high.")
    return table
