"""The portfolio and its baselines: accounts that hold many tickers, on the same dates and costs."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import pandas as pd

from .. import intervals
from ..evaluation.ranking import Ranking, outcomes, rank_forecasts
from ..forecasting.forecasts import Forecasts
from ..settings import Settings
from ..trading.allocation import equal_shares, listed, top_weights
from ..trading.feed import Known
from ..trading.ledger import Ledger
from ..trading.portfolio import trade_portfolio
from ..trading.rule import baseline_weights
from ..trading.simulation import Pool, trade
from ..trading.user_strategy import UserStrategy, blamed


class Signals(NamedTuple):
    """A column per ticker, and a row per date on which any has a bar."""

    expected_return: pd.DataFrame
    raw_return: pd.DataFrame
    volatility: pd.DataFrame
    drift: pd.DataFrame
    plain_volatility: pd.DataFrame

    @classmethod
    def of(cls, forecasts: Mapping[str, Forecasts]) -> Signals:
        ours = ({n: f.lines[line] for n, f in forecasts.items()} for line in cls._fields[:3])
        plain = ({n: f.no_network[line] for n, f in forecasts.items()} for line in cls._fields[:3:2])
        return cls(*(pd.DataFrame(columns) for columns in (*ours, *plain)))

    def opens(self, settings: Settings) -> pd.Timestamp:
        """The first close that decides an order: once there is a choice of tickers, and from `test_start`."""
        dates, firsts = self.drift.index, sorted(self.expected_return.notna().to_numpy().argmax(axis=0))
        tested = dates.searchsorted(pd.Timestamp(settings.test_start)) if settings.test_start else 0
        return dates[max(firsts[:2][-1], tested - 1)]


def trade_account(name: str, pool: Pool, signals: Signals, settings: Settings) -> Ledger:
    """`lstm`, `no_network`, or one of `baseline_weights` in equal shares of the listed tickers."""
    if name == "lstm":
        weights = top_weights(signals.expected_return, signals.volatility, settings)
    elif name == "no_network":
        weights = top_weights(signals.drift, signals.plain_volatility, settings)
    else:
        own = {ticker: baseline_weights(bars["close"], settings)[name] for ticker, bars in pool.items()}
        weights = equal_shares(pd.DataFrame(own).where(signals.expected_return.notna()), settings)
    ledger = trade_portfolio(pool, weights, signals.opens(settings), at_next_open(settings))
    return _on_usual_dates(ledger, signals, settings)


def trade_custom(
    custom: UserStrategy, pool: Pool, forecasts: Mapping[str, Forecasts], signals: Signals, settings: Settings
) -> Ledger:
    """The user's strategy, with a named feed per ticker, on which an indicator finds the pooled forecasts."""
    known = {name: Known(settings, forecasts[name].lines.to_numpy()) for name in pool}
    with blamed(settings.strategy):
        ledger = trade(pool, *custom, signals.opens(settings), at_next_open(settings), known)
    return _on_usual_dates(ledger, signals, settings)


def rank_signals(pool: Pool, signals: Signals, settings: Settings) -> Ranking:
    models = {"lstm": signals.expected_return, "lstm_raw": signals.raw_return, "no_network": signals.drift}
    scored = {name: frame.loc[signals.opens(settings) :] for name, frame in models.items()}
    return rank_forecasts(scored, *outcomes(pool, settings.horizon), settings.horizon)


def at_next_open(settings: Settings) -> Settings:
    """A fill at the same close would let New York's close decide a trade in Paris, hours after it shut."""
    return settings.replace(fill="open")


def _on_usual_dates(ledger: Ledger, signals: Signals, settings: Settings) -> Ledger:
    """A return for each usual bar, so that one coin's weekends do not add a hundred days to every year."""
    dates, forecasts = ledger.equity.index, signals.expected_return
    if intervals.is_intraday(settings.interval or "1d"):
        return ledger
    if settings.interval == "1d":
        usual = (2 * forecasts.count(axis=1) > listed(forecasts, settings).sum(axis=1))[dates].to_numpy()
    else:
        usual = ~dates.to_period("W" if settings.interval == "1wk" else "M").duplicated("last")
    kept = dates[usual | (dates == dates[-1])]
    if len(kept) == len(dates):
        return ledger
    returns = (1 + ledger.returns).groupby(kept[kept.searchsorted(dates)]).prod() - 1
    return replace(ledger, equity=ledger.equity[kept], returns=returns, weights=ledger.weights[kept])
