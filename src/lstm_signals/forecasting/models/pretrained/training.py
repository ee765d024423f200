"""One vintage: its training on the years before it, and the record of those that served them."""

import math
from typing import NamedTuple

import numpy as np

from .... import intervals
from ....intervals import DAYS_A_YEAR
from ..lstm import process
from ..lstm.layers import Architecture, Objective
from .corpus import SLICE, Corpus
from .tasks import RETURNS, VARIANCES
from .vintages import Design, Vintages, years_of

LAYERS, WINDOW, NETWORKS = ("lstm:32",), 6, 2
"""There are this many networks for the returns, and as many for the variances."""
STEPS, FIRST_STEPS, MOST_PASSES = 200, 600, 6
BATCH, BURN_IN, STEPS_PER_CALL = 320, 3, 25
LEARNING_RATE, AVERAGE_STEPS = 0.003, 100
MEMORY_YEARS = 6
"""A bar this old is drawn 1/e as often as the newest."""
RECORD_YEARS = 3
RECORD_PRECISION = 20
"""Of the prior belief that a slope is zero. It matters only to a small corpus."""


class _Kind(NamedTuple):
    objective: Objective
    weight_decay: float
    unread: tuple[str, ...] = ()  # features


# Each kind does better without the other's task. Returns are nearly all noise, so their networks are shrunk
# harder, and are not told the time of year, by which they would memorise the market's moves.
_RETURNS, _VARIANCES = (tuple(task.weight for task in tasks) for tasks in (RETURNS, VARIANCES))
_KINDS = (
    _Kind(
        Objective(_RETURNS, (0,) * len(VARIANCES), clipped=True),
        0.5,
        ("quarter_sine", "quarter_cosine", "year_end"),
    ),
    _Kind(Objective((0,) * len(RETURNS), _VARIANCES, clipped=True), 0.1),
)


def train(
    corpus: Corpus, rows: np.ndarray, design: Design, year: int, earlier: np.ndarray | None
) -> np.ndarray:
    """The weights of vintage `year`, from those of the `earlier` one and the corpus's `rows` before it."""
    shape, rng = design.shape._replace(window=SLICE), np.random.default_rng([design.seed, year])
    passes = math.ceil(MOST_PASSES * len(rows) / (BATCH * (SLICE - BURN_IN)))
    steps = min(passes, FIRST_STEPS if earlier is None else STEPS)
    ages = (corpus.times[rows].max() - corpus.times[rows]) / (DAYS_A_YEAR * intervals.DAY)
    chances, trained = np.exp(-ages / MEMORY_YEARS).cumsum(), []
    for number, (objective, decay, unread) in enumerate(_KINDS):
        read = ~np.isin(design.features, unread)
        weights = (
            _first_weights(shape, read, rng) if earlier is None else np.split(earlier, len(_KINDS))[number]
        )
        state = process.first_state(weights)
        for done in range(0, steps, STEPS_PER_CALL):
            draws = np.sort(rng.random((len(weights), min(STEPS_PER_CALL, steps - done), 1, BATCH)))
            slices = rows[chances.searchsorted(draws * chances[-1])] + np.arange(1 - SLICE, 1)[:, None]
            inputs = corpus.features[slices.ravel()]
            inputs[:, ~read] = 0  # so their weights stay at zero
            batches = {
                "inputs": inputs,
                "windows": np.arange(slices.size, dtype=np.int32).reshape(slices.shape),
                "labels": corpus.labels[slices[:, :, BURN_IN:]],
            }
            rates = {"learning_rate": LEARNING_RATE, "average_over": AVERAGE_STEPS, "weight_decay": decay}
            state, _ = process.train(shape, objective, state, batches, rng, **rates)
        trained.append(process.averaged_weights(state))
    return np.concatenate(trained)


def _first_weights(shape: Architecture, read: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    weights = np.stack([shape.first_weights(rng) for _ in range(NETWORKS)])
    (_, (first_kernel, _)), *_, (_, output_layer) = shape.unflatten(weights)
    for array in (*(first_kernel[:, row] for row in np.flatnonzero(~read)), *output_layer):
        array[:] = 0  # the outputs begin by agreeing with the baseline
    return weights


def evidence(corpus: Corpus, vintages: Vintages, year: int) -> np.ndarray:
    """For each task, the sums of forecast × outcome and of forecast², over the bars of one year."""
    rows = np.flatnonzero(corpus.chosen & (years_of(corpus.times) == year))
    sums = np.zeros((2, corpus.outcomes.shape[1]))
    if year not in vintages.manifest.vintages:
        return sums
    lags = np.arange(1 - vintages.design.window, 1)
    for some in np.split(rows, range(0, len(rows), 20_000))[1:]:
        read = np.unique(some[:, None] + lags)
        made = vintages.outputs(year, corpus.features[read])[read.searchsorted(some + lags[0])]
        outcomes = corpus.outcomes[some]
        weighted, logs = made.copy(), made[:, len(RETURNS) :].clip(-3, 3)
        made[:, len(RETURNS) :], weighted[:, len(RETURNS) :] = np.expm1(logs), -np.expm1(-logs)
        outcomes[:, len(RETURNS) :] -= 1
        sums += np.where(np.isnan(outcomes), 0, [weighted * outcomes, weighted * made]).sum(axis=1)
    return sums


def slopes(years: list[np.ndarray]) -> list[float]:
    """From the `evidence` of the years before a vintage."""
    product, square = np.sum(years, axis=0)
    return (product / (square + RECORD_PRECISION)).clip(0, 1).round(4).tolist()
