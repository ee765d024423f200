"""How far forecasts of the close were from the close."""

import math

import numpy as np
import pandas as pd

from . import STATISTICS
from .significance import ROUNDING, correlation
from .skill import rmse_ratio


def accuracy(forecast: pd.Series, close: pd.Series, actual: pd.Series) -> dict[str, float]:
    """Errors on prices, then on log returns from `close`. Shares are fractions; what is undefined is NaN."""
    called, moved = (np.log(prices / close).to_numpy() for prices in (forecast, actual))
    changed = np.abs(moved) > ROUNDING
    pair = {"actual": actual.to_numpy(), "forecast": forecast.to_numpy()}
    errors = {name: value.item() for name, value in STATISTICS.call("errors", pair).items()}
    return {
        "n": len(actual),
        **{name: errors[name] for name in ("mse", "rmse", "mae", "mape")},
        "mae_over_price": errors["mae"] / actual.mean(),
        "r2": errors["r2"] if actual.max() > actual.min() else math.nan,
        "rmse_vs_naive": rmse_ratio(moved, called),
        "hit_rate": hit_rate(moved, called),
        "always_up": _share(moved[changed] > 0),
        "correlation": correlation(moved, called),
    }


def hit_rate(moved: np.ndarray, called: np.ndarray) -> float:
    """Directions called right, among the log returns on which the close moved and a call was made."""
    return _share((called * moved > 0)[(np.abs(moved) > ROUNDING) & (np.abs(called) > ROUNDING)])


def forecast_scores(forecasts: pd.DataFrame, close: pd.Series, horizon: int) -> pd.DataFrame:
    """A row per column of `forecasts`, which are closes dated by the bar they were made on."""
    made, actual = close[forecasts.index], close.shift(-horizon)[forecasts.index]
    rows = {name: accuracy(forecast, made, actual) for name, forecast in forecasts.items()}
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("model")


def span_scores(spans: pd.DataFrame, close: pd.Series, horizon: int) -> pd.DataFrame:
    """A row for each span of a single fit, with no-change's RMSE on the same bars."""
    rows = {}
    for name, span in spans.iloc[:-horizon].dropna().groupby("span", sort=False):
        models = pd.DataFrame({"lstm": span["forecast"], "naive": close[span.index]})
        scores = forecast_scores(models, close, horizon).to_dict("index")
        rows[name] = scores["lstm"] | {"naive_rmse": scores["naive"]["rmse"]}
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("span")


def _share(flags: np.ndarray) -> float:
    return float(flags.mean()) if len(flags) else math.nan
