"""The accounts of a backtest: each has a key, and a rule from forecasts to weights."""

import math
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..errors import InputError
from ..forecasting.forecasts import Forecasts
from ..intervals import DAYS_A_YEAR
from ..settings import Settings
from .allocation import PortfolioRule
from .feed import to_days
from .market import Market, Pool, calendar
from .rule import ema_lead, rule_weights, sign_weights, sma_lead
from .sizing import DRIFT, Band

type Models = Mapping[str, Mapping[str, Forecasts]]
"""Each model's forecasts, by ticker. The first model is `lstm`."""


class Signal(NamedTuple):
    """One ticker's forecasts, as the rules weigh them: log returns from the price at which an order fills."""

    expected: pd.Series
    holding: pd.Series | None
    volatility: pd.Series


class Account(NamedTuple):
    weights: Callable[[], np.ndarray]
    band: Band


def signal_lines(settings: Settings) -> tuple[str, str, str]:
    """The indicator's lines that make a `Signal`."""
    return "expected_return" if settings.fill == "close" else "open_return", "holding_return", "volatility"


def rule_band(settings: Settings, portfolio: bool) -> Band:
    return Band(0, settings.portfolio_band) if portfolio else Band(min(DRIFT, settings.rebalance_band))


def account_keys(portfolio: bool) -> tuple[str, ...]:
    """Those that every backtest has. The last is the one that the rest are measured against."""
    if portfolio:
        return "lstm", "no_network", "sma_cross", "ema_cross", "equal_weight"
    return "lstm", "raw_sign", "no_network", "sma_cross", "ema_cross", "buy_and_hold"


def accounts(market: Market, models: Models, external: pd.DataFrame | None = None) -> dict[str, Account]:
    """The `account_keys`, then one for each further model and each column of `external` forecast closes."""
    settings, ours = market.settings, [models["lstm"][name] for name in market.pool]

    def ruled(signals: Iterable[Signal]) -> Account:
        rule = _ranked if market.portfolio else _timed
        return Account(partial(rule, market, list(signals)), rule_band(settings, market.portfolio))

    def on_lines(tables: Iterable[pd.DataFrame]) -> Account:
        return ruled(Signal(*(table[line] for line in signal_lines(settings))) for table in tables)

    def on_closes(closes: pd.Series) -> Account:
        (bars,) = market.pool.values()
        volatility = ours[0].no_network["volatility"]
        return ruled([Signal(np.log(closes / bars["close"]).where(volatility.notna()), None, volatility)])

    def on_sign(signals: Iterable[pd.Series]) -> Account:
        band = rule_band(settings, True) if market.portfolio else Band(DRIFT)
        return Account(partial(_equal_shares, market, (sign_weights(one, settings) for one in signals)), band)

    closes = [bars["close"] for bars in market.pool.values()]
    found = {
        **{key: on_lines(model[name].lines for name in market.pool) for key, model in models.items()},
        **{str(key): on_closes(given) for key, given in ({} if external is None else external).items()},
        "raw_sign": on_sign(one.lines["raw_return"] for one in ours),
        "no_network": on_lines(one.no_network for one in ours),
        "sma_cross": on_sign(sma_lead(close, settings) for close in closes),
        "ema_cross": on_sign(ema_lead(close, settings) for close in closes),
        account_keys(market.portfolio)[-1]: on_sign(closes),  # a price is always above zero
    }
    return {
        key: found[key]
        for key in (*account_keys(market.portfolio), *models, *map(str, () if external is None else external))
    }


def open_market(pool: Pool, models: Models, portfolio: bool, external: pd.DataFrame | None = None) -> Market:
    """Trading starts once every model has a forecast, for two tickers if it can, or at `test_start`."""
    settings, dates = next(iter(models["lstm"].values())).settings, calendar(pool)
    columns = {name: [model[name].lines["forecast"] for model in models.values()] for name in pool}
    extra = [] if external is None else [closes for _, closes in external.items()]
    ready = {n: max(one.first_valid_index() or dates[-1] for one in (*columns[n], *extra)) for n in pool}
    first = int(dates.searchsorted(sorted(ready.values())[:2][-1]))
    tested = int(dates.searchsorted(pd.Timestamp(settings.test_start))) if settings.test_start else 0
    if tested == len(dates):
        raise InputError(f"--test-start is {settings.test_start}, but the bars end on {dates[-1]:%Y-%m-%d}.")
    _refuse_yearly_target(pool, settings)
    return Market(pool, settings, dates[max(first, tested - 1)], portfolio, ready)


def _timed(market: Market, signals: list[Signal]) -> np.ndarray:
    ((expected, holding, volatility),), settings = signals, market.settings
    cost = market.costs.per_side(market.closes[:, 0], market.spreads[:, 0], settings.cash)
    return market.panel([rule_weights(expected, volatility, settings, holding, cost)])


def _ranked(market: Market, signals: list[Signal]) -> np.ndarray:
    rule = PortfolioRule(market.settings, market.costs, len(signals))
    forecasts = map(market.panel, zip(*signals, strict=True))
    return np.array(list(map(rule.step, market.members, *forecasts, market.quotes, market.spreads)))


def _equal_shares(market: Market, own_weights: Iterable[pd.Series]) -> np.ndarray:
    """Each member's own weight, within an equal share of the account."""
    weights = market.panel(own_weights)
    if not market.portfolio:
        return weights
    return weights * market.members / market.members.sum(axis=1, keepdims=True).clip(min=1)


def _refuse_yearly_target(pool: Pool, settings: Settings) -> None:
    """A yearly figure is far above any bar's volatility, and would turn the sizing off without a word."""
    target = settings.target_volatility or 0
    if target >= 0.05 and all(target > 3 * np.log(bars["close"]).diff().std() for bars in pool.values()):
        bars = next(iter(pool.values()))
        per_year = len(bars) * DAYS_A_YEAR / np.ptp(to_days(bars.index))
        raise InputError(
            f"--target-volatility is {target:g}, which looks like a yearly figure. It is per bar: for "
            f"{target:.0%} a year on these bars, give {target / math.sqrt(per_year):.2g}."
        )
