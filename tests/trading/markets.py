"""Made-up markets that are awkward to trade, and an account worked out afresh from its fills."""

import numpy as np
import pandas as pd

from lstm_signals import Settings
from lstm_signals.trading.market import Market
from tests.series import random_bars


def bouncing_bars(count=600, seed=0, half_spread=0.01, trades=4):
    """A random walk, seen through a few trades a day, each at the bid or at the ask."""
    rng = np.random.default_rng(seed)
    middle = 100 * np.exp(rng.normal(0, 0.01 / trades**0.5, count * trades).cumsum()).reshape(count, trades)
    prices = middle * (1 + half_spread * rng.choice([-1, 1], middle.shape))
    columns = {
        "open": prices[:, 0],
        "high": prices.max(axis=1),
        "low": prices.min(axis=1),
        "close": prices[:, -1],
    }
    return pd.DataFrame(columns | {"volume": 1e6}, pd.bdate_range("2015-01-05", periods=count, name="date"))


def awkward_market(seed, portfolio):
    """Any mix of costs, spreads, holidays, halts, listings, missing opens and bars without trades."""
    rng = np.random.default_rng(seed)
    choices = {
        "commission_bps": [0, 2, 40],
        "slippage_bps": [0, 3, 50],
        "fee_per_order": [0, 4.95],
        "fee_per_share": [0, 0.01],
        "borrow_rate": [0, 0.08],
        "cash_rate": [0, 0.04],
        "lot": [None, None, 0.1, 1, 25],
        "cash": [3000, 1e6],
        "fill": ["open", "open", "close"],
    }
    settings = Settings(
        interval="1d", **{name: some[rng.integers(len(some))] for name, some in choices.items()}
    )
    pool = {}
    for name in "ABCD" if portfolio else "A":
        kind, own = rng.integers(4), int(rng.integers(1000))
        bars = bouncing_bars(130, own) if kind == 0 else random_bars(130, own, "BBBD"[kind], volatility=0.04)
        bars.loc[rng.random(130) < 0.05, "volume"] = 0
        bars.loc[rng.random(130) < rng.choice([0, 0.02, 1]), "open"] = np.nan
        kept, gap = rng.random(130) > 0.05, rng.integers(-20, 160)
        kept[max(gap, 0) : gap + 25] = False
        pool[name] = bars[kept]
    return Market(pool, settings, pool["A"].index[5], portfolio)


def equity_afresh(market, fills):
    """From the dates, sizes and prices of the fills, and from the settings, one date at a time."""
    settings, closes = (
        market.settings,
        pd.DataFrame({n: bars.close for n, bars in market.pool.items()}).ffill().fillna(0),
    )
    cash, shares, equity, then = settings.cash, pd.Series(0.0, closes.columns), {}, market.opens
    by_date = dict(list(fills.groupby("date")))
    for date, prices in closes.loc[market.opens :].iterrows():
        years, short = (date - then).days / 365.25, -(shares.clip(upper=0) @ closes.loc[then])
        cash += (
            max(cash - short, 0) * ((1 + settings.cash_rate) ** years - 1)
            - short * settings.borrow_rate * years
        )
        for fill in by_date[date].itertuples() if date in by_date else ():
            cash -= fill.size * fill.price + fill.commission
            shares[fill.ticker] += fill.size
        equity[date], then = cash + shares @ prices, date
    return pd.Series(equity)
