"""What the pretrained networks are asked, and what their outputs say about any horizon."""

import functools
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ...baseline.model import LARGEST_RESIDUAL, Baseline
from ...forecasts import HOLDING_BARS
from ...moves import Moves
from ...online import clipped, side_by_side, zero_if_nan


class Task(NamedTuple):
    name: str
    bars: int
    weight: float  # in the loss. Outcomes that overlap are less evidence, so they count for less


_SPANS = (1, HOLDING_BARS, 21)
RETURNS = (
    *map(Task, ["close_to_close"] * 3, _SPANS, (1, 0.2, 0.1)),
    Task("open_to_close", 1, 0.5),
    Task("open_to_open", HOLDING_BARS, 0.4),
)
"""Returns from this close or from the next open, less the drift, over the baseline's volatility for them."""
VARIANCES = (*map(Task, ["variance"] * 3, _SPANS, (0.1, 0.1, 0.05)), Task("size", 1, 0.25))
"""Mean squares of the returns, or of the bars' sizes, over the baseline's variance. Outputs are logs."""
TASKS = (*RETURNS, *VARIANCES)
LARGEST_SQUARE = 64
FIRST_BAR = 62
"""The bars before this one only warm the features up."""


def outcomes_of(years: np.ndarray, moves: Moves, baseline: Baseline) -> np.ndarray:
    """A row per bar and a column per task.

    One that would be realised in a later year is NaN, so a vintage may learn from every row before its year.
    """

    def ahead(values: np.ndarray, bars: int) -> np.ndarray:
        return sliding_window_view(np.append(values[1:], np.full(bars, np.nan)), bars)

    columns = []
    for name, bars, _ in TASKS:
        known_after = bars + (name == "open_to_open")
        steps = ahead(moves.size if name == "size" else moves.change, bars)
        if name in ("variance", "size"):
            label = np.minimum((steps / baseline.volatility[:, None]) ** 2, LARGEST_SQUARE).mean(axis=1)
        else:
            gaps = zero_if_nan(ahead(moves.to_open, known_after))
            total = (
                steps.sum(axis=1) - name.startswith("open") * gaps[:, 0] + name.endswith("open") * gaps[:, -1]
            )
            label = (total - bars * baseline.drift) / (baseline.volatility * np.sqrt(bars))
            label = clipped(label, -LARGEST_RESIDUAL, LARGEST_RESIDUAL)
        columns.append(np.where(ahead(years, known_after)[:, -1] == years, label, np.nan))
    return np.array(columns, np.float32).T


def over_horizon(outputs: np.ndarray, horizon: int, has_open: np.ndarray) -> np.ndarray:
    """The three returns of `outcomes.spans`, and the variance, in units of the baseline's for one bar.

    Between the spans that were trained, both are interpolated. Beyond the longest, nothing is added.
    """
    totals = outputs[:, : len(RETURNS)] * np.sqrt([task.bars for task in RETURNS])
    weights = _interpolation(horizon)
    (next_close, held_close, _, session, held) = totals.T
    whole = (totals[:, : len(_SPANS)] * weights).sum(axis=1)
    # With no open, an order fills a whole bar later.
    missed = np.where(has_open, next_close - session, next_close)
    held = np.where(has_open, held, held_close - next_close) + (horizon > HOLDING_BARS) * (whole - held_close)
    excess = np.expm1(clipped(outputs[:, len(RETURNS) :][:, : len(_SPANS)], -3, 3)) * _SPANS
    return side_by_side(whole, whole - missed, held, horizon + (excess * weights).sum(axis=1))


@functools.lru_cache(256)
def slopes_at(slopes: tuple[float, ...], horizon: int) -> np.ndarray:
    """From a vintage's record on each task, its record on the four columns of `over_horizon`."""
    (*closes, session, held) = slopes[: len(RETURNS)]
    variances = slopes[len(RETURNS) :][: len(_SPANS)]
    whole, variance = np.array([closes, variances]) @ _interpolation(horizon)
    return np.array(
        [whole, session if horizon == 1 else whole, held if horizon <= HOLDING_BARS else whole, variance]
    )


@functools.cache
def _interpolation(horizon: int) -> np.ndarray:
    return np.array([np.interp(horizon, _SPANS, unit) for unit in np.eye(len(_SPANS))])
