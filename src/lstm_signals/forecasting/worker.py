"""What the training process serves. It keeps traced graphs and nothing else: arrays in, arrays out."""

from __future__ import annotations

import functools
import os
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from ..child import Arrays
from .layers import Architecture

# TensorFlow imports these if it can, which doubles its start-up, and nothing here uses them.
sys.modules.update(dict.fromkeys(["keras", "pandas", "scipy", "h5py"]))  # type: ignore[arg-type]

import tensorflow as tf  # noqa: E402

from . import network  # noqa: E402

# At these sizes a second thread inside an operation gains nothing; a thread per network does.
tf.config.set_visible_devices([], "GPU")
tf.config.threading.set_intra_op_parallelism_threads(1)
tf.config.threading.set_inter_op_parallelism_threads(1)
tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})
_SHARE = os.environ.get("OMP_NUM_THREADS", "")  # set where several workers divide the cores
_THREADS = ThreadPoolExecutor(int(_SHARE) or None if _SHARE.isdecimal() else os.cpu_count())
_LANES = 8
"""Windows are padded to a multiple of this, so that one's bits do not depend on its company."""


def train(arrays: Arrays, shape: list[Any]) -> Arrays:
    """One run of `network.train` per network. All arrays but `inputs` and `rates` have a row per network."""
    penalised = bool(arrays["decays"].any())
    graph = _training_graph(_architecture(shape), arrays["labels"].shape[2], penalised)

    def run(n: int) -> list[np.ndarray]:
        state, windows, labels = arrays["states"][n], arrays["windows"][n], arrays["labels"][n]
        return graph(
            state, arrays["inputs"], windows, labels, arrays["rates"], arrays["seeds"][n], arrays["decays"][n]
        )

    states, losses = zip(*_THREADS.map(run, range(len(arrays["states"]))), strict=True)
    return {"states": np.stack(states), "losses": np.stack(losses)}


def predict(arrays: Arrays, shape: list[Any]) -> Arrays:
    """Outputs [batch, network, output] for `windows` [batch, window, inputs], or one such per network."""
    weights, windows = arrays["weights"], arrays["windows"]
    count = windows.shape[-3]
    padded = np.zeros(
        (len(weights), windows.shape[-2], count + -count % _LANES, windows.shape[-1]), np.float32
    )
    padded[:, :, :count] = windows.swapaxes(-3, -2)
    return {"outputs": _forecast_graph(_architecture(shape), len(weights))(weights, padded)[0][:count]}


def _architecture(shape: list[Any]) -> Architecture:
    return Architecture(tuple(shape[0]), *shape[1:])


@functools.lru_cache(16)
def _training_graph(shape: Architecture, scored: int, penalised: bool) -> Callable[..., list[np.ndarray]]:
    return _trace(
        lambda *arguments: network.train(shape, *arguments[: 7 if penalised else 6]),
        tf.TensorSpec([4, sum(shape.sizes)]),
        tf.TensorSpec([None, shape.inputs]),
        tf.TensorSpec([None, shape.window, None], tf.int32),
        tf.TensorSpec([None, scored, None]),
        tf.TensorSpec([None, 2]),
        tf.TensorSpec([], tf.int64),
        tf.TensorSpec([]),
    )


@functools.lru_cache(16)
def _forecast_graph(shape: Architecture, networks: int) -> Callable[..., list[np.ndarray]]:
    def forecast(weights: Any, windows: Any) -> list[Any]:
        pairs = zip(tf.unstack(weights), tf.unstack(windows), strict=True)
        return [tf.transpose(tf.concat([network.forward(shape, *pair) for pair in pairs], 0), [1, 0, 2])]

    weights = tf.TensorSpec([networks, sum(shape.sizes)])
    return _trace(forecast, weights, tf.TensorSpec([networks, shape.window, None, shape.inputs]))


def _trace(function: Callable[..., Any], *signature: Any) -> Callable[..., list[np.ndarray]]:
    """A graph that runs on the calling thread, which spares each small operation a trip to a pool."""
    inline = functools.partial(tf.experimental.function_executor_type, "SINGLE_THREADED_EXECUTOR")
    with inline():
        graph = tf.function(function, autograph=False).get_concrete_function(*signature)

    def run(*arrays: np.ndarray) -> list[np.ndarray]:
        with inline():
            return [output.numpy() for output in graph(*map(tf.constant, arrays))]

    return run
