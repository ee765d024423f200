"""Which prices to load, and how to read them."""

import math
import os
import re
from datetime import date
from pathlib import Path
from typing import Any, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import Field, field_validator, model_validator

from .. import intervals
from .base import Group, Many, Pairs

ROLES = ("date", "time", "open", "high", "low", "close", "volume", "adj_close", "split", "dividend", "ticker")
AS_WRITTEN: dict[str, Any] = {
    **dict.fromkeys(("decimal", "date_order", "timezone", "duplicates", "encoding", "dividends")),
    "columns": {},
    "stock_splits": ("none",),
}
"""The settings with which bars that were loaded once, and then written to a file, are read back."""


def split_ratio(text: str) -> float:
    """New shares per old one, from 2, 0.1, 3:2 or 1-for-10. NaN if the text is none of these."""
    number = r"(\d{1,6}(?:[.,]\d+)?)"
    if not (match := re.fullmatch(rf"{number}(?: ?(?:[:/]|-?for-?) ?{number})?", text.strip())):
        return math.nan
    new, old = (float(part.replace(",", ".")) for part in match.groups("1"))
    return new / old if old else math.nan


def named_splits(answers: tuple[str, ...]) -> dict[date, float]:
    """The ratio on each date of --stock-splits."""
    splits = {}
    for day, _, ratio in (answer.partition("=") for answer in answers if answer != "none"):
        if not re.fullmatch(r"\d{4}-\d\d-\d\d", day) or not split_ratio(ratio) > 0:
            raise ValueError("give none, or DATE=RATIO as in 2000-03-20=2 or 2011-05-09=1:10")
        splits[date.fromisoformat(day)] = split_ratio(ratio)
    return splits


def input_file(name: str) -> tuple[str, str] | None:
    """The file and the column of an input that is written as FILE:COLUMN."""
    match = re.fullmatch(r"(.+\.[A-Za-z]\w*):(.+)", name)
    return (match[1], match[2]) if match else None


def input_from(folder: Path, name: str) -> str:
    """An input whose file is in `folder`, named so that it is found from anywhere. Others stay the same."""
    file, _ = input_file(name) or ("", "")
    return os.path.join(folder, name) if os.path.isfile(folder / file) else name  # noqa: PTH113, PTH118


class PriceSettings(Group):
    """Prices"""

    ticker: Many[str] = ()
    """Yahoo symbol. With --csv, the ticker to pick from a file that holds several."""
    csv: Many[Path] = ()
    """File of prices (text, Excel, Parquet or Feather; text may be packed), or a folder of them."""
    demo: bool = False
    """Use the NASDAQ Composite, 1999 to 2018, which needs no network."""
    start: date | None = None
    """First day loaded, as YYYY-MM-DD. Default: the start of the history."""
    end: date | None = None
    """Last day loaded, inclusive. Default: the end of the history."""
    interval: str | None = None
    """1d, 1wk, 1mo, or intraday such as 5m or 1h. Default: the file's own, or 1d."""
    adjust: Literal["all", "splits"] = "all"
    """Adjust prices for splits and dividends, or for splits alone."""
    inputs: Many[str] = ()
    """Further columns for the network to read, by name or as FILE:COLUMN (SPY.csv:close). A value must be
    known by the close of its bar."""
    columns: Pairs[str] = Field(default_factory=dict)
    """Columns with unknown names, as ROLE=NAME or ROLE=NUMBER; ROLE= ignores one. The roles are date, time,
    open, high, low, close, volume, adj_close, split, dividend and ticker."""
    stock_splits: Many[str] = ()
    """Splits that the prices do not mark, as DATE=RATIO (2000-03-20=2), or none if large moves are real."""
    dividends: Literal["add", "ignore"] | None = None
    """Add the dividends that a file lists, or ignore them. Default: as its layout and its prices show."""
    duplicates: Literal["first", "last"] | None = None
    """Which row of a file to keep when a date has several with different values. Default: stop."""
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    """Order of day, month and year in a file. Default: the only one that fits every date."""
    decimal: Literal["point", "comma"] | None = None
    """Decimal mark in a file. Default: the one that its numbers show."""
    encoding: str | None = None
    """Encoding of a text file, such as gbk or shift_jis. Default: UTF-8, UTF-16 or Windows-1252."""
    timezone: str | None = None
    """The market's zone, such as Asia/Tokyo, for a file with UTC or Unix times. Default: times as written."""
    offline: bool = False
    """Use the stored snapshot of --ticker, however old, and do not ask Yahoo."""

    @field_validator("interval")
    @classmethod
    def _known_interval(cls, interval: str | None) -> str | None:
        if interval is not None:
            intervals.seconds(interval)
        return interval

    @field_validator("columns")
    @classmethod
    def _known_roles(cls, columns: dict[str, str]) -> dict[str, str]:
        columns = {re.sub("[ -]", "_", role.strip().lower()): name.strip() for role, name in columns.items()}
        if columns.keys() - ROLES:
            raise ValueError(f"the role comes first, as in close=Kurs, and is one of {', '.join(ROLES)}")
        return columns

    @field_validator("stock_splits", mode="before")
    @classmethod
    def _splits_as_text(cls, splits: object) -> object:
        return [f"{day}={ratio}" for day, ratio in splits.items()] if isinstance(splits, dict) else splits

    @field_validator("stock_splits")
    @classmethod
    def _valid_splits(cls, splits: tuple[str, ...]) -> tuple[str, ...]:
        named_splits(splits)
        return splits

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, encoding: str | None) -> str | None:
        try:
            "".encode(encoding or "utf-8")
        except (LookupError, ValueError):
            raise ValueError("give an encoding such as gbk, shift_jis or cp1251") from None
        return encoding

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, zone: str | None) -> str | None:
        try:
            return zone and ZoneInfo(zone).key
        except (KeyError, ValueError, OSError):
            raise ValueError("give a zone such as America/New_York or UTC") from None

    @model_validator(mode="after")
    def _start_before_end(self) -> Self:
        if self.start and self.end and self.start > self.end:
            raise ValueError(f"--start {self.start} is after --end {self.end}")
        return self
