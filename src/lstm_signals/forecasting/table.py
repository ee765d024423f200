"""The engine on frames: all bars in, a table of forecasts out."""

from __future__ import annotations

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .. import intervals
from ..errors import InputError
from ..prices import as_bars
from ..settings import Settings, SettingsLike, as_settings
from . import saving
from .engine import Progress, Rows, WalkForward
from .forecasts import LINES, Forecasts
from .history import Bars
from .schedule import resolve

BAR_COLUMNS = ("open", "high", "low", "close", "volume")


def walk_forward(bars: pd.DataFrame, settings: SettingsLike = None, **changes: Any) -> pd.DataFrame:
    """Forecast the next close from every bar, with networks that have seen only earlier bars.

    Parameters
    ----------
    bars
        From `load_prices`, or any frame of prices, such as one from yfinance.
    settings
        A `Settings` or the path of a TOML file. Keyword arguments change single settings.

    Returns
    -------
    DataFrame
        Indexed like the bars, with the indicator's lines as columns. Row t uses bars up to and including
        t. It is NaN during the warm-up.
    """
    settings = as_settings(settings, **changes)
    lines = forecast(as_bars(bars, settings), settings).lines
    if getattr(bars.index, "tz", None) and (local := bars.index.tz_localize(None)).is_unique:
        # Bars drop their zone. With it back, the table joins the frame that was given.
        rows = local.get_indexer(lines.index)
        return lines.set_axis(bars.index[rows]) if rows.min() >= 0 else lines
    return lines


def forecast(bars: pd.DataFrame, settings: Settings, progress: Progress | None = None) -> Forecasts:
    return forecast_pool({"": bars}, settings, progress)[""]


def forecast_pool(
    pool: Mapping[str, pd.DataFrame], settings: Settings, progress: Progress | None = None
) -> dict[str, Forecasts]:
    """Train one ensemble over all the series, walking forward by calendar date."""
    engine = WalkForward(settings_in_force(pool, settings), list(pool))
    if settings.save_model:
        saving.prepare(Path(settings.save_model))
    rows = engine.extend({name: to_arrays(bars, settings) for name, bars in pool.items()}, progress)
    if not len(engine.ensemble.refits):
        last = max(bars.index[-1] for bars in pool.values())
        if settings.model:
            raise InputError(
                f"The model was trained on the bars before {settings.holdout}, which cannot be scored, and "
                f"these end on {last:%Y-%m-%d}. Use later bars."
            )
        raise InputError(
            f"--holdout is {settings.holdout}, but the bars end on {last:%Y-%m-%d}. Use an earlier date."
        )
    if settings.save_model:
        _save_model(engine, pool)
    return {
        name: _record(engine, number, bars, rows[name]) for number, (name, bars) in enumerate(pool.items())
    }


def to_arrays(bars: pd.DataFrame, settings: Settings) -> Bars:
    return Bars(seconds(bars.index), bars[[*BAR_COLUMNS, *settings.inputs]].to_numpy(float))


def seconds(index: pd.Index) -> np.ndarray:
    return index.to_numpy().astype("datetime64[s]").astype(np.int64)


def settings_in_force(pool: Mapping[str, pd.DataFrame], settings: Settings) -> Settings:
    """Fill in what follows the interval, turn a train fraction into a date, and refuse a short history."""
    longest = max(pool.values(), key=len)
    samples = [bars.index[: intervals.SAMPLE] for bars in pool.values() if len(bars) >= intervals.SAMPLE]
    sample = min(samples, key=lambda index: index[-1], default=longest.index)
    in_force = resolve(settings, seconds(sample))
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
    settings, ensemble, earned = engine.settings, engine.ensemble, []
    began = pd.Timestamp(ensemble.latest.time, unit="s")
    if len(ensemble.refits) > 1 and settings.temper:
        replay = WalkForward(settings, list(pool))
        replay.extend({name: to_arrays(bars[bars.index < began], settings) for name, bars in pool.items()})
        earned = [record.earned() for record in replay.records]
    saving.save(settings, ensemble.shape, ensemble.state(), settings.holdout or began.to_pydatetime(), earned)


def _record(engine: WalkForward, number: int, bars: pd.DataFrame, rows: Rows) -> Forecasts:
    settings, close, due = engine.settings, bars["close"].to_numpy(), np.isfinite(rows.lines[:, 0])
    members = engine.member_returns(rows.outputs, close, rows.no_network)
    no_network = pd.DataFrame(rows.no_network, bars.index, ["expected_return", "volatility"])
    losses = pd.DataFrame(engine.ensemble.latest.notes["losses"], columns=["train_loss", "validation_loss"])
    once = settings.holdout and not settings.model and due.any()
    recursive = settings.scaler != "trailing" and settings.horizon > 1 and due.any()
    return Forecasts(
        lines=pd.DataFrame(rows.lines, bars.index, list(LINES)),
        no_network=no_network.where(pd.Series(due, bars.index), axis=0),
        members=pd.DataFrame(members, bars.index, [f"network_{n + 1}" for n in range(settings.networks)]),
        refits=_refits(engine, number, rows),
        settings=settings,
        epochs=losses.set_axis(pd.RangeIndex(1, len(losses) + 1, name="epoch")) if settings.epochs else None,
        spans=_spans(engine, number, bars, rows) if once else None,
        paths=_paths(settings, bars, rows, np.flatnonzero(due)[[0, -1]]) if recursive else None,
    )


def _refits(engine: WalkForward, number: int, rows: Rows) -> pd.DataFrame:
    history, refits = engine.histories[number], engine.ensemble.refits[:]
    times, lead = np.array([refit.time for refit in refits]), history.encoder.horizon
    errors = ((rows.outputs[:-lead, :, 0] - history.settled[lead:][:, None]) ** 2).mean(axis=1)
    served = np.searchsorted(times, history.times[:-lead], side="right") - 1
    units = np.array([refit.notes["scaling"][1, 0] for refit in refits])
    columns = {
        "train_loss": [refit.notes["losses"][-1, 0] for refit in refits],
        "test_loss": pd.Series(errors).groupby(served).mean().reindex(range(len(refits))).to_numpy()
        / units**2,
    }
    return pd.DataFrame(columns, pd.DatetimeIndex(times.astype("datetime64[s]"), name="date"))


def _spans(engine: WalkForward, number: int, bars: pd.DataFrame, rows: Rows) -> pd.DataFrame:
    settings, fit, close = engine.settings, engine.ensemble.latest, bars["close"].to_numpy()
    outputs, first = rows.outputs.copy(), settings.window - 1
    earlier = np.arange(first, np.isfinite(rows.lines[:, 0]).argmax())
    outputs[earlier] = engine.ensemble.outputs(engine.histories[number].windows(earlier, settings.window))
    returns = engine.member_returns(outputs, close, rows.no_network).mean(axis=1)
    edges = [fit.counts[number] - fit.notes["held"][number], fit.counts[number]]
    span = np.searchsorted(edges, np.arange(len(bars)) + settings.horizon, side="right")
    names = np.array(["train", "validation", "test"])
    return pd.DataFrame({"span": names[span], "forecast": close * np.exp(returns)}, bars.index)[first:]


def _paths(settings: Settings, bars: pd.DataFrame, rows: Rows, origins: np.ndarray) -> pd.DataFrame:
    paths = rows.outputs[origins].mean(axis=1)
    if settings.target == "return":
        paths = bars["close"].to_numpy()[origins, None] * np.exp(paths.cumsum(axis=1))
    return pd.DataFrame(paths, bars.index[origins], range(1, settings.horizon + 1))
