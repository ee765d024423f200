"""A refit: a pure function of the previous state, the past bars and a random generator."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ..child import Arrays
from ..errors import InputError
from ..settings import Settings
from .history import Past
from .layers import Architecture
from .models.lstm import process as networks

OnEpoch = Callable[[int], None] | None


class Temperament(NamedTuple):
    decay: float  # the weight penalty, times the root of the number of labels
    memory: float  # bars; a bar this old is drawn 1/e as often as the newest


TEMPERAMENTS = (Temperament(1, 1e7), Temperament(1, 400), Temperament(1.6, 1e7), Temperament(0.6, 1e7))
"""No one network both ignores noise and learns quickly, so they take these in turn; their record decides."""
AVERAGE_STEPS = 24
"""Forecasts come from the weights averaged over about this many steps, which cancels the batches' noise."""
BURN_IN = 0.25
FIRST_FIT_EFFORT = 5
CELLS_PER_CALL = 4_000_000


def refit(
    settings: Settings,
    shape: Architecture,
    state: Arrays | None,
    pasts: Sequence[Past],
    new_bars: int,
    rng: np.random.Generator,
    on_epoch: OnEpoch,
) -> Arrays:
    """The next state, with `scaling` (offset and unit of each input) and `losses` (training, validation)."""
    steps = (
        int(
            np.ceil(
                settings.steps * np.sqrt(max(new_bars, 1) / 21) * (1 if state else FIRST_FIT_EFFORT) - 0.5
            )
        )
        or 1
    )
    state = state or networks.first_state(shape, settings.networks, settings.seed)
    windows = np.array([max(0, len(past.labels) - shape.window + 1) for past in pasts])
    held = np.ceil(settings.validation_fraction * np.array([len(past.inputs) for past in pasts]) - 1e-6)
    held = np.minimum(held, windows // 2).astype(int)
    if windows.sum() < 2:
        raise InputError(
            f"There are too few bars before the first fit for a window of {shape.window}. "
            "Use a later --holdout, a larger --train-fraction or a shorter --window."
        )

    scaling = np.array([np.zeros(shape.inputs), np.ones(shape.inputs)])
    if settings.scaler in ("minmax", "standard"):
        seen = [past.inputs[: len(past.inputs) - count] for past, count in zip(pasts, held, strict=True)]
        scaling = _fit_scaler(settings.scaler, np.concatenate(seen))
        pasts = [Past((x - scaling[0]) / scaling[1], (y - scaling[0, 0]) / scaling[1, 0]) for x, y in pasts]

    if settings.epochs:
        state, losses = _by_epochs(settings, shape, state, pasts, windows - held, held, rng, on_epoch)
    else:
        state, losses = _by_steps(settings, shape, state, pasts, windows, steps, rng)
    if not np.isfinite(state["states"]).all():
        raise InputError("Training diverged. Lower --learning-rate, or choose a --scaler other than none.")
    return state | {"scaling": scaling, "losses": np.array(losses), "held": held}


def _fit_scaler(kind: str, rows: np.ndarray) -> np.ndarray:
    from sklearn.preprocessing import MinMaxScaler, StandardScaler  # slow to import, and seldom needed

    if kind == "minmax":
        scaler = MinMaxScaler().fit(rows.astype(float))
        return np.array([scaler.data_min_, 1 / scaler.scale_])
    scaler = StandardScaler().fit(rows.astype(float))
    return np.array([scaler.mean_, scaler.scale_])


def _by_steps(
    settings: Settings,
    shape: Architecture,
    state: Arrays,
    pasts: Sequence[Past],
    counts: np.ndarray,
    steps: int,
    rng: np.random.Generator,
) -> tuple[Arrays, list[tuple[float, float]]]:
    """Random slices, scored at every bar after a burn-in, so that one pass teaches many labels.

    `counts` are the windows that each series has to offer.
    """
    memory = _temperaments(settings)[1][:, None, None]
    scored = shape.window - int(BURN_IN * shape.window)
    per_call = max(1, CELLS_PER_CALL // (settings.networks * settings.batch_size * shape.window))
    losses = []
    for done in range(0, steps, per_call):
        size = (settings.networks, min(per_call, steps - done), settings.batch_size)
        series = rng.choice(len(pasts), size, p=counts / counts.sum())
        strata = (np.arange(settings.batch_size) + rng.random(size)) / settings.batch_size
        age = -memory * np.log1p(strata * np.expm1(-counts[series] / memory))
        starts = np.maximum(counts[series] - 1 - age.astype(int), 0)
        batches = _batches(pasts, series, starts, shape.window, scored)
        if settings.scaler == "trailing":
            # The mean return is the drift's business. Were it left in, the network could take credit for it.
            labels = batches["labels"]
            seen = np.maximum(np.isfinite(labels).sum((1, 2, 3), keepdims=True), 1)
            labels -= np.nansum(labels, (1, 2, 3), keepdims=True) / seen
        state, loss = _train(settings, shape, state, batches, counts, rng)
        losses.append(loss)
    return state, [(float(np.mean(losses)), np.nan)]


def _by_epochs(
    settings: Settings,
    shape: Architecture,
    state: Arrays,
    pasts: Sequence[Past],
    counts: np.ndarray,
    held: np.ndarray,
    rng: np.random.Generator,
    on_epoch: OnEpoch,
) -> tuple[Arrays, list[tuple[float, float]]]:
    """Whole passes, scored at each window's last bar. A series' last `held` windows only validate."""
    series, starts = np.repeat(np.arange(len(pasts)), counts), np.concatenate([np.arange(n) for n in counts])
    ends = [shape.window - 1 + np.arange(n, n + extra) for n, extra in zip(counts, held, strict=True)]
    lags = np.arange(1 - shape.window, 1)
    checks = np.concatenate(
        [past.inputs[rows[:, None] + lags] for past, rows in zip(pasts, ends, strict=True)]
    )
    answers = np.concatenate([past.labels[rows] for past, rows in zip(pasts, ends, strict=True)])
    size = min(settings.batch_size, len(starts))

    losses: list[tuple[float, float]] = []
    best, best_epoch = state, 0
    for epoch in range(settings.epochs or 0):
        order = np.tile(np.arange(len(starts)), (settings.networks, 1))
        order = rng.permuted(order, axis=1) if settings.shuffle else order
        order = np.pad(order, [(0, 0), (0, -len(starts) % size)], constant_values=-1)
        order = order.reshape(settings.networks, -1, size)
        batches = _batches(pasts, series[order], starts[order], shape.window, 1)
        batches["labels"][:, :, 0][order < 0] = np.nan  # the padding of a short last batch
        state, loss = _train(settings, shape, state, batches, counts, rng)
        checked = np.nan
        if len(answers):
            checked = float(np.nanmean((networks.predict(shape, state, checks)[:, :, 0].T - answers) ** 2))
        losses.append((loss, checked))
        if on_epoch:
            on_epoch(epoch + 1)
        if not settings.patience or checked <= losses[best_epoch][1]:
            best, best_epoch = state, epoch
        elif epoch - best_epoch >= settings.patience:
            break
    return best, losses


def _temperaments(settings: Settings) -> np.ndarray:
    """Rows of decay and memory, a column per network. Untempered networks have no record to weigh them by."""
    kinds = TEMPERAMENTS if settings.temper else TEMPERAMENTS[:1]
    return np.array([kinds[number % len(kinds)] for number in range(settings.networks)]).T


def _train(
    settings: Settings,
    shape: Architecture,
    state: Arrays,
    batches: Arrays,
    counts: np.ndarray,
    rng: np.random.Generator,
) -> tuple[Arrays, float]:
    decay, memory = _temperaments(settings)
    # The effective number of independent labels, when they are drawn by age and overlap over the horizon.
    evidence = (2 * memory * np.tanh(counts[:, None] / (2 * memory))).sum(axis=0) / settings.horizon
    return networks.train(
        shape,
        state,
        batches,
        rng,
        learning_rate=settings.learning_rate,
        decays=settings.weight_decay * decay / np.sqrt(evidence),
        average_over=1 if settings.epochs else AVERAGE_STEPS,
    )


def _batches(
    pasts: Sequence[Past], series: np.ndarray, starts: np.ndarray, window: int, scored: int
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
    return {"inputs": inputs, "windows": windows.astype(np.int32), "labels": labels[windows[:, :, -scored:]]}
