"""Looking for look-ahead: what is decided at a bar must not change when the later bars do."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .errors import InputError
from .forecasting.engine import WalkForward
from .forecasting.forecasts import LINES, Forecasts
from .forecasting.history import Bars
from .forecasting.table import forecast_pool, settings_in_force, to_arrays
from .prices import forward_returns
from .settings import Settings
from .trading.market import Market, Pool
from .trading.portfolio import LSTMPortfolio
from .trading.simulation import trade
from .trading.strategy import LSTMStrategy
from .trading.user_strategy import UserStrategy, user_strategy
from .wording import moment

TOLERANCE = 1e-6
IMPLAUSIBLE = 0.5
"""No honest input has this rank correlation with the next bar's return."""


class Check(NamedTuple):
    name: str
    leak: str | None


class _Decisions(NamedTuple):
    lines: dict[str, pd.DataFrame]
    orders: pd.DataFrame


def audit(pool: Pool, settings: Settings, cuts: int = 4, forecaster: Any = None) -> Iterator[Check]:
    """Rerun the forecasts and the strategy with other futures, and compare each rerun with the whole run.

    A `forecaster` takes the place of the LSTM, and our own rule trades its forecasts.
    """
    settings = settings_in_force(pool, settings.replace(save_model=None))
    if forecaster is not None:
        settings = settings.replace(strategy=None)
    strategy = user_strategy(None, settings) or UserStrategy(
        LSTMStrategy if len(pool) == 1 else LSTMPortfolio, {}
    )
    if settings.inputs and forecaster is None:
        yield Check("inputs against the next return", _prophetic_input(pool))
    lines = forecast_pool(pool, settings, None, forecaster)
    dates = pd.concat(one.lines for one in lines.values()).dropna().index.unique().sort_values()
    if len(dates) < 3:
        raise InputError(f"There are only {len(dates)} forecasts to audit. Use a longer history.")

    firsts = {name: first for name, one in lines.items() if (first := one.lines.first_valid_index())}

    def decide(bars: Pool, forecasts: dict[str, Forecasts], bar_by_bar: bool = False) -> _Decisions:
        market = Market({name: bars[name] for name in firsts}, settings, dates[0], len(pool) > 1)
        orders = trade(market, strategy, forecasts, bar_by_bar).orders.drop(columns="weight")
        return _Decisions({name: one.lines for name, one in forecasts.items()}, orders)

    name = "the whole run"
    try:
        whole = decide(pool, lines)
        for date in dates[np.unique(np.linspace(0, len(dates) - 1, cuts + 2).astype(int)[1:-1])]:
            cut = {ticker: some for ticker, bars in pool.items() if len(some := bars.loc[:date])}
            altered = {ticker: _another_future(bars, date) for ticker, bars in pool.items()}
            for name, bars in (
                (f"cut off after {moment(date)}", cut),
                (f"altered after {moment(date)}", altered),
            ):
                if bars is altered or date >= max(firsts.values()):  # a strategy needs all its feeds
                    rerun = decide(bars, forecast_pool(bars, settings, None, forecaster))
                    yield Check(name, _difference(whole, rerun, date))
        name = "bar by bar"
        stepped = {
            n: replace(lines[n], lines=table) for n, table in _bar_by_bar(pool, settings, forecaster).items()
        }
        yield Check(name, _difference(whole, decide(pool, stepped, True), dates[-1]))
    except InputError as error:
        if not (isinstance(error.__cause__, IndexError) and "array index" in str(error.__cause__)):
            raise
        yield Check(name, f"The strategy read a bar that had not arrived. {error}")


def _bar_by_bar(pool: Pool, settings: Settings, forecaster: Any) -> dict[str, pd.DataFrame]:
    """The forecasts of an engine that is never handed a bar before its time."""
    engine = WalkForward(settings, list(pool), forecaster)
    arrays = {n: to_arrays(b, settings) for n, b in pool.items()}
    rows: dict[str, list[np.ndarray]] = {name: [] for name in pool}
    for time in np.unique(np.concatenate([bars.times for bars in arrays.values()])):
        upcoming = {name: Bars(*(part[len(rows[name]) :][:1] for part in arrays[name])) for name in pool}
        for name, new in engine.extend({n: bar for n, bar in upcoming.items() if time in bar.times}).items():
            rows[name].append(new.lines[0])
    return {name: pd.DataFrame(rows[name], pool[name].index, list(LINES)) for name in pool}


def _another_future(bars: pd.DataFrame, date: pd.Timestamp) -> pd.DataFrame:
    """After `date`, every move is mirrored, and volumes and inputs come in reverse order."""
    later, altered = bars.index > date, bars.copy()
    pivot = bars["close"].iloc[max(0, (~later).sum() - 1)]
    mirrored = pivot**2 / bars.loc[later, ["open", "low", "high", "close"]].to_numpy()
    altered.loc[later] = np.column_stack([mirrored, bars.loc[later].to_numpy()[::-1, 4:]])
    return altered


def _difference(whole: _Decisions, rerun: _Decisions, until: pd.Timestamp) -> str | None:
    """The first forecast, or else the first order, that is not the same in both, up to `until`."""
    for ticker, lines in rerun.lines.items():
        before, after = whole.lines[ticker].loc[:until], lines.loc[:until]
        for row, column in np.argwhere(~np.isclose(before, after, TOLERANCE, 1e-9, equal_nan=True))[:1]:
            return (
                f"{ticker}'s {LINES[column]} on {moment(before.index[row])} was "
                f"{before.iat[row, column]:.8g} in the whole run and {after.iat[row, column]:.8g} here."
            )
    first, second = (
        list(run.orders[run.orders["date"] <= until].itertuples(False)) for run in (whole, rerun)
    )
    for number in range(max(len(first), len(second))):
        pair = [orders[number] if number < len(orders) else None for orders in (first, second)]
        if not (pair[0] and pair[1] and _same_order(pair[0], pair[1])):
            date = min(order.date for order in pair if order)
            then, now = (_describe(order) if order and order.date == date else "no order" for order in pair)
            return f"On {moment(date)} the strategy placed {then} in the whole run and {now} in this one."
    return None


def _same_order(one: tuple, other: tuple) -> bool:
    pairs = zip(one, other, strict=True)
    return all(np.isclose(a, b, TOLERANCE, 0, True) if isinstance(a, float) else a == b for a, b in pairs)


def _describe(order: NamedTuple) -> str:
    _, ticker, size, kind, limit = order
    price = "" if kind in ("Market", "Close") else f" at {limit:.8g}"
    return f"a {kind} order to {'buy' if size > 0 else 'sell'} {abs(size):.8g} {ticker}{price}"


def _prophetic_input(pool: Pool) -> str | None:
    """A column computed from the future stays the same in every rerun, so it is judged by its skill."""
    for bars in pool.values():
        ahead = forward_returns(bars["close"], 1)
        for name, column in bars.iloc[:, 5:].items():
            for reading in (column, column.diff(), column / bars["close"]):
                ranks = pd.concat([reading, ahead], axis=1).dropna().rank()
                match = ranks.corr().iat[0, 1]
                if abs(match) > IMPLAUSIBLE and abs(match) * len(ranks) ** 0.5 > 5:
                    return (
                        f"The input {name!r} has a rank correlation of {match:.2f} with the next return. "
                        "It was probably computed from later bars, or is dated a bar early."
                    )
    return None
