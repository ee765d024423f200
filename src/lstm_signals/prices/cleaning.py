"""One series' cells, turned into checked values on ascending dates."""

from dataclasses import replace

import numpy as np
import pandas as pd

from .. import intervals
from ..errors import InputError
from ..settings.prices import PriceSettings, split_ratio
from ..wording import counted, listing, moment
from .bars import FIELDS, PRICES, in_range
from .columns import find_inputs, find_roles, known_labels, role_of
from .dates import read_times
from .layout import Layout
from .numbers import MISSING, decimal_mark, read_numbers
from .resampling import own_interval
from .table import Table, matches, text


def read_values(layout: Layout, settings: PriceSettings) -> tuple[pd.DataFrame, Table, bool]:
    """Possible values for `judge`, the table with a note for each repair, and whether it goes on after `end`.

    Values outside the dates asked for are not looked at.
    """
    roles = _value_roles(layout, settings)
    inputs = find_inputs(layout.table, settings, layout.columns)
    prices = [column for role, column in roles.items() if role not in ("volume", "split", "dividend")]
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
    if (empty := np.isnan(values["close"])).any():
        table = table.noting(f"Dropped {counted(empty.sum(), 'row')} without a close.")
    if (halted := (frame["close"] == 0) & ~frame[PRICES].gt(0).any(axis=1)).any():
        table = table.noting(f"Dropped {counted(halted.sum(), 'row')} of zeros.")
    if not (priced := ~empty & ~halted.to_numpy()).any():
        raise InputError(
            f"{table.origin} has no closes. If another column has them, give --columns close=NAME."
        )
    if "dividend" in roles:
        table.refuse(frame["dividend"] < 0, roles["dividend"], "is negative. Correct or empty the cell.")
    unpriced = frame[~priced]
    if len(unpriced):
        table, frame = table.rows(priced), frame[priced]
    table = _check_prices(table, frame, roles, settings)
    table, frame = in_order(table, frame, settings.duplicates)
    if "dividend" in roles:  # one on a row without prices goes with the next bar
        paid = np.bincount(
            frame.index.searchsorted(unpriced.index), unpriced["dividend"].fillna(0), len(frame)
        )
        frame["dividend"] = frame["dividend"].fillna(0) + paid[: len(frame)]
    return frame, table, cut_short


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
        if interval == "1d" and times.utc is not None and 5 not in (weekdays := dates.day_of_week):
            # Monday's bar begins on Sunday in the zones west of its market.
            unconverted = not settings.timezone and dates.equals(times.utc)
            early = (weekdays == 6) & (dates.hour >= (11 if unconverted else 24 if 4 in weekdays else 19))
            problem = "is on a Sunday. Give the zone in which the day begins, as in --timezone Asia/Tokyo."
            table.refuse(early, roles["date"], problem)
        dates = dates.normalize()
    elif times.utc is not None and dates.nunique() < times.utc.nunique():
        table, dates = table.noting("Times are in UTC, because the local clock repeats an hour."), times.utc
    if times.utc is not None and intervals.is_intraday(interval):
        table = replace(
            table, offsets=sorted(((dates - times.utc).unique() / pd.Timedelta(hours=1)).tolist())
        )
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
        date = moment(frame.index[conflicts[0]])
        raise InputError(
            f"{table.origin}, {table.place} {second}: {date} is also on {table.place} {first}, with other"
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
    roles = find_roles(table, settings, layout.columns, (*FIELDS, "adj_close", "split", "dividend"))
    if "close" not in roles and "adj_close" in roles:
        adjusted = find_roles(table, settings, layout.columns, [f"adj_{role}" for role in FIELDS])
        roles |= {role.removeprefix("adj_"): column for role, column in adjusted.items()}
        del roles["adj_close"]
    if "close" not in roles:
        raise InputError(
            f"{table.origin} has no close column. Name it with --columns close=NAME, and likewise open, high,"
            f" low and volume. {known_labels(table)}"
        )
    if role_of(table.labels[roles["close"]]) == "adj_close":
        roles.pop("dividend", None)
    return roles


def _split_ratios(table: Table, column: int) -> np.ndarray:
    cells = text(table.cells[column]).to_pandas().mask(matches(text(table.cells[column]), MISSING), "0")
    ratios = cells.map({cell: split_ratio(cell) for cell in cells.unique()}).to_numpy(float)
    table.refuse(
        np.isnan(ratios), column, "is not a ratio such as 2 or 3:2. Correct it, or give --columns split=."
    )
    return ratios


def _check_prices(table: Table, frame: pd.DataFrame, roles: dict[str, int], settings: PriceSettings) -> Table:
    """Refuse impossible values, and blank those that stand for a missing one."""
    for role, nothing in (("open", 0), ("high", 0), ("low", 0), ("volume", -1)):
        if (missing := frame[role].to_numpy() == nothing).any():
            frame[role] = frame[role].mask(missing)
            table = table.noting(f"Took {counted(missing.sum(), role)} of {nothing or 'zero'} as missing.")
    if "adj_close" in roles and settings.adjust == "all":
        problem = "is not above zero. Give --adjust splits to do without dividends, or a later --start."
        table.refuse((frame["adj_close"] <= 0) & (frame["close"] != 0), roles["adj_close"], problem)
    for role in PRICES:
        if role in roles:
            problem = "is not above zero. Correct it, or leave it out with --start or --end."
            table.refuse(frame[role].to_numpy() <= 0, roles[role], problem)
    if "volume" in roles:
        table.refuse(frame["volume"] < 0, roles["volume"], "is negative. Correct or empty the cell.")

    close = frame["close"].to_numpy()
    outside = (close > frame["high"].to_numpy() * (1 + 1e-6)) | (close < frame["low"].to_numpy() * (1 - 1e-6))
    if outside.sum() > max(2, len(frame) / 2):
        problem = "is outside its bar's low and high, as most closes are. Name the right ones with --columns."
        table.refuse(outside, roles["close"], problem)
    return table
