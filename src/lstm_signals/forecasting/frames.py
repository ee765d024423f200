"""From the engine's arrays to the frames that describe one series' run."""

import numpy as np
import pandas as pd

from ..prices import forward_returns
from .engine import Rows, WalkForward
from .forecasts import LINES, Forecasts
from .importance import importance
from .models.lstm.model import LSTM
from .models.lstm.training import held_back
from .models.recipes import Recipe
from .outcomes import spans


def as_frames(engine: WalkForward, number: int, bars: pd.DataFrame, rows: Rows) -> Forecasts:
    settings, model, due = engine.settings, engine.model, np.isfinite(rows.lines[:, 0])
    ours, times = isinstance(model, LSTM) and due.any(), engine.histories[number].times[:]
    members = _returns(engine, bars, rows, rows.outputs[:, 0])
    losses = pd.DataFrame(engine.refits[-1].losses, columns=["train_loss", "validation_loss"])
    losses.index = pd.RangeIndex(1, len(losses) + 1, name="epoch")
    drift, volatility = np.where(due, rows.no_network.T, np.nan)
    reachable = {
        "open_return": drift,
        "holding_return": drift * spans(settings.horizon)[-1] / settings.horizon,
    }
    years = engine.vintages.years_serving(times) if engine.vintages else np.nan
    return Forecasts(
        lines=pd.DataFrame(rows.lines, bars.index, list(LINES), copy=False),
        no_network=pd.DataFrame({"expected_return": drift, "volatility": volatility} | reachable, bars.index),
        members=pd.DataFrame(members, bars.index, [f"network_{n + 1}" for n in range(model.members)]),
        refits=_refits(engine, number, rows),
        settings=settings,
        vintages=pd.Series(years, bars.index, float).where(due),
        importance=_importance(engine, bars, rows) if settings.inputs else None,
        epochs=losses if ours and settings.epochs else None,
        spans=_spans(engine, number, bars, rows) if ours and settings.holdout and model.learns else None,
        paths=_paths(model, bars, rows) if ours and isinstance(model, Recipe) and model.outputs > 1 else None,
    )


def _returns(engine: WalkForward, bars: pd.DataFrame, rows: Rows, outputs: np.ndarray) -> np.ndarray:
    """Each member's own log return over the horizon."""
    drift, volatility = rows.no_network.T
    means, _ = engine.model.standardised(outputs, bars["close"].to_numpy(), drift, volatility)
    return drift[:, None] + volatility[:, None] * means


def _importance(engine: WalkForward, bars: pd.DataFrame, rows: Rows) -> pd.DataFrame:
    horizon, volatility = engine.settings.horizon, rows.no_network[:, 1]
    views = [_returns(engine, bars, rows, view).mean(axis=1) for view in rows.outputs.swapaxes(0, 1)]
    outcomes = forward_returns(bars["close"], horizon).to_numpy()
    return importance(engine.settings.inputs, (views / volatility).T, outcomes / volatility, horizon)


def _refits(engine: WalkForward, number: int, rows: Rows) -> pd.DataFrame:
    history, refits = engine.histories[number], list(engine.refits)
    times, lead = np.array([refit.time for refit in refits]), history.lead
    errors = ((rows.outputs[:-lead, 0, :, 0] - history.realised[lead:][:, None]) ** 2).mean(axis=1)
    served = np.searchsorted(times, history.times[:-lead], side="right") - 1
    tested = pd.Series(errors).groupby(served).mean().reindex(range(len(refits))).to_numpy()
    columns = {
        "train_loss": [refit.losses[-1, 0] for refit in refits],
        "test_loss": tested / np.square([refit.unit for refit in refits]),
    }
    return pd.DataFrame(columns, pd.DatetimeIndex(times.astype("datetime64[s]"), name="date"))


def _spans(engine: WalkForward, number: int, bars: pd.DataFrame, rows: Rows) -> pd.DataFrame:
    settings = engine.settings
    history = engine.histories[number]
    count = engine.refits[-1].counts[number]
    outputs, first = rows.outputs[:, 0].copy(), settings.window - 1
    earlier = np.arange(first, np.isfinite(rows.lines[:, 0]).argmax())
    outputs[earlier] = engine.model.predict(engine.refits.state, history.windows(earlier))
    closes = bars["close"] * np.exp(_returns(engine, bars, rows, outputs).mean(axis=1))
    edges = [count - held_back(settings, history.training_rows(count)), count]
    span = np.searchsorted(edges, np.arange(len(bars)) + settings.horizon, side="right")
    return pd.DataFrame({"span": np.array(["train", "validation", "test"])[span], "forecast": closes})[first:]


def _paths(model: Recipe, bars: pd.DataFrame, rows: Rows) -> pd.DataFrame:
    origins = np.flatnonzero(np.isfinite(rows.lines[:, 0]))[[0, -1]]
    mean = rows.outputs[origins, 0].mean(axis=1, keepdims=True)
    closes = model.closes(mean, bars["close"].to_numpy()[origins])[:, 0]
    return pd.DataFrame(closes, bars.index[origins], range(1, model.outputs + 1))
