"""Made-up bars for tests."""

from pathlib import Path

import numpy as np
import pandas as pd

RELEASED = Path(__file__).with_name("released") / "format-1"


def random_bars(count=300, seed=0, freq="B", start="2015-01-05", drift=0.0005, volatility=0.015):
    """A random walk with gaps, ranges and volume."""
    rng = np.random.default_rng(seed)
    gap, session = rng.normal(drift / 2, volatility * np.array([[0.5], [0.87]]), (2, count))
    close = 100 * np.exp(np.cumsum(gap + session))
    opens = close / np.exp(session)
    above, below = np.exp(np.abs(rng.normal(0, volatility / 2, (2, count))))
    columns = {
        "open": opens,
        "high": np.maximum(opens, close) * above,
        "low": np.minimum(opens, close) / below,
        "close": close,
        "volume": np.round(rng.lognormal(13, 0.4, count)),
    }
    return pd.DataFrame(columns, pd.date_range(start, periods=count, freq=freq, name="date"))


def predictable_bars(count=700, seed=0, strength=-0.5):
    """Each return undoes part of the last, so the network is soon trusted and the strategy trades often."""
    bars = random_bars(count, seed)
    noise, returns = np.log(bars.close).diff().fillna(0).to_numpy(), np.zeros(count)
    for t in range(1, count):
        returns[t] = strength * returns[t - 1] + noise[t]
    prices = ["open", "high", "low", "close"]
    bars[prices] = bars[prices].mul(100 * np.exp(returns.cumsum()) / bars.close, axis=0)
    bars["open"] = bars.close.shift().fillna(bars.open) * np.exp(noise / 20)
    return bars.assign(high=bars[prices].max(axis=1), low=bars[prices].min(axis=1))


def scrambled_after(bars, row, seed=1):
    """The same bars up to and including `row`, and unrelated ones after it."""
    other = bars.copy()
    future = random_bars(len(bars), seed + 1000, volatility=0.03)
    future.iloc[:, :4] *= bars.close.iloc[row] / future.close.iloc[row]  # a leap would look like a split
    other.iloc[row + 1 :, :5] = future.to_numpy()[row + 1 :]
    other.iloc[row + 1 :, 5:] = np.random.default_rng(seed).normal(size=other.iloc[row + 1 :, 5:].shape)
    return other
