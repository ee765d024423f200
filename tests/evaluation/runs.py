"""Made-up runs, with no training and no broker, for tests of what comes after them."""

import numpy as np
import pandas as pd

from lstm_signals.evaluation.run import Run
from lstm_signals.forecasting.baseline.averages import baseline_forecasts
from lstm_signals.forecasting.forecasts import Forecasts
from lstm_signals.settings import Settings
from lstm_signals.trading.ledger import Ledger

WARM_UP = 40
DRIFT = 0.0002


def ledger_of(close, weights, bps=5, cash=100_000):
    """An account that trades at each close to the weight given for it."""
    weights = pd.Series(weights, close.index, float)
    change = weights.diff().fillna(weights).shift().iloc[1:]
    returns = ((weights.shift() * close.pct_change()).iloc[1:] - change.abs() * bps / 1e4).clip(lower=-1)
    returns = returns.where((1 + returns).cumprod().shift(fill_value=1) > 0, 0)
    equity = cash * (1 + returns).cumprod()
    value = (change * equity.shift(fill_value=cash))[change != 0]
    price = close.shift()[value.index]
    fills = pd.DataFrame({"size": value / price, "price": price, "commission": value.abs() * bps / 1e4})
    return Ledger(
        equity=equity,
        returns=returns,
        weights=weights.iloc[:-1].set_axis(returns.index),
        fills=fills.assign(slippage=0.0, ticker="made up").reset_index(),
        orders=pd.DataFrame(),
        trades=int(((weights != 0) & (weights.shift(fill_value=0) == 0)).iloc[:-1].sum()),
        rejected_orders=0,
    )


def made_up_run(bars, signal=0.0, outside=None, weights=None, **settings):
    """A run whose network adds `signal` to the drift. `weights` adds or replaces strategies."""
    settings = Settings(**{"interval": "1d", "warm_up": WARM_UP, "refit": "month", **settings})
    close, outside = bars["close"], pd.DataFrame(outside or {}, bars.index)
    drift = pd.Series(DRIFT, bars.index).where(np.arange(len(bars)) >= WARM_UP - 1)
    expected, volatility = drift + signal, 0 * drift + 0.015
    lines = {
        "forecast": close * np.exp(expected),
        "expected_return": expected,
        "raw_return": expected,
        "trust": 0 * drift + np.any(signal),
        "volatility": volatility,
        "lower": close * np.exp(expected - 0.02),
        "upper": close * np.exp(expected + 0.02),
        "prob_up": 0 * drift + 0.5,
    }
    forecasts = Forecasts(
        lines=pd.DataFrame(lines),
        no_network=pd.DataFrame({"expected_return": drift, "volatility": volatility}),
        members=pd.DataFrame({"network_1": expected, "network_2": -expected}),
        refits=pd.DataFrame({"train_loss": 1.0, "test_loss": 1.1}, bars.index[WARM_UP - 1 :: 21]),
        settings=settings,
    )
    held = {
        **dict.fromkeys(("lstm", "raw_sign"), expected > 0),
        "no_network": drift > 0,
        "sma_cross": close > close.rolling(20).mean(),
        "ema_cross": close > close.ewm(span=12).mean(),
        "buy_and_hold": 1,
        **{name: closes > close for name, closes in outside.items()},
        **(weights or {}),
    }
    return Run(
        bars=bars,
        settings=settings,
        forecasts=forecasts,
        baselines=baseline_forecasts(close, drift, settings),
        outside=outside,
        first_scored=WARM_UP - 1,
        ledgers={name: ledger_of(close.iloc[WARM_UP - 1 :], some) for name, some in held.items()},
        custom_name="Mine" if "custom" in held else None,
    )


def hint(outcomes, correlation, seed=1):
    """The best forecast of `outcomes` from a source that has this correlation with them."""
    outcomes = (outcomes - outcomes.mean()).fillna(0)
    noise = np.random.default_rng(seed).normal(0, outcomes.std(), len(outcomes))
    return correlation * (correlation * outcomes + np.sqrt(1 - correlation**2) * noise)
