"""Which prices to load, and how to read them."""

from __future__ import annotations

from datetime import date
from pathlib import Path
from typing import Literal

from pydantic import field_validator

from .. import intervals
from .base import Group, Many


class PriceSettings(Group):
    """Prices"""

    ticker: Many[str] = ()
    """Yahoo symbol. With --csv, the ticker to pick from a file that holds several."""
    csv: Many[Path] = ()
    """File of prices."""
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
    """Further columns for the network to read. A value must be known by the close of its bar."""

    @field_validator("interval")
    @classmethod
    def _known_interval(cls, interval: str | None) -> str | None:
        if interval is not None:
            intervals.seconds(interval)
        return interval
