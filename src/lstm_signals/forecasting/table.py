"""The engine on frames: all bars in, a table of forecasts out."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .. import intervals
from ..errors import InputError
from ..prices import FIELDS, as_bars, times_of
from ..progress import Progress
from ..settings import Settings, SettingsLike, as_settings, scopes
from ..workers import Workers
from .engine import WalkForward
from .features import SETS, Encoder, Observer, Unscaled, names_of
from .forecasts import Forecasts
from .frames import as_frames
from .history import Bars
from .models.external import ModelChoice, only
from .models.lstm import saving
from .models.lstm.model import LSTM
from .schedule import resolve
from .series import MOST_BARS


def walk_forward(
    bars: pd.DataFrame, settings: SettingsLike = None, *, forecaster: ModelChoice = None, **changes: Any
) -> pd.DataFrame:
    """Forecast the next close from every bar, with a model that has seen only earlier bars.

    Parameters
    ----------
    bars
        From `load_prices`, or any frame of prices, such as one from yfinance.
    settings
        A `Settings` or the path of a TOML file. Keyword arguments change single settings.
    forecaster
        A model in place of the LSTM: a scikit-learn regressor, a function that builds a Keras model from an
        input shape, a `Forecaster`, or `"FILE.py:NAME"`.

    Returns
    -------
    DataFrame
        Indexed like the bars, with the indicator's lines as columns. Row t uses bars up to and including
        t. It is NaN during the warm-up.
    """
    settings = as_settings(settings, **changes)
    forecaster = only(forecaster, settings)
    applied = scopes.FRAMES | scopes.ENGINE | {"save_model"}
    if forecaster is None:
        scopes.refuse_unused(changes, applied, "walk_forward")
    else:
        scopes.refuse_unused(changes, applied - scopes.OUR_NETWORKS, "A forecaster of your own")
    return _indexed_like(bars, forecast(as_bars(bars, settings), settings, None, forecaster).lines)


def features(bars: pd.DataFrame, settings: SettingsLike = None, **changes: Any) -> pd.DataFrame:
    """The named features that a model can read, indexed like the bars. Row t uses bars up to and including t.

    Takes the settings `inputs` and `horizon`, and those for reading a frame. docs/models.md describes the
    columns, and says which a model reads unless it names its own.
    """
    settings = as_settings(settings, **changes)
    scopes.refuse_unused(changes, scopes.FRAMES | {"horizon"}, "features")
    times, values = to_arrays(clean := as_bars(bars, settings), settings)
    interval = settings.interval or intervals.infer_interval(times)
    names = [name for kind in SETS if kind is not Unscaled for name in names_of(kind, settings.inputs)]
    observe = Observer(interval, settings.horizon, settings.inputs)
    encode = Encoder(names, settings.horizon, settings.inputs)
    parts = (slice(start, start + MOST_BARS) for start in range(0, len(times), MOST_BARS))
    rows = np.concatenate([encode(observe(times[part], values[part])) for part in parts])
    return _indexed_like(bars, pd.DataFrame(rows, clean.index, names, copy=False))


def forecast(
    bars: pd.DataFrame, settings: Settings, progress: Progress | None = None, forecaster: ModelChoice = None
) -> Forecasts:
    return forecast_pool({"": bars}, settings, progress, forecaster)[""]


def forecast_pool(
    pool: Mapping[str, pd.DataFrame],
    settings: Settings,
    progress: Progress | None = None,
    forecaster: ModelChoice = None,
    workers: Workers | None = None,
) -> dict[str, Forecasts]:
    """Train one model over all the series, walking forward by calendar date."""
    engine = WalkForward(settings_in_force(pool, settings), list(pool), forecaster, withhold=True)
    saves = settings.save_model if forecaster is None else None
    if saves:
        saving.prepare(Path(saves))
    rows = engine.extend({name: to_arrays(bars, settings) for name, bars in pool.items()}, progress, workers)
    if not engine.refits:
        last = max(bars.index[-1] for bars in pool.values())
        if settings.model:
            raise InputError(
                f"The model was trained on the bars before {settings.holdout}, which cannot be scored, and "
                f"these end on {last:%Y-%m-%d}. Use later bars."
            )
        raise InputError(
            f"--holdout is {settings.holdout}, but the bars end on {last:%Y-%m-%d}. Use an earlier date."
        )
    if saves:
        _save_model(engine, pool)
    return {
        name: as_frames(engine, number, bars, rows[name]) for number, (name, bars) in enumerate(pool.items())
    }


def to_arrays(bars: pd.DataFrame, settings: Settings) -> Bars:
    return Bars(times_of(bars.index), bars[[*FIELDS, *settings.inputs]].to_numpy(float))


def settings_in_force(pool: Mapping[str, pd.DataFrame], settings: Settings) -> Settings:
    """Fill in what follows the interval, turn a train fraction into a date, and refuse a short history."""
    longest = max(pool.values(), key=len)
    samples = [bars.index[: intervals.SAMPLE] for bars in pool.values() if len(bars) >= intervals.SAMPLE]
    sample = min(samples, key=lambda index: index[-1], default=longest.index)
    in_force = resolve(settings, times_of(sample))
    assert in_force.interval and in_force.warm_up
    if len(longest) < in_force.warm_up:
        raise InputError(
            f"{longest.attrs.get('name') or 'The series'} has {len(longest)} bars of {in_force.interval}; "
            f"the first forecast needs {in_force.warm_up}. Use a longer history or lower --warm-up."
        )
    if not settings.train_fraction:
        return in_force
    dates = np.unique(np.concatenate([bars.index for bars in pool.values()]))
    last = pd.Timestamp(dates[max(1, math.ceil(settings.train_fraction * len(dates) - 1e-9)) - 1])
    step = min(intervals.seconds(in_force.interval), intervals.DAY)
    holdout = (last + pd.Timedelta(seconds=step)).to_pydatetime()
    return in_force.replace(holdout=holdout.date() if step == intervals.DAY else holdout)


def _save_model(engine: WalkForward, pool: Mapping[str, pd.DataFrame]) -> None:
    """The latest networks, with the record that they had earned before they began to serve."""
    settings, records, began = engine.settings, [], pd.Timestamp(engine.refits[-1].time, unit="s")
    if len(engine.refits) > 1 and settings.temper:
        replay = WalkForward(settings, list(pool))
        replay.extend({name: to_arrays(bars[bars.index < began], settings) for name, bars in pool.items()})
        records = replay.combiner.track_records()
    assert isinstance(engine.model, LSTM)
    engine.model.save(engine.refits.state, settings.holdout or began.to_pydatetime(), records)


def _indexed_like(given: pd.DataFrame, table: pd.DataFrame) -> pd.DataFrame:
    """Bars drop their zone. With it back, the table joins the frame that was given."""
    if getattr(given.index, "tz", None) and (local := given.index.tz_localize(None)).is_unique:
        rows = local.get_indexer(table.index)
        return table.set_axis(given.index[rows]) if rows.min() >= 0 else table
    return table
