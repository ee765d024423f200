"""The parent's side of the training process: an ensemble's state, and the two things to do with it."""

from __future__ import annotations

import numpy as np

from ....child import Arrays, Child
from ...layers import Architecture

WORKER = Child(
    "lstm_signals.forecasting.worker",
    "TensorFlow",
    {"OPENBLAS_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": "-1", "TF_CPP_MIN_LOG_LEVEL": "2"},
)


def first_state(shape: Architecture, networks: int, seed: int) -> Arrays:
    """`states` [network, 4, weights]: the weights, Adam's two moments, and the weights' running average."""
    states = np.zeros((networks, 4, sum(shape.sizes)), np.float32)
    for number, state in enumerate(states):
        state[[0, 3]] = shape.first_weights(np.random.default_rng([seed, number]))
    return {"states": states, "steps": np.zeros(1, np.int64)}


def train(
    shape: Architecture,
    state: Arrays,
    batches: Arrays,
    rng: np.random.Generator,
    *,
    learning_rate: float,
    decays: np.ndarray,
    average_over: float,
) -> tuple[Arrays, float]:
    """A step per batch: `inputs`, `windows` and `labels` as in `network.train`, the last two per network."""
    step = state["steps"] + 1 + np.arange(batches["windows"].shape[1])
    size = learning_rate * np.sqrt(1 - 0.999**step) / (1 - 0.9**step)
    averaging = 1 / np.clip(step / 4, 1, average_over)
    arrays = {
        "states": state["states"],
        "rates": np.column_stack([size, averaging]).astype(np.float32),
        "seeds": rng.integers(2**62, size=len(decays)),
        "decays": decays.astype(np.float32),
    }
    answer = WORKER.call("train", arrays | batches, shape=shape)
    return {"states": answer["states"], "steps": step[-1:]}, float(answer["losses"].mean())


def predict(shape: Architecture, state: Arrays, windows: np.ndarray) -> np.ndarray:
    """Outputs [batch, network, output] for `windows` [batch, window, inputs], or one such per network."""
    arrays = {"weights": state["states"][:, 3], "windows": windows.astype(np.float32)}
    return WORKER.call("predict", arrays, shape=shape)["outputs"]
