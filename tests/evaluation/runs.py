"""Made-up runs, with no training and no Backtrader, for tests of what comes after them."""

import numpy as np
import pandas as pd

from lstm_signals.evaluation.run import Run
from lstm_signals.forecasting.forecasts import LINES, Forecasts
from lstm_signals.prices.bars import FIELDS
from lstm_signals.settings import Settings
from lstm_signals.trading.market import Market
from lstm_signals.trading.replay import replay
from lstm_signals.trading.sizing import Band

WARM_UP = 40
DRIFT = 0.0002


def ledger_of(close, weights, bps=5, cash=100_000):
    """An account that trades at each close to the weight given for it."""
    bars = close.to_frame("close").reindex(columns=FIELDS)
    settings = Settings(commission_bps=bps, slippage_bps=0, cash=cash, fill="close")
    return held(Market({"made up": bars}, settings, close.index[0]), weights)


def held(market, weights):
    return replay(market, market.panel([pd.Series(weights, market.dates, float).fillna(0)]), Band())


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
        lines=pd.DataFrame({name: lines.get(name, expected) for name in LINES}),
        no_network=pd.DataFrame(
            dict.fromkeys(("expected_return", "open_return", "holding_return"), drift)
            | {"volatility": volatility}
        ),
        members=pd.DataFrame({"network_1": expected, "network_2": -expected}),
        refits=pd.DataFrame({"train_loss": 1.0, "test_loss": 1.1}, bars.index[WARM_UP - 1 :: 21]),
        settings=settings,
    )
    rules = {
        **dict.fromkeys(("lstm", "raw_sign"), expected > 0),
        "no_network": drift > 0,
        "sma_cross": close > close.rolling(20).mean(),
        "ema_cross": close > close.ewm(span=12).mean(),
        "buy_and_hold": 1,
        **{name: closes > close for name, closes in outside.items()},
        **(weights or {}),
    }
    pool = {bars.attrs.get("name", "prices"): bars}
    models = {"lstm": dict.fromkeys(pool, forecasts)}
    market = Market(pool, settings, bars.index[WARM_UP - 1])
    return Run(
        market=market,
        models=models,
        external=outside,
        ledgers={name: held(market, some) for name, some in rules.items()},
        labels={"custom": "Mine"},
    )


def given_forecasts(expected, volatility, settings):
    """One ticker's, in which the network says no more than the drift."""
    lines = pd.DataFrame({name: volatility if name == "volatility" else expected for name in LINES})
    plain = lines[["expected_return", "volatility", "open_return", "holding_return"]]
    return Forecasts(lines=lines, no_network=plain, members=plain, refits=plain, settings=settings)


def hint(outcomes, correlation, seed=1):
    """The best forecast of `outcomes` from a source that has this correlation with them."""
    outcomes = (outcomes - outcomes.mean()).fillna(0)
    noise = np.random.default_rng(seed).normal(0, outcomes.std(), len(outcomes))
    return correlation * (correlation * outcomes + np.sqrt(1 - correlation**2) * noise)
