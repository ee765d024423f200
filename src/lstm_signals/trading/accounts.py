"""The accounts of a backtest: each has a key, a label, and a rule from forecasts to weights."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..errors import InputError
from ..forecasting.forecasts import Forecasts
from ..settings import Settings
from .allocation import PortfolioRule
from .costs import YEAR
from .feed import to_days
from .market import Market, Pool, calendar
from .rule import baseline_weights, rule_weights, sign_weights
from .sizing import DRIFT, Band

Models = Mapping[str, Mapping[str, Forecasts]]
"""Each model's forecasts, by ticker. The first model is `lstm`."""

BUY_AND_HOLD, EQUAL_WEIGHT = "buy_and_hold", "equal_weight"


class Signal(NamedTuple):
    """One ticker's forecasts, as the rules weigh them: log returns from the price at which an order fills."""

    expected: pd.Series
    holding: pd.Series | None
    volatility: pd.Series


class Account(NamedTuple):
    label: str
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
        return "lstm", "no_network", "sma_cross", "ema_cross", EQUAL_WEIGHT
    return "lstm", "raw_sign", "no_network", "sma_cross", "ema_cross", BUY_AND_HOLD


def accounts(market: Market, models: Models, outside: pd.DataFrame | None = None) -> dict[str, Account]:
    """The `account_keys`, then one for each further model and each column of `outside` forecast closes."""
    settings, ours = market.settings, [models["lstm"][name] for name in market.pool]

    def ruled(label: str, signals: Iterable[Signal]) -> Account:
        rule = _ranked if market.portfolio else _timed
        return Account(label, partial(rule, market, list(signals)), rule_band(settings, market.portfolio))

    def plain(label: str, own_weights: Iterable[pd.Series]) -> Account:
        band = rule_band(settings, True) if market.portfolio else Band(DRIFT)
        return Account(label, partial(_equal_shares, market, own_weights), band)

    def signals(tables: Iterable[pd.DataFrame]) -> Iterable[Signal]:
        return (Signal(*(table[line] for line in signal_lines(settings))) for table in tables)

    def model(key: str) -> Iterable[Signal]:
        return signals(models[key][name].lines for name in market.pool)

    def baseline(key: str) -> Iterable[pd.Series]:
        return (baseline_weights(bars["close"], settings)[key] for bars in market.pool.values())

    def given(closes: pd.Series) -> Iterable[Signal]:
        (bars,), plain = market.pool.values(), ours[0].no_network
        returns = np.log(closes / bars["close"]).where(plain["volatility"].notna())
        return [Signal(returns, None, plain["volatility"])]

    usual = {
        "lstm": ruled("LSTM", model("lstm")),
        "raw_sign": plain(
            "LSTM direction only", (sign_weights(f.lines["raw_return"], settings) for f in ours)
        ),
        "no_network": ruled("Without the LSTM", signals(one.no_network for one in ours)),
        "sma_cross": plain("SMA crossover", baseline("sma_cross")),
        "ema_cross": plain("EMA crossover", baseline("ema_cross")),
        BUY_AND_HOLD: plain("Buy-and-hold", baseline(BUY_AND_HOLD)),
        EQUAL_WEIGHT: plain("Equal weight", baseline(BUY_AND_HOLD)),
    }
    return {
        **{key: usual[key] for key in account_keys(market.portfolio)},
        **{key: ruled(key, model(key)) for key in models if key != "lstm"},
        **{
            str(key): ruled(str(key), given(closes))
            for key, closes in ({} if outside is None else outside).items()
        },
    }


def open_market(pool: Pool, models: Models, portfolio: bool, outside: pd.DataFrame | None = None) -> Market:
    """Trading starts once every model has a forecast, for two tickers if it can, or at `test_start`."""
    settings, dates = next(iter(models["lstm"].values())).settings, calendar(pool)
    columns = {name: [model[name].lines["forecast"] for model in models.values()] for name in pool}
    extra = [] if outside is None else [closes for _, closes in outside.items()]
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
        per_year = len(bars) * YEAR / np.ptp(to_days(bars.index))
        raise InputError(
            f"--target-volatility is {target:g}, which looks like a yearly figure. It is per bar: for "
            f"{target:.0%} a year on these bars, give {target / math.sqrt(per_year):.2g}."
        )
