"""The building blocks give the same bits however their rows are grouped."""

import numpy as np
import pandas as pd
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from lstm_signals import features
from lstm_signals.forecasting.models.lstm.inference import Networks
from lstm_signals.forecasting.models.lstm.layers import Architecture
from lstm_signals.forecasting.online import Latest, Smoother
from tests.series import random_bars

MEMORIES = [1.5, 10, 400, np.inf]
SHAPES = {
    "pretrained": Architecture(("lstm:32",), 6, 90, 9, skip=True),
    "default": Architecture(("lstm:8",), 8, 27, 2),
    "stacked": Architecture(("lstm:50", "dropout:0.2", "lstm:50", "dense:25:relu"), 10, 1, 1),
}


def with_gaps(rng):
    return np.where(rng.random((1200, 4)) < 0.2, np.nan, rng.standard_t(3, (1200, 4)))


def in_pieces(stream, rows, rng):
    edges = np.unique([255, 256, 257, *rng.integers(1, len(rows), 40)])
    return np.concatenate([stream(piece) for piece in np.split(rows, edges)])


@pytest.mark.parametrize("seed", range(3))
def test_a_smoother_follows_the_recursion_of_an_exponential_mean(seed):
    rows = with_gaps(rng := np.random.default_rng(seed))
    mean, count, expected = np.zeros(4), np.zeros(4), []
    for row in rows:
        count += (seen := np.isfinite(row))
        mean[seen] += (row - mean)[seen] / np.minimum(count, MEMORIES)[seen]
        expected.append(mean.copy())
    whole = Smoother(MEMORIES)(rows)
    np.testing.assert_allclose(whole, expected, rtol=0, atol=1e-12)
    np.testing.assert_array_equal(in_pieces(Smoother(MEMORIES), rows, rng), whole)


def test_the_latest_value_is_a_forward_fill():
    rows = with_gaps(rng := np.random.default_rng(0))
    rows[:5, 0] = np.nan
    np.testing.assert_array_equal(in_pieces(Latest(4), rows, rng), pd.DataFrame(rows).ffill())


def test_an_input_that_never_changes_reads_as_zero():
    columns = features(random_bars().assign(rate=5.33), inputs="rate")[["rate:level", "rate:change"]]
    assert (columns == 0).all(axis=None)


@pytest.mark.parametrize("name", SHAPES)
def test_a_window_has_the_same_outputs_in_any_batch(name):
    shape, rng = SHAPES[name], np.random.default_rng(0)
    networks = Networks(shape, np.stack([shape.first_weights(rng) for _ in range(4)]))
    rows = rng.normal(size=(700, shape.inputs)).astype(np.float32)
    windows = sliding_window_view(rows, shape.window, axis=0).swapaxes(1, 2)
    whole = networks(windows)
    np.testing.assert_array_equal(in_pieces(networks, windows, rng), whole)
    np.testing.assert_array_equal(networks.sliding(rows), whole)


@pytest.mark.filterwarnings("error")
def test_huge_inputs_open_or_shut_every_gate():
    networks = Networks(Architecture(("lstm:1",), 2, 1, 1), np.array([[1] * 8 + [0] * 4 + [1, 0]]))
    windows = np.array([[[1000], [1000]], [[-1000], [-1000]]], np.float32)
    np.testing.assert_allclose(networks(windows).ravel(), [np.tanh(2), 0], atol=1e-6)
