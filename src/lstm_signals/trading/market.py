"""The bars of N >= 1 tickers on one calendar. An array has a row per date and a column per ticker."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from .. import intervals
from ..errors import InputError
from ..prices import quotes
from ..settings import Settings
from .costs import Costs
from .feed import to_days
from .liquidity import had_trades, half_spreads

type Pool = Mapping[str, pd.DataFrame]
TRADED_BARS = 63


def delisted_after(settings: Settings) -> float:
    """Days without a bar after which a ticker counts as delisted. No bar says that it is the last."""
    return max(14, 3 * intervals.seconds(settings.interval or "1d") / intervals.DAY)


def calendar(pool: Pool) -> pd.DatetimeIndex:
    """Every date on which some ticker has a bar."""
    return pd.DatetimeIndex(np.unique(np.concatenate([bars.index for bars in pool.values()])), name="date")


class Membership:
    """Which tickers a portfolio may hold: those with a recent forecast, or the `most_traded` of them."""

    def __init__(self, settings: Settings, tickers: int) -> None:
        self._most, self._patience = settings.most_traded, delisted_after(settings)
        self._latest = np.full(tickers, -np.inf)
        self._bars, self._level = np.zeros((2, tickers))

    def step(self, day: float, ready: np.ndarray, money: np.ndarray) -> np.ndarray:
        """`ready` marks the tickers with a forecast on this day, and `money` is their close times volume."""
        self._latest[ready] = day
        listed = day - self._latest <= self._patience
        if not self._most:
            return listed
        known = ready & np.isfinite(money)
        self._bars[known] += 1
        # A mean of logs, so that one frantic day does not carry a thin stock in.
        memory = self._bars[known].clip(max=TRADED_BARS)
        self._level[known] += (np.log1p(money[known]) - self._level[known]) / memory
        listed[np.argsort(np.where(listed, -self._level, np.inf), kind="stable")[self._most :]] = False
        return listed


class Market:
    """All that the accounts of one backtest share: bars, dates and costs.

    Parameters
    ----------
    opens
        The first close that decides an order.
    portfolio
        Whether the tickers are held together. If so, orders fill at the open whatever the settings say: a
        fill at the same close would let New York's close decide a trade in Paris, hours after it shut.
    ready
        The date of each ticker's first forecast. Default: its first bar.
    """

    def __init__(
        self,
        pool: Pool,
        settings: Settings,
        opens: pd.Timestamp,
        portfolio: bool = False,
        ready: Mapping[str, pd.Timestamp] | None = None,
    ) -> None:
        self.pool, self.opens, self.portfolio, self.ready = pool, opens, portfolio, ready or {}
        self.settings = settings.replace(fill="open") if portfolio else settings
        self.costs = Costs.of(settings)
        self.tickers = pd.Index(list(pool))
        self.dates = calendar(pool)
        self.days, self.first = to_days(self.dates), int(self.dates.searchsorted(opens))
        self.rows = {name: self.dates.searchsorted(bars.index) for name, bars in pool.items()}

    def panel(self, columns: Iterable[Any]) -> np.ndarray:
        """From each ticker's values, a value for each of its bars. NaN where it has no bar."""
        values = np.full((len(self.dates), len(self.pool)), np.nan)
        for place, (rows, column) in enumerate(zip(self.rows.values(), columns, strict=True)):
            values[rows, place] = column
        return values

    def frame(self, values: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame(values, self.dates, self.tickers, copy=False)

    def latest(self, values: np.ndarray) -> np.ndarray:
        """Each ticker's last known value, and 0 before its first."""
        return np.ascontiguousarray(self.frame(values).ffill().fillna(0))

    def liquidity(self, ticker: str, count: int) -> tuple[np.ndarray, np.ndarray]:
        """`spreads` and `traded` on the last `count` bars of one ticker."""
        cells = self.rows[ticker][-count:], self.tickers.get_loc(ticker)
        return self.spreads[cells], self.traded[cells]

    @cached_property
    def closes(self) -> np.ndarray:
        return self.panel(bars["close"] for bars in self.pool.values())

    @cached_property
    def marks(self) -> np.ndarray:
        """The prices at which positions are valued."""
        return self.latest(self.closes)

    @cached_property
    def quotes(self) -> np.ndarray:
        return self.panel(map(quotes, self.pool.values()))

    @cached_property
    def volumes(self) -> np.ndarray:
        return self.panel(bars["volume"] for bars in self.pool.values())

    @cached_property
    def spreads(self) -> np.ndarray:
        """The half-spread that is evident at each close."""
        return self.latest(self.panel(map(half_spreads, self.pool.values())))

    @cached_property
    def traded(self) -> np.ndarray:
        """Where there is a bar on which an order can fill."""
        return self.panel(map(had_trades, self.pool.values())) == 1

    @cached_property
    def listed(self) -> np.ndarray:
        """Where a ticker has had a bar lately."""
        days = self.days[:, None]
        latest = np.maximum.accumulate(np.where(np.isfinite(self.closes), days, -np.inf))
        return days - latest <= delisted_after(self.settings)

    @cached_property
    def members(self) -> np.ndarray:
        """The `Membership` after each close."""
        if self.settings.most_traded and not (self.volumes > 0).any():
            raise InputError("--most-traded ranks the tickers by their volume, and they have none.")
        firsts = self.dates.searchsorted([self.ready.get(name, self.dates[0]) for name in self.pool])
        ready = np.isfinite(self.closes) & (np.arange(len(self.dates))[:, None] >= firsts)
        membership = Membership(self.settings, len(self.pool))
        return np.array(list(map(membership.step, self.days, ready, self.closes * self.volumes)))

    @cached_property
    def scored(self) -> pd.DatetimeIndex:
        """The dates that get a return: the usual ones, so that a coin's weekends do not lengthen the year."""
        interval, usual = self.settings.interval or "1d", np.ones(len(self.dates), bool)
        if self.portfolio and interval == "1d":
            usual = 2 * np.isfinite(self.closes).sum(axis=1) > self.listed.sum(axis=1)
        elif self.portfolio and not intervals.is_intraday(interval):
            usual = ~self.dates.to_period("W" if interval == "1wk" else "M").duplicated("last")
        usual[-1] = True
        return self.dates[usual & (self.dates > self.opens)]
