"""Forecasts of the close that need no training. Row t uses closes up to and including t."""

import numpy as np
import pandas as pd

from ...settings import Settings


def baseline_forecasts(close: pd.Series, drift: pd.Series, settings: Settings) -> pd.DataFrame:
    """`drift` is the model's own drift term, as a log return. A young SMA averages what there is."""
    return pd.DataFrame(
        {
            "naive": close,
            "drift": close * np.exp(drift),
            "sma": close.rolling(settings.sma_window, min_periods=1).mean(),
            "ema": close.ewm(alpha=1 - settings.ema_decay, adjust=False).mean(),
        }
    )
