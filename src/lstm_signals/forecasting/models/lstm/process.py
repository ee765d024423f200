"""The parent's side of the training process: an ensemble's state, and the steps that change it."""

import numpy as np

from ....child import Arrays, Child
from .layers import Architecture, Objective

WORKER = Child(
    "lstm_signals.forecasting.models.lstm.worker",
    "TensorFlow",
    {
        "OPENBLAS_NUM_THREADS": "1",
        "CUDA_VISIBLE_DEVICES": "-1",
        "TF_CPP_MIN_LOG_LEVEL": "2",
        "TF_USE_LEGACY_KERAS": "1",  # training needs no Keras, and loading Keras 3 is a third of the import
    },
)


def first_state(weights: np.ndarray) -> Arrays:
    """`states` [network, 4, weights]: the weights, Adam's two moments, and the weights' running average."""
    states = np.stack([weights, 0 * weights, 0 * weights, weights], axis=1, dtype=np.float32)
    return {"states": states, "steps": np.zeros(1, np.int64)}


def averaged_weights(state: Arrays) -> np.ndarray:
    """Those that forecast: the average cancels the batches' noise."""
    return state["states"][:, 3]


def train(
    shape: Architecture,
    objective: Objective,
    state: Arrays,
    batches: Arrays,
    rng: np.random.Generator,
    *,
    learning_rate: float,
    average_over: float,
    penalties: np.ndarray | float = 0,
    weight_decay: float = 0,
) -> tuple[Arrays, float]:
    """A step per batch: `inputs`, `windows` and `labels` as in `graph.train`, the last two per network."""
    networks = len(state["states"])
    step = state["steps"] + 1 + np.arange(batches["windows"].shape[1])
    size = learning_rate * np.sqrt(1 - 0.999**step) / (1 - 0.9**step)
    rates = size, np.full(len(step), learning_rate * weight_decay), 1 / np.clip(step / 4, 1, average_over)
    arrays = {
        "states": state["states"],
        "rates": np.column_stack(rates).astype(np.float32),
        "seeds": rng.integers(2**62, size=networks),
        "decays": np.full(networks, penalties, np.float32),
    }
    answer = WORKER.call("train", arrays | batches, shape=shape, objective=objective)
    return {"states": answer["states"], "steps": step[-1:]}, float(answer["losses"].mean())
