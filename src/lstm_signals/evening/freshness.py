"""Whether prices are recent enough to trade on."""

from datetime import timedelta

import numpy as np
import pandas as pd

from ..prices import yahoo
from ..settings import Settings
from ..trading.market import Pool
from ..wording import moment

HOLIDAYS = 3
"""Yahoo has just said that there is no later bar, so this many days without one are taken for holidays."""


def stale_prices(pool: Pool, settings: Settings) -> dict[str, str]:
    """Why each stale ticker is so. An order is for the next open, which must not have passed.

    A file does not say when its market closes, so it is old once a whole trading day has gone by in UTC.
    """
    newest = max(bars.index[-1] for bars in pool.values())
    today = yahoo.now().tz_localize(None)
    asked_yahoo = not (settings.csv or settings.demo or settings.offline or settings.end)
    reasons = {}
    for name, bars in pool.items():
        last, ends = bars.index[-1], f"Its prices end on {moment(bars.index[-1])}"
        same_day = last < newest and last.date() == newest.date()
        if bars.attrs["stale"]:
            reasons[name] = f"{ends}, and Yahoo could not be asked for more."
        elif same_day or _trading_days(bars, newest + pd.Timedelta(days=1)):
            reasons[name] = f"{ends}, and another ticker's on {moment(newest)}."
        elif _trading_days(bars, today) > HOLIDAYS * asked_yahoo:
            reasons[name] = f"{ends}, and today is {today:%Y-%m-%d}."
    return reasons


def _trading_days(bars: pd.DataFrame, end: pd.Timestamp) -> int:
    """Those after the last bar and before the day of `end`. Weekends count if it trades on them."""
    recent = bars.index[bars.index > bars.index[-1] - pd.Timedelta(days=14)]
    week = "1111111" if {1, 5} <= set(recent.day_of_week) else "1111100"
    first = bars.index[-1].date() + timedelta(days=1)
    return max(0, int(np.busday_count(first, end.date(), week)))
