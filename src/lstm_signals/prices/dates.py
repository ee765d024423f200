"""Dates and times as people write them. The whole column tells day from month, never a guess."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from functools import cache
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..settings.prices import PriceSettings
from .bars import YEARS
from .table import LETTER, Table, matches, text

_NUMBER = r"-?\d{5,19}(?:[.,]\d*)?|\d[.,]\d+e\+?\d\d"
_CLOCK = (
    r"(?P<hour>\d\d?)[:.]?(?P<minute>\d\d)(?:[:.]?(?P<second>\d\d)(?P<fraction>[.,]\d+)?)?"
    r" ?(?P<half>[ap]m)? ?(?P<zone>z|[a-z]{2,3}t|utc|[a-z]+/[a-z_/-]+|hongkong|japan|israel|singapore)? ?"
    r"(?:(?P<sign>[-+])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)?"
)
_WORD = LETTER + "{3,}"
_DATE = (
    rf"(?:{LETTER}+\.?,? )??(?P<a>\d{{4}}|\d\d?|{_WORD})(?:st|nd|rd|th)?[-/., 年년]+(?:de )?"
    rf"(?P<b>\d\d?|{_WORD})(?:st|nd|rd|th)?[-/., 月월]+(?:de )?(?P<c>\d{{4}}|\d\d?)[.日일]?"
    rf"(?:[t ;,_]+{_CLOCK})?"
)
_REWRITES = {
    r"^(\d+)\.0+$": r"\1",
    r"^((?:18|19|20)\d\d)(\d\d)(\d\d)($|[t ;,_].*)": r"\1-\2-\3\4",
    r"^((?:19|20)\d\d)(\d\d)(\d\d)(\d{4}|\d{6})$": r"\1-\2-\3 \4",
    r"^(\d{4})[-/](\d\d)$": r"\1-\2-01",
    rf"^({_WORD})[ -](\d{{4}})$": r"1 \1 \2",
    rf"^(\d\d?)({LETTER}{{3}})(\d{{4}})$": r"\1 \2 \3",
}
_ORDERS = {"dmy": "cba", "mdy": "cab", "ymd": "abc"}  # where year, month and day stand
_UTC_LABEL = r"(?i)(?<![a-z])(gmt|utc)(?! ?[-+])"
NOT_A_DATE = "is not a date. Write dates as YYYY-MM-DD, or name the right column with --columns date=NAME."
_NAT = np.datetime64("NaT", "us")


@dataclass(frozen=True)
class Times:
    clock: pd.DatetimeIndex
    """As written, without any offset."""
    utc: pd.DatetimeIndex | None = None
    """The instants, where the source gives them."""


def _iso(texts: pa.Array) -> pd.DatetimeIndex | None:
    with suppress(pa.ArrowInvalid):
        texts[:1].cast(pa.timestamp("us"))  # a failing cast is slow, so try one cell first
        return pd.DatetimeIndex(np.asarray(texts.cast(pa.timestamp("us"))))
    return None


def _tidy(texts: pa.Array) -> pa.Array:
    texts = pc.utf8_lower(pc.utf8_normalize(texts, "NFKC"))
    for pattern, replacement in _REWRITES.items():
        texts = pc.replace_substring_regex(texts, pattern, replacement)
    return texts


def looks_dated(cells: pd.Series, *, numbers: bool = True) -> np.ndarray:
    """Which cells have the form of a date, valid or not. With `numbers`, Unix times and serials count."""
    if pd.api.types.is_datetime64_any_dtype(cells):
        return cells.notna().to_numpy()
    texts = text(cells)
    if _iso(texts) is not None:
        return np.ones(len(cells), bool)
    return matches(_tidy(texts), _DATE + (rf"|{_NUMBER}|0" if numbers else ""))


def read_times(table: Table, roles: dict[str, int], settings: PriceSettings) -> Times:
    """The time of each row, from its date column and any column with the time of day."""
    column, cells = roles["date"], table.cells[roles["date"]]
    if pd.api.types.is_datetime64_any_dtype(cells):
        index = pd.DatetimeIndex(cells).as_unit("us")
        times = Times(index.tz_localize(None), index.tz_convert(None) if index.tz else None)
    elif (iso := _iso(texts := text(cells))) is not None:
        times = Times(iso)
    elif matches(texts, f"{_NUMBER}|0").all() and not looks_dated(cells[:1], numbers=False).all():
        times = _from_numbers(table, column, texts)
    else:
        times = _from_text(table, column, texts, settings.date_order)
    table.refuse(~times.clock.year.isin(YEARS), column, NOT_A_DATE)
    if "time" in roles:
        times = _with_clock(table, roles["time"], times)
    if times.utc is None:
        times = Times(times.clock, _instants(table, column, times.clock))
    if settings.timezone and times.utc is not None:
        return Times(times.utc.tz_localize("UTC").tz_convert(settings.timezone).tz_localize(None), times.utc)
    return times


def _instants(table: Table, column: int, clock: pd.DatetimeIndex) -> pd.DatetimeIndex | None:
    """UTC for times without an offset, if the header ("Gmt time"), the hours or the cells tell the zone."""
    first = clock[:300]
    # Daily bars that begin on Sunday night are Europe's midnights in UTC.
    evenings = first.hour.isin([21, 22, 23, 0]).all() and not first.minute.any()
    if (evenings and first.hour[first.day_of_week == 6].any()) or re.search(_UTC_LABEL, table.labels[column]):
        return clock
    ends = text(table.cells[column].iloc[[0, -1]]).to_pylist()
    zone, *others = {end.rpartition(" ")[2] for end in ends}
    if not others and re.fullmatch(r"\D{4,}", zone):
        with suppress(KeyError, ValueError, OSError):
            aware = clock.tz_localize(ZoneInfo(zone), ~clock.duplicated(), "shift_forward")
            return aware.tz_convert(None)
    return None


def _with_clock(table: Table, column: int, times: Times) -> Times:
    clocks = pc.replace_substring_regex(text(table.cells[column]), r"^(\d+)\.0$", r"\1")
    if matches(clocks, r"\d{1,6}").all():  # as numbers, times have lost their leading zeros
        clocks = pc.utf8_lpad(clocks, 6 if matches(clocks, r"\d{5,6}").any() else 4, "0")
    if not matches(clocks, _CLOCK).any():
        return times
    table.refuse(~matches(clocks, _CLOCK), column, "is not a time of day. Write times as HH:MM:SS.")
    days = pa.array(times.clock.to_numpy("datetime64[D]")).cast(clocks.type)
    return _from_text(
        table, column, pc.binary_join_element_wise(days, clocks, pa.scalar(" ", days.type)), None
    )


def _from_numbers(table: Table, column: int, texts: pa.Array) -> Times:
    values = np.asarray(pc.replace_substring(texts, ",", ".").cast(pa.float64()))
    rounded = matches(texts, r".[.,]\d{1,5}e.*")
    table.refuse(rounded, column, "is a time that a spreadsheet has rounded. Use the original file.")
    if ((values >= 10_000) & (values < 80_000)).all():  # a spreadsheet's count of days
        return Times(pd.to_datetime(np.round((values - 25_569) * 86_400), unit="s").as_unit("us"))
    size = np.abs(values)
    table.refuse((size >= 5e18) | (size.max() < 1e8), column, NOT_A_DATE)
    per_second = 1000.0 ** np.searchsorted([1e10, 1e13, 1e16], size)
    # Some exchanges change unit midway. Near 1970, though, small values are simply small.
    if (values / per_second).min() < 6e8 or (values / per_second).max() > 4e9:
        per_second[:] = per_second.max()
    utc = pd.DatetimeIndex(np.round(values / per_second * 1e3).astype("int64").astype("M8[ms]")).as_unit("us")
    return Times(utc, utc)


def _from_text(table: Table, column: int, texts: pa.Array, order: str | None) -> Times:
    found = pc.extract_regex(_tidy(texts), f"^(?:{_DATE})$")
    table.refuse(np.asarray(found.is_null()), column, NOT_A_DATE)
    parts = {field.name: found.field(field.name) for field in found.type}
    hour, minute, second = (_integers(parts[name]) for name in ("hour", "minute", "second"))
    morning, afternoon = matches(parts["half"], "am"), matches(parts["half"], "pm")
    wrong = (hour > np.where(morning | afternoon, 12, 24)) | (minute > 59) | (second > 59)
    table.refuse(wrong, column, "has no valid time of day. Write times as HH:MM:SS.")
    hour = np.where(morning | afternoon, hour % 12 + 12 * afternoon, hour)
    micros = _integers(pc.utf8_rpad(pc.utf8_slice_codeunits(parts["fraction"], 1, 7), 6, "0"))
    since_midnight = ((hour * 60 + minute) * 60 + second) * 10**6 + micros
    clock = pd.DatetimeIndex(_days(table, column, parts, order) + since_midnight.astype("m8[us]"))
    if not (matches(parts["sign"], ".") | matches(parts["zone"], "z|utc|gmt")).all():
        return Times(clock)
    offset = _integers(parts["hours"]) * 60 + _integers(parts["minutes"])
    return Times(clock, clock - (np.where(matches(parts["sign"], "-"), -offset, offset)).astype("m8[m]"))


def _days(table: Table, column: int, parts: dict[str, pa.Array], order: str | None) -> np.ndarray:
    values = {name: _integers(parts[name]) for name in "abc"}
    year_first, short_year = matches(parts["a"], r"\d{4}"), ~matches(parts["c"], r"\d{4}")
    named = {name: matches(parts[name], _WORD) for name in "ab"}

    def reading(order: str) -> np.ndarray:
        """The column in this order, except for cells that spell out their own."""
        own = [year_first, named["a"], named["b"] & (order != "ymd")]
        places = zip(_ORDERS["ymd"], _ORDERS["mdy"], _ORDERS["dmy"], _ORDERS[order], strict=True)
        year, month, day = (np.select(own, [values[p] for p in ps[:3]], values[ps[3]]) for ps in places)
        year = year + np.where(year >= 100, 0, np.where(year <= date.today().year % 100 + 1, 2000, 1900))
        months = ((year - 1970) * 12 + month - 1).astype("M8[M]")
        days = months.astype("M8[D]") + (day - 1).astype("m8[D]")
        valid = (month >= 1) & (month <= 12) & (days.astype("M8[M]") == months)
        return np.where(valid, days.astype("M8[us]"), _NAT)

    orders = ["dmy", "mdy", "ymd"] if (short_year & ~named["b"]).all() else ["dmy", "mdy"]
    readings = {name: reading(name) for name in ([order] if order else orders)}
    fewest = min(readings.values(), key=lambda days: int(np.isnat(days).sum()))
    problem = "is not a valid date in the order of the others. Correct it, or see --date-order."
    table.refuse(np.isnat(fewest), column, problem)
    readings = {name: days for name, days in readings.items() if not np.isnat(days).any()}
    # 30.12.21 is nearly always valid as 2030-12-21 too, but then the rows are years apart.
    if "ymd" in readings and _yearly(readings["ymd"]) and not all(map(_yearly, readings.values())):
        del readings["ymd"]
    first, *others = readings.values()
    choices = " or ".join(f"--date-order {name}" for name in readings)
    for other in others:
        table.refuse(
            first != other, column, f"can be read in several ways, as can every date. Give {choices}."
        )
    return first


def _yearly(days: np.ndarray) -> bool:
    steps = np.abs(np.diff(days))
    return bool(2 * (steps > np.timedelta64(300, "D")).sum() > np.count_nonzero(steps))


def _integers(texts: pa.Array) -> np.ndarray:
    """Digits as their value, a month's name as its number, and anything else as 0."""
    coded = texts.dictionary_encode()
    words = coded.dictionary.to_pylist()
    values = [int(word) if word.isdecimal() else _month(word) if word else 0 for word in words]
    return np.array(values, "int64")[np.asarray(coded.indices)]


@cache
def _month(word: str) -> int:
    from babel.dates import get_month_names

    for locale in ("en", "de", "fr", "es", "it", "pt", "nl", "sv", "tr"):
        names = get_month_names("wide", locale=locale).items()
        short = get_month_names("abbreviated", locale=locale)
        found = [
            n for n, name in names if name.lower().startswith(word) or short[n].lower().strip(".") == word
        ]
        if len(found) == 1:
            return int(found[0])
    return 0
