"""A refit: a pure function of the previous state, the past bars and a random generator."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ....child import Arrays
from ....errors import InputError
from ....settings import Settings
from ..base import Past, TrainingRows
from . import process
from .inference import Networks
from .layers import Architecture, Objective


class Hyperparameters(NamedTuple):
    penalty: float  # on the weights, times the root of the number of labels
    memory: float  # bars; a bar this old is drawn 1/e as often as the newest


MEMBERS = (
    Hyperparameters(1, 1e7),
    Hyperparameters(1, 400),
    Hyperparameters(1.6, 1e7),
    Hyperparameters(0.6, 1e7),
)
"""No one network both ignores noise and learns quickly, so they take these in turn; their record decides."""
AVERAGE_STEPS = 24
"""Forecasts come from the weights averaged over about this many steps."""
BURN_IN = 0.25
FIRST_FIT_EFFORT = 5
VARIANCE_WEIGHT = 0.25
CELLS_PER_CALL = 4_000_000


def refit(settings: Settings, shape: Architecture, state: Arrays | None, past: Past) -> Arrays:
    """The next state, with its `losses` (training, validation)."""
    steps = steps_for(settings, past, first=not state)
    if not state:
        generators = (np.random.default_rng([settings.seed, number]) for number in range(settings.networks))
        state = process.first_state(np.stack([shape.first_weights(rng) for rng in generators]))
    windows = np.array([_window_count(settings, series) for series in past.series])
    if windows.sum() < 2:
        raise InputError(
            f"There are too few bars before the first fit for a window of {shape.window}. "
            "Use a later --holdout, a larger --train-fraction or a shorter --window."
        )
    if settings.epochs:
        state, losses = _by_epochs(settings, shape, state, past, windows)
    else:
        state, losses = _by_steps(settings, shape, state, past, windows, steps)
    if not np.isfinite(state["states"]).all():
        raise InputError("Training diverged. Lower --learning-rate, or choose a --scaler other than none.")
    return state | {"losses": np.array(losses)}


def steps_for(settings: Settings, past: Past, first: bool) -> int:
    effort = np.sqrt(max(past.new_bars, 1) / 21) * (
        FIRST_FIT_EFFORT if first else 1 / _breadth(settings, past)
    )
    return max(1, int(np.ceil(settings.steps * effort - 0.5)))


def held_back(settings: Settings, series: TrainingRows) -> int:
    """How many of a series' last windows only validate."""
    wanted = int(np.ceil(settings.validation_fraction * len(series.inputs) - 1e-6))
    return min(wanted, _window_count(settings, series) // 2)


def _breadth(settings: Settings, past: Past) -> float:
    """The fourth root of the number of series, by which a pool's memories and later refits are shortened.

    A pool shows a change in fewer bars. Its networks soon converge, and then need only follow such changes.
    To make up for being fewer, its steps are larger and averaged over more, by the root of this.
    """
    return 1 if settings.epochs else max(1, sum(len(series.labels) > 0 for series in past.series)) ** 0.25


def _window_count(settings: Settings, series: TrainingRows) -> int:
    return max(0, len(series.labels) - settings.window + 1)


def _by_steps(
    settings: Settings,
    shape: Architecture,
    state: Arrays,
    past: Past,
    counts: np.ndarray,
    steps: int,
) -> tuple[Arrays, list[tuple[float, float]]]:
    """Random slices, scored at every bar after a burn-in, so that one pass teaches many labels.

    `counts` are the windows that each series has to offer.
    """
    memory, rng = _members(settings, past)[1][:, None, None], past.rng
    scored = shape.window - int(BURN_IN * shape.window)
    per_call = max(1, CELLS_PER_CALL // (settings.networks * settings.batch_size * shape.window))
    losses = []
    for done in range(0, steps, per_call):
        size = (settings.networks, min(per_call, steps - done), settings.batch_size)
        series = rng.choice(len(counts), size, p=counts / counts.sum())
        strata = (np.arange(settings.batch_size) + rng.random(size)) / settings.batch_size
        # The inverse CDF of an exponential that is truncated at the length of the series.
        age = -memory * np.log1p(strata * np.expm1(-counts[series] / memory))
        starts = np.maximum(counts[series] - 1 - age.astype(int), 0)
        batches = _batches(past.series, series, starts, shape.window, scored)
        if shape.outputs == 2:
            # The mean return is the drift's business. Were it left in, the network could take credit for it.
            labels = batches["labels"]
            seen = np.maximum(np.isfinite(labels).sum((1, 2, 3, 4), keepdims=True), 1)
            labels -= np.nansum(labels, (1, 2, 3, 4), keepdims=True) / seen
        state, loss = _train(settings, shape, state, batches, counts, past)
        losses.append(loss)
    return state, [(float(np.mean(losses)), np.nan)]


def _by_epochs(
    settings: Settings,
    shape: Architecture,
    state: Arrays,
    past: Past,
    windows: np.ndarray,
) -> tuple[Arrays, list[tuple[float, float]]]:
    """Whole passes, scored at each window's last bar."""
    counts, rng = windows - [held_back(settings, series) for series in past.series], past.rng
    series = np.repeat(np.arange(len(counts)), counts)
    starts = np.concatenate([np.arange(n) for n in counts])
    held = [(one, np.arange(n, end)) for one, n, end in zip(past.series, counts, windows, strict=True)]
    checks = np.concatenate([one.inputs[first[:, None] + np.arange(shape.window)] for one, first in held])
    answers = np.concatenate([one.labels[first + shape.window - 1] for one, first in held])
    size = min(settings.batch_size, len(starts))

    losses: list[tuple[float, float]] = []
    best, best_epoch = state, 0
    for epoch in range(settings.epochs or 0):
        order = np.tile(np.arange(len(starts)), (settings.networks, 1))
        order = rng.permuted(order, axis=1) if settings.shuffle else order
        order = np.pad(order, [(0, 0), (0, -len(starts) % size)], constant_values=-1)
        order = order.reshape(settings.networks, -1, size)
        batches = _batches(past.series, series[order], starts[order], shape.window, 1)
        batches["labels"][:, :, 0][order < 0] = np.nan  # the padding of a short last batch
        state, loss = _train(settings, shape, state, batches, counts, past)
        checked = np.nan
        if len(answers):
            outputs = Networks(shape, process.averaged_weights(state))(checks)
            checked = float(np.nanmean((outputs[:, :, 0].T - answers) ** 2))
        losses.append((loss, checked))
        if past.on_epoch:
            past.on_epoch(epoch + 1)
        if not settings.patience or checked <= losses[best_epoch][1]:
            best, best_epoch = state, epoch
        elif epoch - best_epoch >= settings.patience:
            break
    return best, losses


def _members(settings: Settings, past: Past) -> tuple[np.ndarray, np.ndarray]:
    """The penalty and the memory of each network. Untempered ones have no record to be weighed by."""
    kinds = MEMBERS if settings.temper else MEMBERS[:1]
    penalty, memory = np.array([kinds[number % len(kinds)] for number in range(settings.networks)]).T
    return penalty, memory / _breadth(settings, past)


def _train(
    settings: Settings,
    shape: Architecture,
    state: Arrays,
    batches: Arrays,
    counts: np.ndarray,
    past: Past,
) -> tuple[Arrays, float]:
    penalty, memory = _members(settings, past)
    # The effective number of independent labels, when they are drawn by age and overlap over the horizon.
    evidence = (2 * memory * np.tanh(counts[:, None] / (2 * memory))).sum(axis=0) / settings.horizon
    stride = np.sqrt(_breadth(settings, past))
    return process.train(
        shape,
        Objective(variances=(VARIANCE_WEIGHT,) * (shape.outputs - 1), penalised=settings.weight_decay > 0),
        state,
        batches,
        past.rng,
        learning_rate=settings.learning_rate * stride,
        penalties=settings.weight_decay * penalty / np.sqrt(evidence),
        average_over=1 if settings.epochs else AVERAGE_STEPS * stride,
    )


def _batches(
    pasts: Sequence[TrainingRows], series: np.ndarray, starts: np.ndarray, window: int, scored: int
) -> Arrays:
    """The windows at `starts` [network, step, batch] of each `series`, with only the rows that they use."""
    offsets = np.cumsum([0] + [len(past.labels) for past in pasts])
    firsts, places = np.unique(offsets[series] + starts, return_inverse=True)
    # Each window adds the rows that the next one does not start within.
    lengths = np.minimum(np.diff(firsts, append=firsts[-1] + window), window)
    packed = np.cumsum(lengths) - lengths
    rows = np.arange(lengths.sum()) + np.repeat(firsts - packed, lengths)
    own = np.split(rows, np.searchsorted(rows, offsets[1:-1]))
    picks = [(past, some - offset) for past, some, offset in zip(pasts, own, offsets[:-1], strict=True)]
    inputs = np.concatenate([past.inputs[some] for past, some in picks], dtype=np.float32)
    labels = np.concatenate([past.labels[some] for past, some in picks], dtype=np.float32)
    windows = packed[places.reshape(starts.shape)][:, :, None, :] + np.arange(window)[:, None]
    return {
        "inputs": inputs,
        "windows": windows.astype(np.int32),
        "labels": labels[windows[:, :, -scored:], None],
    }
