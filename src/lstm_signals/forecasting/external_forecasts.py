"""Forecasts from the user's own models, put on the same bars as ours."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from .. import intervals
from ..errors import InputError
from ..prices import read_dated_table, unadjusted_close
from ..settings import Settings
from .forecasts import LINES

type ExternalForecasts = Mapping[str, pd.Series] | pd.DataFrame | None

RESERVED = (
    *("date", "close", "actual", "target_date", "lstm", "lstm_raw", "naive", "drift", "sma", "ema"),
    *("raw_sign", "no_network", "sma_cross", "ema_cross", "buy_and_hold", "equal_weight", "benchmark"),
    *("custom", "custom_lstm", "garch", "ewma"),
)


def own_name(name: object) -> str:
    """The key of a user's model: its name, unless that is one of ours."""
    return f"your_{name}" if str(name) in (*RESERVED, *LINES) else str(name)


def read_external_forecasts(given: ExternalForecasts, bars: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    """A column of forecast closes per model, indexed like `bars` by the bar that each was made on."""
    models = dict(read_dated_table(settings.forecasts, settings).items()) if settings.forecasts else {}
    models |= {} if given is None else dict(given.items())
    intraday = intervals.is_intraday(settings.interval or "1d")
    columns = {}
    for name, series in models.items():
        if not (isinstance(series, pd.Series) and isinstance(series.index, pd.DatetimeIndex)):
            raise InputError(f"The forecasts {name!r} must be a Series indexed by the bar each was made on.")
        dates = series.index.tz_localize(None)
        series = (
            pd.to_numeric(series, errors="coerce").set_axis(dates if intraday else dates.normalize()).dropna()
        )
        if series.index.has_duplicates:
            raise InputError(
                f"{name!r} has two forecasts dated {series.index[series.index.duplicated()][0]}."
            )
        column = series.reindex(bars.index).astype(float)
        if column.iloc[: -settings.horizon].count() < 2:
            raise InputError(
                f"{name!r} has no forecasts on the dates of the bars. Date each by the bar it was made on."
            )
        column = _as_closes(name, column, bars, settings.horizon)
        inside = column[column.first_valid_index() : column.last_valid_index()]
        if inside.isna().any() or column.iloc[-settings.horizon - 1 :].isna().all():
            missing = column.loc[inside.index[0] :].isna().idxmax()
            raise InputError(
                f"{name!r} has no forecast made on {missing}. All models are scored on the same bars: fill "
                "the gap (the close itself means no change), or narrow the run with --start and --end."
            )
        columns[own_name(name)] = column
    return pd.DataFrame(columns, bars.index)


def _as_closes(name: str, values: pd.Series, bars: pd.DataFrame, horizon: int) -> pd.Series:
    """On the scale of the bars, from closes on that scale or on the source's own, or from simple returns."""
    close = bars["close"]
    if values.min() > 0 and values.max() < np.inf:
        distance, scale = min(
            ((np.log(values / one).abs().mean(), one) for one in (close, unadjusted_close(bars))),
            key=lambda pair: pair[0],
        )
        if distance < np.log(5):
            return values * (close / scale)
    if values.min() > -1 and (values**2).mean() <= 4 * (close.pct_change(horizon) ** 2).mean():
        return close * (1 + values)
    raise InputError(
        f"{name!r} looks like neither closes nor returns of this series. Give prices, or returns as "
        "fractions, such as 0.01 for 1%."
    )
