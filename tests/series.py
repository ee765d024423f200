"""Made-up bars for tests."""

import numpy as np
import pandas as pd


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
